"""Extend: shorten the whole gradient when it is too long.

The answer must not be in the package, so PyTorch's own clipping gives the expected results.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Generator, Tensor, nn
from torch.nn.utils import clip_grad_norm_, clip_grad_value_, get_total_norm

from course_lib.checks.engine.exercise import Answer, Case, Exercise, Part, Sign, Tensors
from course_lib.checks.engine.forms import WrongForm, kind_of
from course_lib.checks.engine.inputs import floats, normal, sizes
from course_lib.checks.engine.mistakes import Mistakes
from course_lib.checks.engine.values import close

Clip = Callable[[list[nn.Parameter], float], object]


def cases(generator: Generator) -> list[Case]:
    rows, columns, depth = sizes(generator, 3)
    pair = [floats([3, 0]), floats([-4])]
    shapes = [(rows, columns), (rows,), (), (depth, rows, columns)]
    drawn = [3 * normal(generator, *shape) for shape in shapes]
    return [
        limited("long", "a norm of 5 and a limit of 2", pair, 2.0),
        limited("long", "the same in double precision", [each.double() for each in pair], 2.0),
        limited("long", "tensors of several shapes", drawn, 0.7),
        limited("long", "a small norm and a smaller limit", [each / 10 for each in pair], 0.25),
        limited("short", "a norm of 5 and a limit of 6", pair, 6.0),
        limited("short", "a norm of 5 and a limit of 5", pair, 5.0),
        limited("short", "a norm of 5 and a limit of 4.9", pair, 4.9),
        limited("short", "tensors of several shapes", drawn, 500.0),
        limited("short", "nothing but zeros", [torch.zeros(2), torch.zeros(2, 2)], 1.0),
    ]


def limited(part: str, description: str, gradients: list[Tensor], max_norm: float) -> Case:
    arguments = {"gradients": gradients, "max_norm": max_norm}
    return Case(part, description, arguments, by_torch(arguments, clip_grad_norm_))


def by_torch(arguments: Mapping[str, Any], clip: Clip) -> Tensors:
    gradients = [each.clone() for each in arguments["gradients"]]
    parameters = [nn.Parameter(torch.zeros_like(each)) for each in gradients]
    for parameter, gradient in zip(parameters, gradients, strict=True):
        parameter.grad = gradient
    clip(parameters, arguments["max_norm"])
    return numbered(gradients)


def numbered(gradients: Sequence[Tensor]) -> Tensors:
    return {f"result[{index}]": each for index, each in enumerate(gradients)}


def run(answer: Answer, arguments: Mapping[str, Any]) -> Tensors:
    count = len(arguments["gradients"])
    clipped = answer(*arguments.values())
    if not (
        isinstance(clipped, list)
        and len(clipped) == count
        and all(isinstance(each, Tensor) for each in clipped)
    ):
        raise WrongForm(
            f"Your code should return a list of {count} tensors, but it gave {kind_of(clipped)}."
        )
    return numbered(clipped)


def clips_like(clip: Clip) -> Sign:
    return lambda case, results: close(results, by_torch(case.arguments, clip), case.tolerance)


def has_length(rule: Callable[[float, float], float] | None = None) -> Sign:
    """Whether the direction is kept and the length is wrong, as a rule on the norm and limit says.

    A wrong norm can also seem to be within the limit, so any rule allows unchanged gradients.
    """

    def sign(case: Case, results: Tensors) -> bool:
        gradients, limit = case.arguments.values()
        norm, length = (float(get_total_norm(each)) for each in (gradients, results.values()))
        scaled = numbered([each * (length / norm) for each in gradients]) if norm else {}
        lengths = [rule(norm, limit), norm] if rule and norm else [length]
        return (
            case.part == "long"
            and close(results, scaled, case.tolerance)
            and not close(length, limit, case.tolerance)
            and any(close(length, each, case.tolerance) for each in lengths)
        )

    return sign


MISTAKES = Mistakes("training-adam")
MISTAKES.add(
    "each-tensor-alone",
    "You clip each tensor by its own norm. That changes their sizes relative to each other, and so "
    "the direction of the step, and together they can still be over the limit.",
    sign=clips_like(lambda all_, limit: [clip_grad_norm_(each, limit) for each in all_]),
)
MISTAKES.add(
    "clipped-by-value",
    "You cut each number off at the limit. Toolkits offer that too, but it is a different "
    "convention: it changes the gradient's direction, and clipping by the norm does not.",
    sign=clips_like(clip_grad_value_),
)


@MISTAKES.sign("norms-added", part="long")
def adds_the_norms(case: Case, results: Tensors) -> bool:
    """You add up the tensors' norms. Lengths at right angles do not add: sides of 3 and 4 make a
    diagonal of 5, and not 7."""
    lengths = [float(each.norm()) for each in results.values()]
    return close(sum(lengths), case.arguments["max_norm"], case.tolerance)


MISTAKES.add(
    "never-clipped",
    "The gradients come back as they were, although they are over the limit. Check what your test "
    "or your `min` compares, and which way round, and that you return the scaled tensors.",
    sign=has_length(lambda norm, limit: norm),
)
MISTAKES.add(
    "root-missing",
    "You use the sum of the squares as the length. The length is its square root.",
    sign=has_length(lambda norm, limit: limit / norm),
)
MISTAKES.add(
    "unit-length",
    "You bring the vector to a length of 1. It should end with a length of `max_norm`.",
    sign=has_length(lambda norm, limit: 1.0),
)
MISTAKES.add(
    "factor-upside-down",
    "Your factor is upside down, so a gradient that is too long gets longer.",
    sign=has_length(lambda norm, limit: norm**2 / limit),
)
MISTAKES.add(
    "length-mismeasured",
    "You keep the direction, but do not end at the limit, so the length that you scale by is not "
    "the vector's. Every number of every tensor goes into it, each squared by itself, and nothing "
    "is averaged.",
    sign=has_length(),
)


@MISTAKES.sign("divided-by-zero", error=r"^ZeroDivisionError")
def divides_by_zero(case: Case, results: Tensors) -> bool:
    """You divide by the norm even when it is 0. Gradients that are all 0 are within the limit, so
    they should come back as they are."""
    all_zero = not any(each.any() for each in case.arguments["gradients"])
    return all_zero and all(each.isnan().all() for each in results.values())


@MISTAKES.sign("always-rescaled")
def is_stretched(case: Case, results: Tensors) -> bool:
    """You bring every gradient to the limit, even one that was shorter. Clipping only shortens."""
    if divides_by_zero(case, results):  # as stretching a gradient of 0 does
        return True
    length = float(get_total_norm(results.values()))
    return case.part == "short" and close(length, case.arguments["max_norm"], case.tolerance)


MISTAKES.add(
    "shapes-differ",
    "You join tensors that have different shapes. They line up as one long vector only when each "
    "is flat.",
    error="stack expects each tensor|cannot be concatenated|must have same number of dim",
)

EXERCISE = Exercise(
    name="clip_by_global_norm",
    parts={"long": Part("far over the limit", 5), "short": Part("near or under it", 2)},
    cases=cases,
    run=run,
    mistakes=MISTAKES,
    forbidden=["clip_grad_norm_", "_clip_grads_with_norm_", "_get_total_norm"],
)
