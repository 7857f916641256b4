"""Rebuild: dropout. Any way of drawing will do, so the judge looks at what was dropped."""

import math
from collections.abc import Callable, Mapping
from statistics import NormalDist
from typing import Any

import torch
from torch import Generator, Tensor

from course_lib.checks.engine.draws import (
    ENOUGH,
    could_come_up,
    drops_some,
    shares_draws,
    uneven_draws,
)
from course_lib.checks.engine.exercise import Answer, Case, Exercise, Failure, Part, Sign, Tensors
from course_lib.checks.engine.forms import name_tensors
from course_lib.checks.engine.inputs import floats, normal
from course_lib.checks.engine.mistakes import Mistakes
from course_lib.checks.engine.probe import gradients
from course_lib.checks.engine.values import close

Formula = Callable[[float], float]  # of the rate
CALLS = 16  # further ones, to see how the draws vary from call to call


def cases(generator: Generator) -> list[Case]:
    def case(description: str, x: Tensor, rate: float, training: bool) -> Case:
        arguments = {"x": x, "rate": rate, "training": training}
        part = "training" if training else "eval"
        return Case(part, description, arguments, gradients=True)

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
    before = x.clone()
    results = name_tensors(["output"], answer(x, *settings))
    return results | {"dropped in each call": counts, "changes x": (x != before).any()}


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
    return survivors_are_times(inverse_of_share_kept(case.arguments["rate"]), case, results)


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


def passes_gradients_back(case: Case, results: Tensors) -> Failure | None:
    """An entry's gradient is multiplied by just what the entry was."""
    yours = results.get("gradient of x")
    if yours is None or results["changes x"]:  # which is reported in its own words
        return None
    x = case.arguments["x"]
    with torch.inference_mode(False), torch.enable_grad():
        copy = x.clone().requires_grad_()
        factors = (results["output"] / x).nan_to_num()
        [right] = gradients({"output": copy * factors}, {"x": copy}).values()
    if close(yours * (x != 0), right, case.tolerance):
        return None
    statement = "An entry's gradient should be dropped or scaled just as the entry was."
    return Failure(statement, {"expected gradient of x": right, "yours": yours})


def drops_about(chance: float, case: Case, results: Tensors) -> bool:
    """True also if there are too few entries to tell."""
    entries, dropped = case.arguments["x"].numel(), int(results["dropped in each call"].sum())
    return entries < ENOUGH or could_come_up(dropped, CALLS * entries, chance)


def behaves_like(*habits: tuple[Formula, Formula]) -> Sign:
    """A sign. Each habit gives the chance of being dropped, and the factor for the survivors."""

    def sign(case: Case, results: Tensors) -> bool:
        _, rate, training = case.arguments.values()
        dropped = results["output"] == 0
        divided_by_zero = bool((dropped | ~results["output"].isfinite()).all())

        def fits(chance: float, factor: float) -> bool:
            if math.isinf(factor):
                return divided_by_zero
            return survivors_are_times(factor, case, results) and drops_about(chance, case, results)

        return training and any(fits(chance(rate), factor(rate)) for chance, factor in habits)

    return sign


def one_minus(rate: float) -> float:
    return 1 - rate


def one_over(rate: float) -> float:
    return 1 / rate if rate else math.inf


def below_on_bell_curve(rate: float) -> float:
    return NormalDist().cdf(rate)


def inverse_of_share_kept(rate: float) -> float:
    return 1 / (1 - rate)


def common_factor(case: Case, results: Tensors) -> float | None:
    """What all the survivors were multiplied by, if there is one such number."""
    ratios = (results["output"] / case.arguments["x"])[results["output"] != 0]
    factor = float(ratios.median())
    return factor if survivors_are_times(factor, case, results) else None


MISTAKES = Mistakes("residual-dropout")
MISTAKES.add(
    "not-rescaled",
    "The survivors keep their size, so on average the output is smaller in training than in use. "
    "The original dropout made up for that in use. We do so in training, as PyTorch does.",
    sign=behaves_like((lambda rate: rate, lambda rate: 1)),
)


@MISTAKES.sign("wrong-rescaling")
def has_another_factor(case: Case, results: Tensors) -> bool:
    """You scale the survivors by the wrong factor. An entry's expected value is its chance of
    surviving times its value if it does, and that should equal the input."""
    _, rate, training = case.arguments.values()
    if not training or keeps_the_expected_value(case, results):
        return False
    has_one_factor = common_factor(case, results) is not None or math.isinf(one_over(rate))
    return has_one_factor and drops_about(rate, case, results)


MISTAKES.add(
    "rate-is-share-kept",
    "You keep entries with the probability `rate`. It is the probability of being dropped.",
    sign=behaves_like(
        (one_minus, one_over), (one_minus, inverse_of_share_kept), (one_minus, lambda rate: 1)
    ),
)


@MISTAKES.sign("shared-draws", part="training")
def draws_once(case: Case, results: Tensors) -> bool:
    """One draw decides for a whole row, column, sentence or batch. Each entry needs its own."""
    counts, entries = results["dropped in each call"], case.arguments["x"].numel()
    all_or_nothing = bool((counts % entries == 0).all() and counts.any())
    return all_or_nothing or shares_draws(results["output"] == 0)


@MISTAKES.sign("dropout-in-eval")
def drops_in_eval_mode(case: Case, results: Tensors) -> bool:
    """You drop entries outside training too, so a finished model would give a different answer each
    time that it was asked."""
    in_eval = not case.arguments["training"]
    return (
        in_eval and keeps_the_expected_value(case, results) and drops_some(results["output"] == 0)
    )


@MISTAKES.sign("scaled-in-eval", part="eval")
def scales_in_eval_mode(case: Case, results: Tensors) -> bool:
    """You scale the entries outside training. Nothing is dropped there, and the survivors were
    scaled in training, so there is nothing to make up for."""
    factor = common_factor(case, results)
    return bool(results["output"].all()) and factor not in (None, 1)


MISTAKES.add(
    "bell-curve-draws",
    "You compare the rate with draws from the bell curve, which is what `randn` gives. Only a draw "
    "that is spread evenly from 0 to 1 falls below `rate` with probability `rate`.",
    sign=behaves_like(
        (below_on_bell_curve, inverse_of_share_kept),
        (lambda rate: 1 - below_on_bell_curve(1 - rate), inverse_of_share_kept),
        (lambda rate: 1 - below_on_bell_curve(rate), inverse_of_share_kept),
    ),
)


@MISTAKES.sign("rate-subtracted")
def subtracts_the_rate(case: Case, results: Tensors) -> bool:
    """You subtract the rate from every entry. A divisor with two terms needs brackets."""
    x, rate, _ = case.arguments.values()
    restored = (results["output"] + rate).round(decimals=5)
    return rate > 0 and close(restored, x * (restored != 0), case.tolerance)


@MISTAKES.sign("nothing-dropped", part="training")
def drops_nothing(case: Case, results: Tensors) -> bool:
    """No entry is ever set to 0 in training. Check which way round you test `training`, that your
    draws become a mask of True and False, and that you return the masked result."""
    return not results["dropped in each call"].any()


@MISTAKES.sign("fixed-number-dropped", part="training")
def drops_a_fixed_number(case: Case, results: Tensors) -> bool:
    """You drop the same number of entries in every call. Either you choose a fixed share of them,
    or the choice is not random afresh, as when you set a seed or compare `x` itself."""
    counts = results["dropped in each call"]
    return bool(counts.min() == counts.max() > 0)


@MISTAKES.sign("another-share-dropped", part="training")
def drops_another_share(case: Case, results: Tensors) -> bool:
    """An entry's chance of being dropped is not `rate`. Look at the range of your draws, and at
    what you compare them with."""
    return not drops_about(case.arguments["rate"], case, results)


MISTAKES.add(
    "entries-removed",
    "You take the dropped entries out of the tensor, as indexing with a mask does. They stay in "
    "their places, as zeros.",
    misshapen=lambda case, results: results["output"].dim() < case.arguments["x"].dim(),
)


@MISTAKES.sign("hidden-from-autograd")
def hides_from_autograd(case: Case, results: Tensors) -> bool:
    """Your values are right, but you change them where autograd cannot see it, as `data` and
    `no_grad` do. A dropped entry had no effect, and should get no gradient."""
    return not drops_as_it_should(case, results) and bool(passes_gradients_back(case, results))


EXERCISE = Exercise(
    name="drop_entries",
    parts={"training": Part("in training", 4), "eval": Part("outside training", 2)},
    cases=cases,
    run=run,
    properties=[is_like_x, drops_as_it_should, draws_afresh, passes_gradients_back],
    mistakes=MISTAKES,
    forbidden=["dropout", "dropout_", "native_dropout"],
)
