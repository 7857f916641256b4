"""Rebuild: a softmax that does not overflow."""

import math
from collections.abc import Callable

import torch
from torch import Generator, Tensor

from course_lib.checks.engine.exercise import Answer, Case, Exercise, Failure, Part, Tensors
from course_lib.checks.engine.forms import returns
from course_lib.checks.engine.inputs import floats, normal, sizes
from course_lib.checks.engine.mistakes import Mistakes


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


def shifted_by(shift: Callable[[Tensor, int], Tensor | float], keepdim: bool = True) -> Answer:
    def model(scores: Tensor, dim: int) -> Tensor:
        powers = (scores - shift(scores, dim)).exp()
        return powers / powers.sum(dim, keepdim=keepdim)

    return model


def largest(scores: Tensor, dim: int) -> Tensor:
    return scores.amax(dim, keepdim=True)


def summed_along_the_last_axis(scores: Tensor, dim: int) -> Tensor:
    powers = (scores - largest(scores, dim)).exp()
    return powers / powers.sum(-1, keepdim=True)


def over_everything(scores: Tensor, dim: int) -> Tensor:
    return scores.flatten().softmax(0).view_as(scores)


def over_everything_after_shift(scores: Tensor, dim: int) -> Tensor:
    return over_everything(scores - largest(scores, dim), dim)


def shares(amounts: Tensor, dim: int) -> Tensor:
    return amounts / amounts.sum(dim, keepdim=True)


def with_epsilon(epsilon: float) -> Answer:
    return fraction(lambda raw, shifted, total: shifted.exp() / (total(shifted.exp()) + epsilon))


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
MISTAKES.add(
    "overflow",
    "You exponentiate the scores as they are. In float32, exp overflows above about 88 and reaches "
    "0 below about -104, and the division then gives NaN. Adding one number to all the scores of a "
    "row leaves its softmax unchanged, so you can choose a safer range.",
    models=[shifted_by(lambda scores, dim: 0)],
)
MISTAKES.add(
    "one-shift-for-all",
    ONE_SHIFT,
    models=[shifted_by(lambda scores, dim: scores.max())],
)
MISTAKES.add(
    "wrong-shift",
    "You shift the scores, but by an amount that can leave some of them far above 0, where exp "
    "overflows. After the shift, no score should be positive.",
    models=[
        shifted_by(lambda scores, dim: scores.mean(dim, keepdim=True)),
        shifted_by(lambda scores, dim: scores.amin(dim, keepdim=True)),
        shifted_by(lambda scores, dim: scores.sum(dim, keepdim=True)),
        shifted_by(lambda scores, dim: scores.argmax(dim, keepdim=True)),
        shifted_by(lambda scores, dim: -largest(scores, dim)),
    ],
)
MISTAKES.add(
    "clamped",
    "You clamp the scores. That prevents overflow, but large scores that differ come out equal, "
    "and their differences are all that the softmax depends on.",
    models=[lambda scores, dim: scores.clamp(-80, 80).softmax(dim)],
)
MISTAKES.add(
    "dropped-axis",
    "A maximum or a sum has lost the axis that it was taken along. Broadcasting lines shapes up "
    "from the right, so each row is then paired with the wrong number, or with none.",
    models=[
        shifted_by(lambda scores, dim: scores.amax(dim)),
        shifted_by(lambda scores, dim: scores.amax(dim), keepdim=False),
        shifted_by(largest, keepdim=False),
        shifted_by(lambda scores, dim: 0, keepdim=False),
    ],
)
MISTAKES.add(
    "fixed-axis",
    "At least one step works along a fixed axis, whatever `dim` says. The maximum and the sum must "
    "both be taken along the axis that the caller names.",
    models=[
        lambda scores, dim: scores.softmax(-1),
        lambda scores, dim: scores.softmax(0),
        lambda scores, dim: scores.softmax(1),
        shifted_by(lambda scores, dim: largest(scores, -1)),
        summed_along_the_last_axis,
        lambda scores, dim: shares((scores - largest(scores, dim)).exp(), 0),
        lambda scores, dim: shares((scores - largest(scores, dim)).exp(), 1),
        shifted_by(lambda scores, dim: largest(scores, 0)),
        shifted_by(lambda scores, dim: largest(scores, 1)),
    ],
)
MISTAKES.add(
    "sum-of-everything",
    "You divide by the sum of the whole tensor, so the rows share one unit of weight between them. "
    "Each row should have one unit of its own.",
    models=[over_everything, over_everything_after_shift],
)
MISTAKES.add(
    "no-exponential",
    "You divide the scores themselves by their sum. Scores can be negative or add up to 0, which "
    "is why the softmax first makes them positive.",
    models=[shares, fraction(lambda raw, shifted, total: shifted / total(shifted))],
)
MISTAKES.add(
    "not-normalised",
    "You return the exponentials without dividing by their total, so the weights do not add up to "
    "1.",
    models=[
        lambda scores, dim: scores.exp(),
        lambda scores, dim: (scores - largest(scores, dim)).exp(),
    ],
)
MISTAKES.add(
    "half-shifted",
    "You shift the scores on one side of the fraction and not on the other. A shift cancels only "
    "if it is the same above and below the line.",
    models=[
        fraction(lambda raw, shifted, total: shifted.exp() / total(raw.exp())),
        fraction(lambda raw, shifted, total: raw.exp() / total(shifted.exp())),
    ],
)
MISTAKES.add(
    "total-of-scores",
    "You divide the exponentials by the total of the scores, or by its exponential. The weights "
    "add up to 1 only if the divisor is the total of the exponentials themselves.",
    models=[
        fraction(lambda raw, shifted, total: shifted.exp() / total(raw)),
        fraction(lambda raw, shifted, total: shifted.exp() / total(shifted)),
        fraction(lambda raw, shifted, total: shifted.exp() / total(shifted).exp()),
    ],
)
MISTAKES.add(
    "shifted-too-late",
    "You subtract the largest value after taking the exponential. Only a shift of the scores "
    "themselves cancels out of the fraction.",
    models=[
        lambda scores, dim: shares(scores.exp() - largest(scores, dim), dim),
        lambda scores, dim: shares(scores.exp() - largest(scores.exp(), dim), dim),
    ],
)
MISTAKES.add(
    "divided-by-largest",
    "You divide the scores by the largest. That changes the gaps between them, which decide the "
    "weights. Subtracting a number leaves the gaps as they are.",
    models=[lambda scores, dim: shares((scores / largest(scores, dim)).exp(), dim)],
)
MISTAKES.add(
    "scores-negated",
    "The lowest score gets the most weight, so your scores have changed sign. Look at the order of "
    "your subtraction.",
    models=[lambda scores, dim: (-scores).softmax(dim)],
)
MISTAKES.add(
    "logarithms",
    "You return the logarithms of the weights. The weights themselves are positive.",
    models=[torch.log_softmax],
)
MISTAKES.add(
    "total-misused",
    "You find the total of the exponentials, but do not divide them by it: you multiply, or have "
    "the fraction upside down.",
    models=[
        fraction(lambda raw, shifted, total: shifted.exp() * total(shifted.exp())),
        fraction(lambda raw, shifted, total: total(shifted.exp()) / shifted.exp()),
    ],
)
MISTAKES.add(
    "epsilon-added",
    "You add a small number to the total, so the weights add up to less than 1. After the shift, "
    "one exponential is 1, and the total cannot be 0.",
    models=[with_epsilon(10.0**-power) for power in (1, 2, 3)],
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
