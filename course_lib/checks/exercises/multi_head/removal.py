"""Extend: cut one head out of a block. The judge compares that with silencing the head."""

from functools import partial

import torch
from torch import Generator, Tensor

from course_lib.checks.engine.exercise import Case, Exercise, Failure, Part, Results
from course_lib.checks.engine.inputs import sizes
from course_lib.checks.engine.mistakes import Mistakes
from course_lib.checks.engine.values import close
from course_lib.checks.exercises.multi_head import surgery
from course_lib.checks.exercises.multi_head.blocks import (
    WIDTHS_ASSUMED,
    drawn_block,
    legible_block,
    original_results,
    outputs_when_silenced,
    results_of,
    widths,
)


def cases(generator: Generator) -> list[Case]:
    d_model, heads, d_k, d_v = sizes(generator, 4)
    case = partial(surgery.operation, generator)
    small, usual = legible_block(3, 3), drawn_block(generator, 8, 4)
    uneven = drawn_block(generator, d_model, heads, d_k, d_v)
    return [
        *(
            each
            for part in ("weights", "output", "separate")
            for each in [
                case(part, "the middle head of three, each of width 1", small, head=1),
                *(case(part, f"head {i} of four", usual, head=i) for i in (0, 2, 3)),
            ]
        ),
        case("output", "the last of two heads", legible_block(2, 2), head=1),
        case("widths", "the first of two heads", legible_block(2, 2), head=0),
        case("widths", "a block whose widths all differ", uneven, head=1),
        case("widths", "the last head of such a block", uneven, head=heads - 1),
    ]


def has_one_head_fewer(case: Case, results: Results) -> Failure | None:
    d_model, d_k, d_v = widths(case.arguments)
    return surgery.misfit(results, d_model, case.arguments["heads"] - 1, d_k, d_v)


def weights_without(case: Case, head: int) -> Tensor:
    tables = original_results(case)["weights"].unbind(1)
    return torch.stack(tables[:head] + tables[head + 1 :], dim=1)


def matches_silencing(case: Case, results: Results) -> Failure | None:
    head = case.arguments["head"]
    wanted = {"weights": weights_without(case, head)}
    if case.part != "weights":
        wanted["output"] = outputs_when_silenced(case)[head]
    return surgery.differs(case, results, wanted, "the old one without that head")


MISTAKES = Mistakes("multi-head-split")
MISTAKES.add(
    "widths-not-kept",
    "The new block tries to share d_model among the heads that are left. They should stay as wide "
    "as they were, so together they no longer fill d_model, and it has to be told that.",
    section="multi-head-module",
    error="cannot be split evenly",
)


@MISTAKES.sign("another-head-removed")
def removes_another_head(case: Case, results: Results) -> bool:
    """You remove a whole head, but not the one that was asked for. Heads count from 0."""
    weights = results_of(surgery.new_block(results), case.context)["weights"]
    others = set(range(case.arguments["heads"])) - {case.arguments["head"]}
    return any(close(weights, weights_without(case, head), surgery.TOLERANCE) for head in others)


@MISTAKES.sign("output-layer-trimmed", section="multi-head-equation")
def trims_the_output_layer(case: Case, results: Results) -> bool:
    """You shorten the output layer at its end, whichever head is removed. The heads after the gap
    then go through the part of it that was trained for their neighbour."""
    old, new = case.arguments["parameters"]["output.weight"], results["output.weight"]
    is_last = case.arguments["head"] == results["heads"]
    return not is_last and torch.equal(new, old[:, : new.size(1)])


MISTAKES.extend(surgery.MISTAKES)
MISTAKES.add(
    "heads-not-counted-down",
    "Your new block still says that it has as many heads as the old one. It should have one fewer, "
    "with no room kept for the one that has gone.",
    section="multi-head-module",
    misshapen=lambda case, results: results["heads"] == case.arguments["heads"],
)


@MISTAKES.sign("cut-in-the-wrong-place", part="weights")
def takes_only_old_numbers(case: Case, results: Results) -> bool:
    """You cut the right number of rows out of the query or key layer, but not those of this head.
    Each head has one unbroken slice, which starts at its number times its width."""
    return all(surgery.from_the_old(case, results, x).all() for x in surgery.parameters_in(results))


MISTAKES.add(
    "values-cut-in-the-wrong-place",
    "The queries and keys are right, but what you cut from the value or the output layer is not "
    "this head's slice. The heads lie along the value layer's rows, and along the output layer's "
    "columns.",
    sign=takes_only_old_numbers,
    part="output",
)


@MISTAKES.misshapen(
    "output-layer-cut-like-the-others",
    section="multi-head-equation",
    error=r"state_dict.*\n\tsize mismatch for output\..*?\[(\d+).*\[(?!\1\b)",
)
def shortens_the_output(case: Case, results: Results) -> bool:
    """You cut the output layer along its outputs, as you do the other three. Its heads lie along
    its inputs, which are its weight's columns, and its bias has no heads at all."""
    d_model, _, _ = widths(case.arguments)
    return any(len(results[x]) < d_model for x in ("output.weight", "output.bias") if x in results)


MISTAKES.append(WIDTHS_ASSUMED)

EXERCISE = Exercise(
    name="remove_head",
    parts={
        "weights": Part("the other heads' attention weights", 4),
        "output": Part("the output", 4),
        "widths": Part("heads of any width", 2),
        "separate": Part("the old block is left alone", 2),
    },
    cases=cases,
    run=surgery.run,
    properties=[has_one_head_fewer, matches_silencing, surgery.leaves_the_old_block_alone],
    mistakes=MISTAKES,
)
