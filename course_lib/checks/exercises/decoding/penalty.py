"""Rebuild: the length penalty."""

from torch import Generator

from course_lib.checks.exercise import Case, Exercise, Mistake, Part
from course_lib.checks.forms import returns_data
from course_lib.checks.inputs import sizes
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


MISTAKES = [
    Mistake(
        "brackets-misplaced",
        "The numbers are the formula's, but they are grouped differently. The whole sum is divided "
        "by 6, and the whole fraction is raised to the power α.",
        "decoding-length",
        models=[
            lambda length, alpha: (5 + length / 6) ** alpha,
            lambda length, alpha: (5 + length) / 6**alpha,
            lambda length, alpha: (5 + length) ** alpha / 6,
        ],
    ),
    Mistake(
        "plain-length",
        "You use the length itself, as some toolkits do. That is a different convention. The "
        "paper's penalty grows more gently: at α = 1 it takes seven tokens to reach 2.",
        "decoding-length",
        models=[lambda length, alpha: length**alpha],
    ),
    Mistake(
        "penalty-inverted",
        "You return 1 over the penalty. The search divides by your result, so it has to grow with "
        "the length.",
        "decoding-length",
        models=[lambda length, alpha: 1 / length_penalty(length, alpha)],
    ),
    Mistake(
        "alpha-not-a-power",
        "α is an exponent, and you multiply by it or leave it out. At α = 0 every length should "
        "have a penalty of 1.",
        "decoding-length",
        models=[
            lambda length, alpha: (5 + length) / 6 * alpha,
            lambda length, alpha: (5 + length) / 6,
        ],
    ),
    Mistake(
        "caret-for-power",
        "In Python `^` is not a power. It is the exclusive or of two whole numbers.",
        "decoding-length",
        error=r"unsupported operand type\(s\) for \^",
    ),
]

EXERCISE = Exercise(
    name="length_penalty",
    parts={"linear": Part("α = 1", 1), "any": Part("any α", 2)},
    cases=cases,
    run=returns_data("penalty", float),
    reference=length_penalty,
    mistakes=MISTAKES,
    forbidden=["length_penalty"],
)
