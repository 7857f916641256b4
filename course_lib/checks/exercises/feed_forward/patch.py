"""Extend: one new unit that changes the output for one vector, and leaves the others alone.

Many units would do, so the judge tries the answer out and compares it with nothing.
"""

import math
from collections.abc import Mapping
from typing import Any

import torch
import torch.nn.functional as F
from torch import Generator, Tensor

from course_lib.checks.engine.exercise import Answer, Case, Exercise, Failure, Part, Tensors
from course_lib.checks.engine.forms import name_tensors
from course_lib.checks.engine.inputs import floats, normal, sizes
from course_lib.checks.engine.mistakes import Mistakes
from course_lib.checks.engine.values import close

PARTS = {
    "selective": Part("it fires for the target and not for the others", 4),
    "exact": Part("it adds the change", 3),
    "general": Part("it fires near the target too", 3),
}
SILENT = 1e-3  # as a share of the target's activation, to forgive rounding at the threshold


def cases(generator: Generator) -> list[Case]:
    count, d_model = (size + 2 for size in sizes(generator, 2))
    by_hand = {
        "target": floats([3, 4]),
        "others": floats([[5, 0], [0, -5]]),
        "change": floats([1, -2]),
    }
    nearby = {"nearby": floats([[4, 3], [1.4, 4.8]])}
    return [
        case
        for part in PARTS
        for case in [
            Case(part, "a target and two others, of length 5", by_hand, context=nearby),
            crowd(generator, part, count, d_model, length=0.5, angle=1.0),
            crowd(generator, part, 2, 3, length=0.1, angle=0.1),
            crowd(generator, part, 30, 16, length=100.0, angle=0.1),
            crowd(generator, part, 1, 8, length=2.0, angle=2.5),
        ]
    ]


def crowd(
    generator: Generator, part: str, count: int, d_model: int, *, length: float, angle: float
) -> Case:
    """Vectors of one length. The nearest of the others is at this angle from the target."""
    direction = F.normalize(normal(generator, d_model), dim=0)

    def at(angles: Tensor) -> Tensor:
        sideways = normal(generator, len(angles), d_model).double()
        sideways = F.normalize(sideways - (sideways @ direction.double())[:, None] * direction)
        return length * (angles.cos()[:, None] * direction + angles.sin()[:, None] * sideways)

    angles = torch.linspace(angle, 3, count)[torch.randperm(count, generator=generator)]
    half_as_far = 2 * math.asin(0.499 * math.sin(angle / 2))
    arguments = {
        "target": length * direction,
        "others": at(angles).float(),
        "change": 3 * normal(generator, d_model),
    }
    description = f"vectors of length {length:g}, the nearest {math.degrees(angle):.0f}° away"
    return Case(part, description, arguments, context={"nearby": at(torch.full([4], half_as_far))})


def run(answer: Answer, arguments: Mapping[str, Any]) -> Tensors:
    unit = answer(*arguments.values())
    if isinstance(unit, tuple | list) and len(unit) == 3 and isinstance(unit[1], int | float):
        unit = unit[0], torch.tensor(unit[1], dtype=torch.float64), unit[2]
    return name_tensors(["column", "bias", "row"], unit)


def activations(vectors: Tensor, unit: Tensors) -> Tensor:
    return (vectors.double() @ unit["column"].double() + unit["bias"].double().sum()).relu()


def shapes_fit(case: Case, unit: Tensors) -> Failure | None:
    shape = case.arguments["target"].shape
    if (unit["column"].shape, unit["bias"].numel(), unit["row"].shape) != (shape, 1, shape):
        statement = f"The column and the row should have shape {tuple(shape)}, with one bias."
        return Failure(statement, unit, well_formed=False)
    if not all(each.isfinite().all() for each in unit.values()):
        # The signs can still judge the column and the bias.
        is_only_the_row = bool(unit["column"].isfinite().all() and unit["bias"].isfinite().all())
        return Failure("The column, bias and row should be finite.", unit, is_only_the_row)
    return None


def is_selective(case: Case, unit: Tensors) -> bool:
    target, others = (activations(case.arguments[name], unit) for name in ("target", "others"))
    return bool(others.max() < SILENT * target)


def does_its_job(case: Case, unit: Tensors) -> Failure | None:
    target, others, change = case.arguments.values()
    strength = activations(target, unit)
    shown = {f"your {name}": value for name, value in unit.items()}
    shown["activation for the target"] = strength
    if not is_selective(case, unit):
        statement = "The unit should fire for the target, and be silent for all the others."
        return Failure(statement, shown | {"for the others": activations(others, unit)})
    added = strength * unit["row"].double()
    if case.part == "exact" and not (added - change).abs().max() <= 0.01:
        statement = "For the target, the unit should add `change` to the output, to within 0.01."
        return Failure(statement, shown | {"what it adds": added})
    nearby = case.context["nearby"]
    if case.part == "general" and not activations(nearby, unit).all():
        statement = "The unit should fire for these nearby vectors too."
        return Failure(statement, shown | {"nearby": nearby, "for them": activations(nearby, unit)})
    return None


def prefers_target(case: Case, unit: Tensors) -> bool:
    """Whether the column matches the target best, so that some bias would suit it."""
    target, others, _ = (each.double() for each in case.arguments.values())
    return bool(((target - others) @ unit["column"].double()).min() > 0)


MISTAKES = Mistakes("ffn-equation")


@MISTAKES.sign("no-threshold")
def has_no_threshold(case: Case, unit: Tensors) -> bool:
    """Your bias is 0, so the unit fires for any vector that matches its column at all. The bias
    sets how good the match must be."""
    return not unit["bias"].any() and prefers_target(case, unit) and not is_selective(case, unit)


@MISTAKES.sign("threshold-at-the-target")
def has_threshold_at_target(case: Case, unit: Tensors) -> bool:
    """Your bias cancels the target's own match, so the unit's input for the target is 0 and it does
    not fire. The threshold has to lie below that match, and above the others'."""
    match = case.arguments["target"].double() @ unit["column"].double()
    return prefers_target(case, unit) and bool((match + unit["bias"]).abs() < 1e-6 * match.abs())


@MISTAKES.sign("bias-sign")
def has_bias_reversed(case: Case, unit: Tensors) -> bool:
    """Your bias has the right size and the wrong sign. It is added to the match, so a larger bias
    makes the unit fire more easily."""
    reversed_unit = unit | {"bias": -unit["bias"].double()}
    return is_selective(case, reversed_unit) and not is_selective(case, unit)


@MISTAKES.sign("threshold-too-low")
def lets_others_in(case: Case, unit: Tensors) -> bool:
    """Your column matches the target best, but your bias lets other vectors fire as well. How
    strict it has to be depends on the vectors that you are given."""
    return prefers_target(case, unit) and bool(
        activations(case.arguments["others"], unit).max()
        > SILENT * activations(case.arguments["target"], unit)
    )


@MISTAKES.sign("threshold-too-high")
def shuts_target_out(case: Case, unit: Tensors) -> bool:
    """Your column matches the target best, but your bias is so strict that the unit is silent where
    it should fire. A unit fires only when its input is above 0."""
    near = case.context["nearby"] if case.part == "general" else case.arguments["target"]
    return prefers_target(case, unit) and not activations(near, unit).all()


@MISTAKES.sign("row-not-scaled", part="exact")
def has_change_as_row(case: Case, unit: Tensors) -> bool:
    """Your row is `change` itself. A unit adds its row in proportion to its activation, and your
    activation for the target is not 1."""
    is_change = close(unit["row"], case.arguments["change"], case.tolerance)
    return is_selective(case, unit) and is_change


@MISTAKES.sign("threshold-misplaced")
def misplaces_threshold(case: Case, unit: Tensors) -> bool:
    """Your column matches the target best, but your bias is too strict for some inputs and too lax
    for others. The gap that it must fall in depends on the length and the nearest other."""
    return lets_others_in(case, unit) or shuts_target_out(case, unit)


MISTAKES.add(
    "column-prefers-another",
    "One of the others matches your column at least as well as the target does, so no bias could "
    "separate them. Among vectors of one length, which column does the target match best?",
    section="ffn-unit",
    sign=lambda case, unit: not prefers_target(case, unit),
)


@MISTAKES.sign("row-wrongly-scaled")
def has_row_of_wrong_size(case: Case, unit: Tensors) -> bool:
    """Your row lies along `change`, but has the wrong size or sign. The unit adds the row times its
    activation for the target, and the bias is part of that activation."""
    row, change = (F.normalize(x.double(), dim=0) for x in (unit["row"], case.arguments["change"]))
    return adds_something_else(case, unit) and bool((row @ change).abs() > 0.9999)


@MISTAKES.sign("row-points-elsewhere")
def adds_something_else(case: Case, unit: Tensors) -> bool:
    """Your row does not lie along `change`. A unit can only add a multiple of its row, and its
    activation is one number."""
    added = activations(case.arguments["target"], unit) * unit["row"].double()
    is_off = (added - case.arguments["change"]).abs().max() > 0.01
    return case.part == "exact" and is_selective(case, unit) and bool(is_off)


@MISTAKES.misshapen("unit-out-of-order")
def has_bias_out_of_place(case: Case, unit: Tensors) -> bool:
    """Your one number is not in the middle. The order is the column, the bias and the row."""
    return unit["bias"].numel() > 1 and 1 in (unit["column"].numel(), unit["row"].numel())


MISTAKES.add(
    "bias-for-each-vector",
    "Your bias holds several numbers. A unit has one threshold for all that it meets. A dot "
    "product gives one number where `*` gives many, and of the others only the nearest matters.",
    misshapen=lambda case, unit: unit["bias"].numel() != 1,
)
MISTAKES.add(
    "column-or-row-misshapen",
    "Your column or your row is not a plain vector with an entry for each of the target's. Despite "
    "their names, each has one axis.",
    misshapen=lambda case, unit: (
        not unit["column"].shape == unit["row"].shape == case.arguments["target"].shape
    ),
)

EXERCISE = Exercise(
    name="patch_unit",
    parts=PARTS,
    cases=cases,
    run=run,
    properties=[shapes_fit, does_its_job],
    mistakes=MISTAKES,
)
