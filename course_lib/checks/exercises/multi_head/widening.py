"""Extend: make a block's heads wider without changing what it computes.

Many new blocks will do, so the judge runs each beside the old one, and then asks autograd.
"""

from functools import partial

import torch
from torch import Generator, Tensor

from course_lib.checks.engine.exercise import Case, Exercise, Failure, Part, Results, Tensors
from course_lib.checks.engine.inputs import sizes
from course_lib.checks.engine.mistakes import Mistakes
from course_lib.checks.engine.probe import gradients
from course_lib.checks.engine.values import differs_by_a_factor
from course_lib.checks.exercises.attention.scores import are_rescaled
from course_lib.checks.exercises.multi_head import surgery
from course_lib.checks.exercises.multi_head.blocks import (
    drawn_block,
    legible_block,
    original_results,
    results_of,
    widths,
)

# Each coordinate of a head is made by one layer and met by another.
PAIRS = {"queries and keys": ("query", "key"), "values": ("value", "output")}


def cases(generator: Generator) -> list[Case]:
    d_model, heads, d_k, d_v = sizes(generator, 4)
    case = partial(surgery.operation, generator)
    small, uneven = legible_block(2, 2), drawn_block(generator, d_model, heads, d_k, d_v)
    wider = {"d_k": d_k + 3, "d_v": d_v + 2}
    return [
        case("values", "two heads whose values grow from 1 to 2", small, d_k=1, d_v=2),
        case("values", "a block whose widths all differ", uneven, d_k=d_k, d_v=d_v + 2),
        case("values", "widths that stay as they are", uneven, d_k=d_k, d_v=d_v),
        case("keys", "two heads whose keys grow from 1 to 4", small, d_k=4, d_v=1),
        case("keys", "a block that grows in both widths", uneven, **wider),
        case("learns", "two heads that grow from 1 to 3", small, d_k=3, d_v=3),
        case("learns", "a block whose widths all differ", uneven, **wider),
        case("separate", "two heads that grow from 1 to 2", small, d_k=2, d_v=2),
        case("separate", "widths that stay as they are", uneven, d_k=d_k, d_v=d_v),
    ]


def has_the_new_widths(case: Case, results: Results) -> Failure | None:
    d_model, _, _ = widths(case.arguments)
    return surgery.misfit(results, d_model, *(case.arguments[x] for x in ("heads", "d_k", "d_v")))


def computes_the_same(case: Case, results: Results) -> Failure | None:
    return surgery.differs(case, results, original_results(case), "the old one")


def by_coordinate(tensors: Tensors, layers: tuple[str, str]) -> Tensor:
    """A row for each coordinate of each head, holding its weights in both layers."""
    first, second = (tensors[f"{layer}.weight"] for layer in layers)
    return torch.cat([first, second.T if layers[1] == "output" else second], dim=1)


def stuck_in(case: Case, results: Results) -> list[str]:
    with torch.inference_mode(False), torch.enable_grad():
        block = surgery.new_block(results).double()
        output, _ = block(case.context["x"], case.context["context"])
        found = gradients({"output": output}, dict(block.named_parameters()))
    moved = {name.removeprefix("gradient of "): each.abs() > 1e-13 for name, each in found.items()}
    return [name for name, pair in PAIRS.items() if not by_coordinate(moved, pair).any(1).all()]


def twins_in(case: Case, results: Results) -> list[str]:
    def has_twins(layers: tuple[str, str]) -> bool:
        # The key layer's bias changes nothing, so it cannot set two coordinates apart.
        rows = torch.column_stack([by_coordinate(results, layers), results[f"{layers[0]}.bias"]])
        return any(len(head.unique(dim=0)) < len(head) for head in rows.chunk(results["heads"]))

    return [name for name, pair in PAIRS.items() if has_twins(pair)]


def can_learn(case: Case, results: Results) -> Failure | None:
    if case.part != "learns":
        return None
    evidence = {"new": surgery.parameters_in(results)}
    if stuck := stuck_in(case, results):
        return Failure(f"A coordinate of the {stuck[0]} gets no gradient at all.", evidence)
    if twins := twins_in(case, results):
        return Failure(f"Two coordinates of one head's {twins[0]} start alike.", evidence)
    return None


def grown_pairs(case: Case, results: Results) -> list[tuple[str, str]]:
    old = case.arguments["parameters"]
    return [x for x in PAIRS.values() if len(results[f"{x[0]}.bias"]) > len(old[f"{x[0]}.bias"])]


MISTAKES = Mistakes("multi-head-equation")


@MISTAKES.sign("added-at-the-end", section="multi-head-split")
def adds_at_the_end(case: Case, results: Results) -> bool:
    """You put all the new rows after the old ones. The split then cuts in different places, so head
    0 gets rows that belonged to head 1. Each head's own slice has to grow."""
    # The old rows of a layer that grew, perhaps multiplied by a number, all come first.
    for layer, _ in grown_pairs(case, results):
        old = case.arguments["parameters"][f"{layer}.weight"]
        front = results[f"{layer}.weight"][: len(old)]
        if results["heads"] > 1 and (torch.equal(front, old) or differs_by_a_factor(front, old)):
            return True
    return False


@MISTAKES.sign("scale-changed", section="attention-scale")
def changes_the_scale(case: Case, results: Results) -> bool:
    """Each head prefers the same keys as before, but more sharply or less: your scores are the old
    ones times a constant. Look for the place where d_k itself enters the equation."""
    both = results_of(surgery.new_block(results), case.context), original_results(case)
    return are_rescaled(*(each["weights"].log() for each in both))


@MISTAKES.sign("new-coordinates-speak")
def new_coordinates_speak(case: Case, results: Results) -> bool:
    """Your new coordinates have weights that are not 0 in both layers that they touch, so they add
    something of their own to the scores or the output."""
    return any(
        by_coordinate(results, pair).all()
        and any(surgery.is_carried_over(case, results, f"{layer}.weight") for layer in pair)
        for pair in grown_pairs(case, results)
    )


@MISTAKES.sign("bias-not-scaled", section="multi-head-module")
def scales_weight_without_bias(case: Case, results: Results) -> bool:
    """You alter the query layer's weight and keep its bias as it was. A query is the sum of the two
    parts, so its direction changes as well as its size."""
    old = case.arguments["parameters"]
    kept = {name: torch.isin(old[name], results[name]).all() for name in old}
    return bool(kept["query.bias"] and kept["key.weight"] and not kept["query.weight"])


MISTAKES.add(
    "new-coordinates-stuck",
    "The block computes the same, but it can never use its new room. Each new coordinate enters as "
    "a product of two factors, and the gradient of each factor is in proportion to the other. With "
    "the weights of both at 0, neither moves.",
    sign=lambda case, results: bool(stuck_in(case, results)),
    part="learns",
)
MISTAKES.add(
    "new-coordinates-are-twins",
    "Two coordinates of a head start out alike in all that affects the output. They will get "
    "identical gradients at every step, so they can never learn different things. Heads start from "
    "different random parameters for the same reason.",
    sign=lambda case, results: bool(twins_in(case, results)),
    part="learns",
)
MISTAKES.extend(surgery.MISTAKES)


@MISTAKES.sign("new-biases-speak", section="multi-head-module")
def new_biases_speak(case: Case, results: Results) -> bool:
    """A new coordinate has weights of 0 in the query or value layer, but a bias that is not. The
    bias alone is enough to add something to the scores or the output."""
    # A coordinate has no weights in one layer, but a bias there, and weights in the other.
    return any(
        (~results[f"{one}.weight"].any(1) & (results[f"{one}.bias"] != 0) & other.any(1)).any()
        for one, other in [("query", results["key.weight"]), ("value", results["output.weight"].T)]
    )


@MISTAKES.sign("columns-added-at-the-end", section="multi-head-split")
def adds_columns_at_the_end(case: Case, results: Results) -> bool:
    """You put all the output layer's new columns after the old ones. Its columns have to line up
    with the value layer's rows, head by head."""
    old, new = case.arguments["parameters"]["output.weight"], results["output.weight"]
    return new.shape != old.shape and torch.equal(new[:, : old.size(1)], old)


@MISTAKES.sign("values-scaled", section="attention-scale")
def scales_the_values(case: Case, results: Results) -> bool:
    """What your heads add is the old output times a constant. The equation divides only the scores
    by a width, so wider values need no correction."""
    bias = case.arguments["parameters"]["output.bias"]
    both = results_of(surgery.new_block(results), case.context), original_results(case)
    return differs_by_a_factor(*(each["output"] - bias for each in both))


@MISTAKES.misshapen("widths-not-passed", section="multi-head-module")
def has_other_widths(case: Case, results: Results) -> bool:
    """The new block does not have the widths that were asked for. Give it both `d_k` and `d_v`,
    each under its own name."""
    rows = [results[x].numel() for x in ("query.bias", "value.bias") if x in results]
    return rows != [case.arguments["heads"] * case.arguments[x] for x in ("d_k", "d_v")]


EXERCISE = Exercise(
    name="widen_heads",
    parts={
        "values": Part("wider values", 4),
        "keys": Part("wider queries and keys", 6),
        "learns": Part("the new coordinates can learn", 4),
        "separate": Part("the old block is left alone", 1),
    },
    cases=cases,
    run=surgery.run,
    properties=[
        has_the_new_widths,
        computes_the_same,
        can_learn,
        surgery.leaves_the_old_block_alone,
    ],
    mistakes=MISTAKES,
)
