"""Rebuild: the multi-head attention module."""

from collections.abc import Mapping
from functools import cache, partial
from typing import Any

import torch
from torch import Generator, Tensor

from course_lib.checks.engine.exercise import (
    Answer,
    Case,
    Exercise,
    Failure,
    Part,
    Results,
    Tensors,
)
from course_lib.checks.engine.forms import name_tensors
from course_lib.checks.engine.inputs import floats, in_double, normal, picture, shuffled, some_keys
from course_lib.checks.engine.layer_aliases import without_aliases
from course_lib.checks.engine.modules import set_parameters, structure_when_new
from course_lib.checks.exercises.multi_head import dropout, lengths, mask_mistakes, module_mistakes
from course_lib.checks.exercises.multi_head.blocks import drawn_block, without_biases
from course_lib.model import MultiHeadAttention, causal_mask


def arguments(block: dict[str, Any], x: Tensor, context: Tensor, **more: Any) -> dict[str, Any]:
    return {"d_model": x.size(-1), **block, "x": x, "context": context, **more}


backward = partial(Case, "training", gradients=True, tolerance=1e-3)


@cache  # the same for every seed, so the reference and the models need run on them only once
def small_cases() -> list[Case]:
    eye = torch.eye(4)
    parameters = without_biases(query=eye, key=eye.flip(0), value=2 * eye, output=eye.roll(1, 0))
    plain = {"heads": 2, "parameters": parameters}
    three = floats([[[1, 0, 0, 2], [0, 1, -1, 0], [2, 1, 0, -1]]])
    two = floats([[[0, 2, 1, 0], [1, 0, 0, -1]]])
    own, cross = arguments(plain, three, three), arguments(plain, three, two)
    pair = arguments(plain, torch.cat([two, two]), torch.cat([three, three]))
    precise = in_double(own) | {"parameters": in_double(parameters)}
    return [
        Case("structure", "a width of 6 and two heads", unset(6, 2)),
        Case("self", "three tokens and two heads", own),
        Case("self", "three tokens in double precision", precise | {"mask": None}),
        Case("cross", "three queries and two keys", cross),
        Case("cross", "two sentences of the same length", arguments(plain, three, three.flip(2))),
        Case("masked", "two padded sentences", pair | {"mask": picture("##.", "#..")}),
        Case("shared", "three tokens and a causal mask", own | {"mask": causal_mask(3)}),
        backward("a backward pass", cross),
        Case("dropout", "evaluation mode, with dropout=0.5", own | {"dropout": 0.5}),
    ]


def cases(generator: Generator) -> list[Case]:
    # No other size is a multiple of either length. So a reshape with the wrong length raises an
    # error at once, even if it has a -1 in it, and `lengths` can recognise it.
    queries, keys = 5, 7
    batch, heads, width, _ = shuffled(generator, [2, 3, 4, 6])
    d_model = heads * width
    block = drawn_block(generator, d_model, heads)
    x, context = (normal(generator, batch, length, d_model) for length in (queries, keys))
    own, cross = arguments(block, x, x), arguments(block, x, context)
    one_head, one_query = cross | drawn_block(generator, d_model, 1), {"x": x[:, :1]}
    # On these a wrong transpose gives wrong values, which say more than an error does.
    short = normal(generator, batch, width, d_model)
    square, to_itself = arguments(block, short, short), arguments(block, context, context)

    def masked(*shape: int) -> Tensors:
        return {"mask": some_keys(generator, *shape, keys)}

    return [
        *small_cases(),
        Case("structure", "a wider block", unset(d_model, heads)),
        Case("self", "a batch whose sizes all differ", own),
        Case("self", "as many tokens as a head is wide", square),
        Case("cross", "a batch whose sizes all differ", cross),
        Case("cross", "a single head", one_head),
        Case("masked", "a batch with a padding mask", cross | masked(batch, 1)),
        Case("masked", "a mask with a row for each query", cross | masked(batch, queries)),
        Case("masked", "a batch that attends to itself", to_itself | masked(batch, keys)),
        Case("shared", "a batch that shares one mask", cross | masked(queries)),
        Case("shared", "one head and one query", one_head | one_query | masked(1)),
        backward("a backward pass from one query", cross | one_query | masked(batch, 1)),
        backward("a backward pass with a mask", cross | masked(batch, queries)),
        Case("dropout", "training mode, with no dropout asked for", own | {"training": True}),
        dropout.revealing_case(generator, rate=0.25),
        dropout.revealing_case(generator, rate=0.6, masked=True),
    ]


def unset(d_model: int, heads: int) -> dict[str, Any]:
    """A case without parameters is about the module's structure."""
    x = torch.ones(1, 1, d_model)
    return arguments({"heads": heads}, x, x)


def run(answer: Answer, given: Mapping[str, Any]) -> Results:
    if "dropout" in given:  # by name, which is how `with_block` passes it
        answer = partial(answer, dropout=given["dropout"])
    build = without_aliases(answer, ["query", "key", "value", "output"])
    module = build(given["d_model"], given["heads"])
    inputs = [given[name] for name in ("x", "context", "mask") if name in given]
    if "parameters" not in given:
        wraps = module_mistakes.wraps_an_activation(module)
        return structure_when_new(module, inputs) | {module_mistakes.WRAPS_AN_ACTIVATION: wraps}
    set_parameters(module, given["parameters"])
    module.train(given.get("training", False))
    with lengths.noting_the_wrong_length(given["x"], given["context"]):
        return dropout.call_again_if_random(
            lambda: name_tensors(["output", "weights"], module(*inputs))
        )


def weights_are_a_blend(case: Case, results: Results) -> Failure | None:
    if "weights" not in results:
        return None
    weights, mask = results["weights"], case.arguments.get("mask")
    if mask is not None and (weights * ~mask.unsqueeze(-3)).abs().max() > 1e-9:
        return Failure("A key that a sentence's mask hides should get no weight from any head.")
    if ((weights.sum(dim=-1) - 1).abs() > 1e-3).any():
        return Failure("In every head, each query's weights should add up to 1.")
    return None


EXERCISE = Exercise(
    name="MultiHeadAttention",
    parts={
        "structure": Part("the four layers", 4),
        "self": Part("self-attention", 7),
        "cross": Part("cross-attention", 4),
        "masked": Part("a mask for each sentence", 4),
        "shared": Part("one mask for the whole batch", 2),
        "training": Part("gradients", 3),
        "dropout": Part("dropout", 4),
    },
    cases=cases,
    run=run,
    reference=MultiHeadAttention,
    properties=[dropout.is_repeatable, weights_are_a_blend, dropout.drops_weights],
    mistakes=[*module_mistakes.MISTAKES, *mask_mistakes.MISTAKES, *dropout.MISTAKES],
    forbidden=[
        "MultiHeadAttention.__init__",
        "MultiHeadAttention.forward",
        "MultiheadAttention.forward",
        "multi_head_attention_forward",
        "_native_multi_head_attention",
    ],
)
