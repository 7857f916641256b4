"""Rebuild: the length penalty."""

from torch import Generator

from course_lib.checks.engine.exercise import Case, Exercise, Part
from course_lib.checks.engine.forms import returns_data
from course_lib.checks.engine.inputs import sizes
from course_lib.checks.engine.mistakes import Mistakes
from course_lib.decoding import length_penalty


def cases(generator: Generator) -> list[Case]:
    short, long = sizes(generator, 2)
    settings = {
        "linear": [(7, 1.0), (1, 1.0), (20 + long, 1.0)],
        "any": [(7, 2.0), (13, 0.0), (short, 0.6), (100 + long, 1.5)],
    }
    return [
        Case(part, f"a length of {length} and α = {alpha:g}", {"length": length, "alpha": alpha})
        for part, pairs in settings.items()
        for length, alpha in pairs
    ]


MISTAKES = Mistakes("decoding-length")
MISTAKES.add(
    "brackets-misplaced",
    "The numbers are the formula's, but they are grouped differently. The whole sum is divided by "
    "6, and the whole fraction is raised to the power α.",
    lambda length, alpha: (5 + length / 6) ** alpha,
    lambda length, alpha: (5 + length) / 6**alpha,
    lambda length, alpha: (5 + length) ** alpha / 6,
    lambda length, alpha: 5 + (length / 6) ** alpha,
    lambda length, alpha: (5 + length**alpha) / 6,
)
MISTAKES.add(
    "numbers-wrong",
    "Your fraction is not (5 + n)/6. Those two numbers make the penalty of a single token exactly "
    "1, and the length goes in as it is given.",
    *[
        lambda length, alpha, top=top, bottom=bottom: ((top + length) / bottom) ** alpha
        for top, bottom in [(6, 5), (5, 5), (6, 6), (4, 6), (5, 1), (0, 6)]
    ],
    lambda length, alpha: (5 * length / 6) ** alpha,
    lambda length, alpha: ((5 - length) / 6) ** alpha,
)
MISTAKES.add(
    "whole-number-division",
    "You round the fraction down, as `//` does, so that many lengths get the same penalty.",
    lambda length, alpha: ((5 + length) // 6) ** alpha,
)
MISTAKES.add(
    "plain-length",
    "You use the length itself, as some toolkits do. That is a different convention. The paper's "
    "penalty grows more gently: at α = 1 it takes seven tokens to reach 2.",
    lambda length, alpha: length**alpha,
)
MISTAKES.add(
    "penalty-inverted",
    "You return 1 over the penalty. The search divides by your result, so it has to grow with the "
    "length.",
    lambda length, alpha: 1 / length_penalty(length, alpha),
)
MISTAKES.add(
    "alpha-not-a-power",
    "α is the exponent of the fraction, and you use it in another way or not at all. At α = 0 "
    "every length should have a penalty of 1.",
    lambda length, alpha: (5 + length) / 6 * alpha,
    lambda length, alpha: (5 + length) / 6,
    lambda length, alpha: alpha ** ((5 + length) / 6),
    lambda length, alpha: length_penalty(length, 0.6),
)
MISTAKES.add(
    "caret-for-power",
    "In Python `^` is not a power. It is the exclusive or of two whole numbers.",
    error=r"unsupported operand type\(s\) for \^",
)

EXERCISE = Exercise(
    name="length_penalty",
    parts={"linear": Part("α = 1", 1), "any": Part("any α", 2)},
    cases=cases,
    run=returns_data("penalty", float),
    reference=length_penalty,
    mistakes=MISTAKES,
    forbidden=["length_penalty"],
)
