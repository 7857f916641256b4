"""Rebuild: dropout. Any way of drawing will do, so the judge looks at what was dropped."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Generator, Tensor

from course_lib.checks.draws import (
    ENOUGH,
    could_come_up,
    drops_some,
    is_plausible,
    shares_draws,
    uneven_draws,
)
from course_lib.checks.exercise import Answer, Case, Exercise, Failure, Mistake, Part, Sign, Tensors
from course_lib.checks.forms import name_tensors
from course_lib.checks.inputs import floats, normal
from course_lib.checks.values import close

Formula = Callable[[float], float]  # of the rate
CALLS = 16  # further ones, to see how the draws vary from call to call


def cases(generator: Generator) -> list[Case]:
    def case(description: str, x: Tensor, rate: float, training: bool) -> Case:
        arguments = {"x": x, "rate": rate, "training": training}
        part = "training" if training else "eval"
        return Case(part, description, arguments, gradients=training)

    small = floats([[3, 6, -3, 9], [-6, 3, 12, 6]])
    large = normal(generator, 8, 12, 20)
    large += large.sign()  # so that nothing is 0 unless it was dropped
    return [
        case("eight entries", small, 0.25, True),
        case("eight entries in double precision", small.double(), 0.25, True),
        case("a rate of 0", large, 0.0, True),
        case("a batch", large, 0.25, True),
        case("a batch with a high rate", large, 0.8, True),
        case("eight entries, outside training", small, 0.25, False),
        case("a batch, outside training", large, 0.8, False),
    ]


def run(answer: Answer, arguments: Mapping[str, Any]) -> Tensors:
    x, *settings = arguments.values()
    # On copies, since it may work in place.
    others = [name_tensors(["output"], answer(x.clone(), *settings)) for _ in range(CALLS)]
    counts = torch.stack([(other["output"] == 0).sum() for other in others])
    return name_tensors(["output"], answer(x, *settings)) | {"dropped in each call": counts}


def is_like_x(case: Case, results: Tensors) -> Failure | None:
    x, output = case.arguments["x"], results["output"]
    if (output.shape, output.dtype) == (x.shape, x.dtype):
        return None
    statement = f"The output should have shape {tuple(x.shape)} and dtype {x.dtype}, like `x`."
    return Failure(statement, {"your output": output}, well_formed=False)


def survivors_are_times(factor: float, case: Case, results: Tensors) -> bool:
    output = results["output"]
    return close(output, case.arguments["x"] * factor * (output != 0), case.tolerance)


def keeps_the_expected_value(case: Case, results: Tensors) -> bool:
    return survivors_are_times(1 / (1 - case.arguments["rate"]), case, results)


def drops_as_it_should(case: Case, results: Tensors) -> Failure | None:
    x, rate, training = case.arguments.values()
    output = results["output"]
    statement: str | None
    if not training:
        same = close(output, x, case.tolerance)
        statement = None if same else "Outside training, the output should equal `x`."
    elif not keeps_the_expected_value(case, results):
        statement = f"Each entry should be either 0, or {1 / (1 - rate):.4g} times that of `x`."
    else:
        statement = uneven_draws(output == 0, rate)
    return Failure(statement, {"your output": output}) if statement else None


def draws_afresh(case: Case, results: Tensors) -> Failure | None:
    x, rate, training = case.arguments.values()
    counts, draws = results["dropped in each call"], CALLS * x.numel()
    if not (training and rate and x.numel() >= ENOUGH):
        return None
    if counts.min() == counts.max():
        return Failure(
            f"All of {CALLS} calls dropped exactly {int(counts[0])} entries. If each entry has its "
            "own draw, made afresh on each call, that number varies."
        )
    if not could_come_up(int(counts.sum()), draws, rate):
        share = int(counts.sum()) / draws
        return Failure(f"Over {CALLS} calls, {share:.1%} were dropped, not about {rate:.0%}.")
    return None


def behaves_like(*habits: tuple[Formula, Formula]) -> Sign:
    """A sign. Each habit gives the chance of being dropped, and the factor for the survivors."""

    def sign(case: Case, results: Tensors) -> bool:
        x, rate, training = case.arguments.values()
        dropped = results["output"] == 0
        divided_by_zero = bool((dropped | ~results["output"].isfinite()).all())
        return training and any(
            divided_by_zero
            if math.isinf(factor(rate))
            else (
                survivors_are_times(factor(rate), case, results)
                and (x.numel() < ENOUGH or is_plausible(dropped, chance(rate)))
            )
            for chance, factor in habits
        )

    return sign


def as_given(rate: float) -> float:
    return rate


def one_minus(rate: float) -> float:
    return 1 - rate


def one_over(rate: float) -> float:
    return 1 / rate if rate else math.inf


def drops_in_eval_mode(case: Case, results: Tensors) -> bool:
    in_eval = not case.arguments["training"]
    return (
        in_eval and keeps_the_expected_value(case, results) and drops_some(results["output"] == 0)
    )


MISTAKES = [
    Mistake(
        "not-rescaled",
        "The survivors keep their size, so on average the output is smaller in training than in "
        "use. The original dropout made up for that in use. We do so in training, as PyTorch does.",
        "residual-dropout",
        sign=behaves_like((as_given, lambda rate: 1)),
    ),
    Mistake(
        "wrong-rescaling",
        "You scale the survivors by the wrong factor. An entry's expected value is its chance of "
        "surviving times its value if it does, and that should equal the input.",
        "residual-dropout",
        sign=behaves_like(
            (as_given, one_over), (as_given, one_minus), (as_given, lambda rate: 1 + rate)
        ),
    ),
    Mistake(
        "rate-is-share-kept",
        "You keep entries with the probability `rate`. It is the probability of being dropped.",
        "residual-dropout",
        sign=behaves_like((one_minus, one_over), (one_minus, lambda rate: 1 / (1 - rate))),
    ),
    Mistake(
        "shared-draws",
        "One draw decides for a whole row, column or sentence. Each entry needs its own.",
        "residual-dropout",
        sign=lambda case, results: case.part == "training" and shares_draws(results["output"] == 0),
    ),
    Mistake(
        "dropout-in-eval",
        "You drop entries outside training too, so a finished model would give a different "
        "answer each time that it was asked.",
        "residual-dropout",
        sign=drops_in_eval_mode,
    ),
]

EXERCISE = Exercise(
    name="drop_entries",
    parts={"training": Part("in training", 4), "eval": Part("outside training", 2)},
    cases=cases,
    run=run,
    properties=[is_like_x, drops_as_it_should, draws_afresh],
    mistakes=MISTAKES,
    forbidden=["dropout", "dropout_", "native_dropout"],
)
