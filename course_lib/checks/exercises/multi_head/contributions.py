"""Extend: what each key adds to each query's output, through each head.

The answer must not be in the package, so there is no reference. The properties compare sums of
the terms with what the library's block does.
"""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Generator, Tensor

from course_lib.checks.engine.exercise import Answer, Case, Exercise, Failure, Part, Sign, Tensors
from course_lib.checks.engine.forms import name_tensors
from course_lib.checks.engine.inputs import floats, normal, picture, sizes
from course_lib.checks.engine.mistakes import Mistakes
from course_lib.checks.engine.values import close
from course_lib.checks.exercises.multi_head.blocks import (
    WIDTHS_ASSUMED,
    build,
    drawn_block,
    legible_block,
    original_results,
    outputs_when_silenced,
    results_of,
    without_biases,
)
from course_lib.model import causal_mask

TOLERANCE = 1e-3


def drawn(
    generator: Generator,
    part: str,
    description: str,
    block: dict[str, Any],
    shape: tuple[int, int, int],
    mask: Tensor | None = None,
) -> Case:
    """`shape` is (batch, queries, keys)."""
    d_model = len(block["parameters"]["output.bias"])
    x, context = (normal(generator, shape[0], length, d_model) for length in shape[1:])
    return Case(part, description, block | {"x": x, "context": context, "mask": mask})


def cases(generator: Generator) -> list[Case]:
    batch, heads, queries, keys, d_k, d_v = sizes(generator, 6)
    shape, d_model = (batch, queries, keys), heads * d_k
    lone, usual = drawn_block(generator, d_k + 1, 1), drawn_block(generator, d_model, heads)
    uneven, tiny = drawn_block(generator, 9, heads, d_k, d_v), drawn_block(generator, 2, 2, 1, 2)
    padding = torch.arange(keys) <= torch.arange(batch).view(-1, 1, 1) % keys

    # With queries of 0, the keys that are allowed share the weight equally.
    eye = torch.eye(2)
    parameters = without_biases(query=0 * eye, key=eye, value=eye, output=[[1, 10], [0, 1]])
    inputs = {"x": floats([[[1, 1]]]), "context": floats([[[2, 4], [6, 8]]])}

    def by_hand(part: str, description: str, terms: Any, mask: Tensor | None = None) -> Case:
        arguments = {"heads": len(terms), "parameters": parameters, **inputs, "mask": mask}
        expected = {"contributions": floats([terms]).unsqueeze(2)}
        return Case(part, description, arguments, expected)

    both = [[[1, 0], [3, 0]], [[20, 2], [40, 4]]]
    first = [[[2, 0], [0, 0]], [[40, 4], [0, 0]]]
    return [
        by_hand("single", "two keys that get half the weight each", [[[21, 2], [43, 4]]]),
        Case("single", "one head with biases", legible_block(2, 1) | inputs | {"mask": None}),
        drawn(generator, "single", "a batch", lone, shape),
        by_hand("several", "two heads, each giving two keys half its weight", both),
        drawn(generator, "several", "a batch whose sizes all differ", usual, shape),
        drawn(generator, "several", "one query and one key", usual, (1, 1, 1)),
        by_hand("masked", "two heads and a hidden key", first, picture("#.")),
        drawn(generator, "masked", "a padded batch", usual, shape, padding),
        drawn(generator, "masked", "a causal mask", usual, (batch, 4, 4), causal_mask(4)),
        drawn(generator, "widths", "two heads with d_k=1 and d_v=2", tiny, (1, 1, 2)),
        drawn(generator, "widths", "a block whose widths all differ", uneven, shape),
    ]


def run(answer: Answer, arguments: Mapping[str, Any]) -> Tensors:
    block = build(arguments)
    returned = answer(block, *(arguments[name] for name in ("x", "context", "mask")))
    arguments["parameters"].update(block.state_dict())  # so that the probe sees any change
    return name_tensors(["contributions"], returned)


def has_a_term_for_everything(case: Case, results: Tensors) -> Failure | None:
    terms, x, context = results["contributions"], case.arguments["x"], case.arguments["context"]
    shape = (len(x), case.arguments["heads"], x.size(1), *context.shape[1:])
    if terms.shape == shape and terms.dtype == x.dtype:
        return None
    yours = f"{terms.dtype} and {tuple(terms.shape)}"
    statement = f"The contributions should have dtype {x.dtype} and shape {shape}, not {yours}."
    return Failure(statement, well_formed=False)


def total(case: Case, results: Tensors) -> Tensor:
    return results["contributions"].sum(dim=(1, 3)) + case.arguments["parameters"]["output.bias"]


def add_up_to_the_output(case: Case, results: Tensors) -> Failure | None:
    output, yours = original_results(case)["output"], total(case, results)
    if close(yours, output, TOLERANCE):
        return None
    statement = "All the contributions, plus the output's bias, should add up to the output."
    sums = {"the block's output": output, "your sum, with the bias": yours}
    return Failure(statement, {} if case.expected else sums)


def belong_to_their_heads(case: Case, results: Tensors) -> Failure | None:
    output = original_results(case)["output"]
    for head, terms in enumerate(results["contributions"].unbind(1)):
        lost = output - outputs_when_silenced(case)[head]
        if not close(terms.sum(dim=2), lost, TOLERANCE):
            statement = f"Head {head}'s terms should add up to what is lost when it is silenced."
            sums = {"lost": lost, "your sum": terms.sum(dim=2)}
            return Failure(statement, {} if case.expected else sums)
    return None


def in_proportion(terms: Tensor, weights: Tensor) -> bool:
    return close(terms * weights.roll(1, 2), terms.roll(1, 2) * weights, TOLERANCE)


def follow_the_weights(case: Case, results: Tensors) -> Failure | None:
    terms = results["contributions"]
    weights = original_results(case)["weights"].unsqueeze(-1)
    if in_proportion(terms, weights) and (terms * (weights == 0)).abs().max() < 1e-6:
        return None
    statement = (
        "In one head, a key's contribution to each query should be in proportion to the weight "
        "that the query gives it, and so 0 if the key is hidden."
    )
    return Failure(statement, {"weights": weights[..., 0], "your contributions": terms})


def output_of(arguments: Mapping[str, Any]) -> Tensor:
    return results_of(build(arguments), arguments)["output"]


def fits_a_block_with(name: str, change: Answer) -> Sign:
    """A sign: the terms add up to the output of a block in which one parameter is changed."""

    def sign(case: Case, results: Tensors) -> bool:
        parameters = case.arguments["parameters"]
        changed = change(parameters[name])
        if changed.shape != parameters[name].shape or torch.equal(changed, parameters[name]):
            return False
        other = {**case.arguments, "parameters": parameters | {name: changed}}
        return close(total(case, results), output_of(other), TOLERANCE)

    return sign


def has_shape(*axes: str) -> Sign:
    """A sign: the terms have one of these shapes, spelt with a letter for each axis."""

    def sign(case: Case, results: Tensors) -> bool:
        (b, q, d), k = case.arguments["x"].shape, case.arguments["context"].size(1)
        size = {"b": b, "h": case.arguments["heads"], "q": q, "k": k, "d": d}
        return results["contributions"].shape in [tuple(map(size.get, each)) for each in axes]

    return sign


MISTAKES = Mistakes("multi-head-equation")


@MISTAKES.sign("output-bias-counted", section="multi-head-module")
def counts_the_bias(case: Case, results: Tensors) -> bool:
    """Your terms include the output layer's bias. The block adds that once, after the heads have
    been combined, so it belongs to no head and no key."""
    excess = total(case, results) - original_results(case)["output"]
    _, heads, _, keys, _ = results["contributions"].shape
    bias = case.arguments["parameters"]["output.bias"].expand_as(excess)
    counts = (1, heads, keys, heads * keys)
    return bool(bias.any()) and any(close(excess, count * bias, TOLERANCE) for count in counts)


MISTAKES.add(
    "value-bias-left-out",
    "Your values lack their bias. A value is all that the value layer gives.",
    section="multi-head-module",
    sign=fits_a_block_with("value.bias", torch.zeros_like),
)
MISTAKES.add(
    "output-weight-transposed",
    "You use the output layer's weight the wrong way round. `nn.Linear` stores the transpose of "
    "the equation's matrix, with a row for each output and a column for each input.",
    sign=fits_a_block_with("output.weight", torch.t),
)


@MISTAKES.sign("mask-ignored", section="multi-head-masks")
def ignores_the_mask(case: Case, results: Tensors) -> bool:
    """Your terms add up to the output that the block would give without the mask."""
    unmasked = output_of({**case.arguments, "mask": None})
    mask_matters = not close(unmasked, original_results(case)["output"], TOLERANCE)
    return mask_matters and close(total(case, results), unmasked, TOLERANCE)


MISTAKES.add(
    "no-output-projection",
    "Your terms are the weighted values as they leave the heads. What they add to the output has "
    "been through the output layer's weight as well.",
    sign=fits_a_block_with("output.weight", lambda weight: torch.eye(*weight.shape)),
)


@MISTAKES.sign("values-from-another-layer", section="multi-head-module", part="single")
def skips_the_value_layer(case: Case, results: Tensors) -> bool:
    """Your values do not come from the value layer: you use the keys, or the context as it is."""
    parameters = case.arguments["parameters"]
    keys = {f"value.{kind}": parameters[f"key.{kind}"] for kind in ("weight", "bias")}
    context = without_biases(value=torch.eye(len(parameters["output.bias"])))
    blocks = ({**case.arguments, "parameters": parameters | each} for each in (keys, context))
    return any(close(total(case, results), output_of(each), TOLERANCE) for each in blocks)


@MISTAKES.sign("not-weighted")
def is_not_weighted(case: Case, results: Tensors) -> bool:
    """You leave out the attention weights. A key adds only as much of its value as the query's
    weight for it allows."""
    terms, weights = results["contributions"], original_results(case)["weights"].unsqueeze(-1)
    weighted = {"contributions": terms * weights}
    return not add_up_to_the_output(case, weighted)


@MISTAKES.sign("one-head-weights", part="several")
def follows_one_head(case: Case, results: Tensors) -> bool:
    """Every head's terms follow the attention weights of one and the same head. Each has a table of
    its own."""
    tables = original_results(case)["weights"].unsqueeze(-1).split(1, dim=1)
    follows_one = any(in_proportion(results["contributions"], each) for each in tables)
    return follows_one and bool(follow_the_weights(case, results))


@MISTAKES.sign("wrong-slice", section="multi-head-split", part="several")
def carries_the_wrong_vectors(case: Case, results: Tensors) -> bool:
    """One head works. With several, a head's values are cut from the wrong places, or meet the
    wrong part of the output layer's weight. Each head has one unbroken slice of that layer's
    inputs."""
    return not follow_the_weights(case, results) and bool(results["contributions"].any())


MISTAKES.add(
    "axis-lost",
    "Your terms have no axis for the keys or for the heads, as after a sum or a `cat`. Each term "
    "should be kept apart.",
    misshapen=has_shape("bhqd", "bqkd", "bqd"),
)
MISTAKES.add(
    "axes-misplaced",
    "Your axes are in another order. It should be batch, heads, queries, keys, and then the "
    "vector.",
    section="multi-head-split",
    misshapen=has_shape("bhkqd", "bqhkd", "bqkhd", "hbqkd"),
)
MISTAKES.append(WIDTHS_ASSUMED)
MISTAKES.add(
    "rows-for-columns",
    "One head works, but with several your slice of the output layer's weight does not fit the "
    "values. The heads lie along that layer's inputs, which are its weight's columns.",
    error="shapes cannot be multiplied",
    part="several",
)

EXERCISE = Exercise(
    name="head_contributions",
    parts={
        "single": Part("one head", 3),
        "several": Part("several heads", 4),
        "masked": Part("masks", 2),
        "widths": Part("heads of any width", 2),
    },
    cases=cases,
    run=run,
    properties=[
        has_a_term_for_everything,
        add_up_to_the_output,
        belong_to_their_heads,
        follow_the_weights,
    ],
    mistakes=MISTAKES,
)
