"""Rebuild: a softmax that does not overflow."""

import math
from collections.abc import Callable
from functools import partial

import torch
from torch import Generator, Tensor

from course_lib.checks.engine.exercise import Answer, Case, Exercise, Failure, Part, Tensors
from course_lib.checks.engine.forms import returns
from course_lib.checks.engine.inputs import floats, normal, sizes
from course_lib.checks.engine.mistakes import Mistakes, varying


def cases(generator: Generator) -> list[Case]:
    batch, rows, columns = sizes(generator, 3)
    small, cube = floats([[0, 1, 2], [1, 1, 3]]), normal(generator, batch, rows, columns)
    square = normal(generator, rows, rows)

    def case(part: str, description: str, scores: Tensor, dim: int = -1) -> Case:
        tolerance = 1e-3 if part == "extreme" else 1e-4
        arguments = {"scores": scores, "dim": dim}
        return Case(part, description, arguments, tolerance=tolerance, gradients=part == "training")

    return [
        case("last", "two rows of three scores", small),
        case("last", "a square of scores", square.repeat(2, 2) + normal(generator, 2 * rows, 1)),
        case("last", "a batch of scores", 3 * cube),
        case("last", "a batch in double precision", cube.double()),
        case("any", "a softmax down the columns", small, 0),
        case("any", "a single row", normal(generator, 7), 0),
        case("any", "a softmax along the middle axis", cube, 1),
        case("any", "a softmax along the first of three axes", cube, -3),
        case("extreme", "a row of large scores", floats([[1000, 1001, 1002]])),
        case("extreme", "scores that only just overflow", floats([[84, 85, 86, 89]])),
        case("extreme", "a row of very negative scores", floats([[-1000, -1001, -1002]])),
        case("extreme", "a row with a wide range", floats([[-2000, 0, 999, 1000]])),
        case("extreme", "a row with a hidden key", floats([[1, -math.inf, 2, 0]])),
        case("extreme", "two rows that lie far apart", floats([[0, 1, 2], [1000, 1002, 1001]])),
        case("extreme", "columns that lie far apart", floats([[0, 900], [1, 902], [2, 901]]), 0),
        case("training", "a backward pass through two rows", small),
        case("training", "a backward pass through a batch", cube),
    ]


def weights_sum_to_one(case: Case, results: Tensors) -> Failure | None:
    weights, dim = results["weights"], case.arguments["dim"]
    if (weights < 0).any():
        return Failure("Weights should never be negative.")
    if ((weights.sum(dim) - 1).abs() > 1e-3).any():
        return Failure(f"The weights along axis {dim} should add up to 1.")
    return None


def largest(scores: Tensor, dim: int) -> Tensor:
    return scores.amax(dim, keepdim=True)


def shares(amounts: Tensor, dim: int | None) -> Tensor:
    return amounts / amounts.sum(dim, keepdim=True)


def softmax(scores: Tensor, dim: int, *, shift: Answer = largest, share: Answer = shares) -> Tensor:
    """Right as it stands. Each model of a mistake replaces a step."""
    return share((scores - shift(scores, dim)).exp(), dim)


def stuck_on(axis: int) -> list[Answer]:
    return [
        lambda scores, dim: scores.softmax(axis),
        partial(softmax, shift=lambda scores, dim: largest(scores, axis)),
        partial(softmax, share=lambda powers, dim: shares(powers, axis)),
    ]


def with_epsilon(epsilon: float) -> Answer:
    return lambda powers, dim: powers / (powers.sum(dim, keepdim=True) + epsilon)


def fraction(way: Callable[[Tensor, Tensor, Answer], Tensor]) -> Answer:
    """`way` takes the scores, the same after the shift, and a function that adds up each row."""
    return lambda scores, dim: way(
        scores, scores - largest(scores, dim), lambda x: x.sum(dim, keepdim=True)
    )


ONE_SHIFT = (
    "You shift every row by the largest score in the whole tensor. A row that lies far below "
    "that score becomes 0 / 0. Each row needs a shift of its own."
)

MISTAKES = Mistakes("softmax")
wrong_shift = MISTAKES.varying(softmax, "shift")
wrong_shift(
    "overflow",
    "You exponentiate the scores as they are. In float32, exp overflows above about 88 and reaches "
    "0 below about -104, and the division then gives NaN. Adding one number to all the scores of a "
    "row leaves its softmax unchanged, so you can choose a safer range.",
    lambda scores, dim: 0,
)
wrong_shift("one-shift-for-all", ONE_SHIFT, lambda scores, dim: scores.max())
wrong_shift(
    "wrong-shift",
    "You shift the scores, but by an amount that can leave some of them far above 0, where exp "
    "overflows. After the shift, no score should be positive.",
    lambda scores, dim: scores.mean(dim, keepdim=True),
    lambda scores, dim: scores.amin(dim, keepdim=True),
    lambda scores, dim: scores.sum(dim, keepdim=True),
    lambda scores, dim: scores.argmax(dim, keepdim=True),
    lambda scores, dim: -largest(scores, dim),
)
MISTAKES.add(
    "clamped",
    "You clamp the scores. That prevents overflow, but large scores that differ come out equal, "
    "and their differences are all that the softmax depends on.",
    lambda scores, dim: scores.clamp(-80, 80).softmax(dim),
)
MISTAKES.add(
    "dropped-axis",
    "A maximum or a sum has lost the axis that it was taken along. Broadcasting lines shapes up "
    "from the right, so each row is then paired with the wrong number, or with none.",
    partial(softmax, shift=Tensor.amax),
    *(
        partial(softmax, shift=shift, share=lambda powers, dim: powers / powers.sum(dim))
        for shift in (Tensor.amax, largest, lambda scores, dim: 0)
    ),
)
MISTAKES.add(
    "fixed-axis",
    "At least one step works along a fixed axis, whatever `dim` says. The maximum and the sum must "
    "both be taken along the axis that the caller names.",
    *(model for axis in (-1, 0, 1) for model in stuck_on(axis)),
)
MISTAKES.add(
    "sum-of-everything",
    "You divide by the sum of the whole tensor, so the rows share one unit of weight between them. "
    "Each row should have one unit of its own.",
    lambda scores, dim: scores.flatten().softmax(0).view_as(scores),
    partial(softmax, share=lambda powers, dim: shares(powers, None)),
)
MISTAKES.add(
    "no-exponential",
    "You divide the scores themselves by their sum. Scores can be negative or add up to 0, which "
    "is why the softmax first makes them positive.",
    shares,
    fraction(lambda raw, shifted, total: shifted / total(shifted)),
)
MISTAKES.add(
    "not-normalised",
    "You return the exponentials without dividing by their total, so the weights do not add up to "
    "1.",
    lambda scores, dim: scores.exp(),
    partial(softmax, share=lambda powers, dim: powers),
)
MISTAKES.add(
    "half-shifted",
    "You shift the scores on one side of the fraction and not on the other. A shift cancels only "
    "if it is the same above and below the line.",
    fraction(lambda raw, shifted, total: shifted.exp() / total(raw.exp())),
    fraction(lambda raw, shifted, total: raw.exp() / total(shifted.exp())),
)
MISTAKES.add(
    "total-of-scores",
    "You divide the exponentials by the total of the scores, or by its exponential. The weights "
    "add up to 1 only if the divisor is the total of the exponentials themselves.",
    fraction(lambda raw, shifted, total: shifted.exp() / total(raw)),
    fraction(lambda raw, shifted, total: shifted.exp() / total(shifted)),
    fraction(lambda raw, shifted, total: shifted.exp() / total(shifted).exp()),
)
MISTAKES.add(
    "shifted-too-late",
    "You subtract the largest value after taking the exponential. Only a shift of the scores "
    "themselves cancels out of the fraction.",
    lambda scores, dim: shares(scores.exp() - largest(scores, dim), dim),
    lambda scores, dim: shares(scores.exp() - largest(scores.exp(), dim), dim),
)
MISTAKES.add(
    "divided-by-largest",
    "You divide the scores by the largest. That changes the gaps between them, which decide the "
    "weights. Subtracting a number leaves the gaps as they are.",
    lambda scores, dim: shares((scores / largest(scores, dim)).exp(), dim),
)
MISTAKES.add(
    "scores-negated",
    "The lowest score gets the most weight, so your scores have changed sign. Look at the order of "
    "your subtraction.",
    lambda scores, dim: (-scores).softmax(dim),
)
MISTAKES.add(
    "logarithms",
    "You return the logarithms of the weights. The weights themselves are positive.",
    torch.log_softmax,
)
MISTAKES.add(
    "total-misused",
    "You find the total of the exponentials, but do not divide them by it: you multiply, or have "
    "the fraction upside down.",
    fraction(lambda raw, shifted, total: shifted.exp() * total(shifted.exp())),
    fraction(lambda raw, shifted, total: total(shifted.exp()) / shifted.exp()),
)
MISTAKES.add(
    "epsilon-added",
    "You add a small number to the total, so the weights add up to less than 1. After the shift, "
    "one exponential is 1, and the total cannot be 0.",
    models=varying(softmax, "share", *map(with_epsilon, (0.1, 0.01, 0.001))),
)
MISTAKES.add(
    "maximum-is-a-pair",
    "Given an axis, `max` returns a pair: the largest values and their positions. You are using "
    "the pair as if it were the values.",
    error=r"torch\.return_types\.max",
)

EXERCISE = Exercise(
    name="softmax",
    parts={
        "last": Part("along the last axis", 2),
        "any": Part("along any axis", 2),
        "extreme": Part("extreme scores", 3),
        "training": Part("gradients", 1),
    },
    cases=cases,
    run=returns("weights"),
    reference=torch.softmax,
    properties=[weights_sum_to_one],
    mistakes=MISTAKES,
    forbidden=[
        "softmax",
        "_softmax",
        "softmin",
        "log_softmax",
        "special_softmax",
        "special_log_softmax",
        "scaled_dot_product_attention",
    ],
)
