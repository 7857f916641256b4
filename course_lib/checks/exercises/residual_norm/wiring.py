"""Ways to join a sublayer, a norm and dropout, and how to tell which one gave an output.

An answer may draw its dropout in any way. So in training mode the judge tries every pattern of
dropped entries that a narrow token could have, and looks for the one that gives its output.
"""

from collections.abc import Callable
from functools import partial
from itertools import product

import torch
from torch import Tensor

from course_lib.checks.engine.draws import ENOUGH, drops_some, shares_draws, uneven_draws
from course_lib.checks.engine.exercise import Answer, Case, Failure, Results
from course_lib.checks.exercises.residual_norm.dropout import is_like_x
from course_lib.model import Residual, layer_norm

Step = Callable[[Tensor], Tensor]
Wiring = Callable[[Tensor, Step, Step, Step], Tensor]  # of x, the sublayer, the norm and dropout


def pre(x: Tensor, f: Step, norm: Step, drop: Step) -> Tensor:
    return x + drop(f(norm(x)))


def post(x: Tensor, f: Step, norm: Step, drop: Step) -> Tensor:
    return norm(x + drop(f(x)))


def wired(if_pre_norm: Wiring, otherwise: Wiring | None = None) -> Answer:
    class Model(Residual):
        def forward(self, x: Tensor, sublayer: Step) -> Tensor:
            wiring = if_pre_norm if self.pre_norm else otherwise or if_pre_norm
            return wiring(x, sublayer, self.norm, self.dropout)

    return Model


def dropped_entries(
    case: Case,
    results: Results,
    wirings: tuple[Wiring, Wiring] = (pre, post),
    rate: float | None = None,
) -> Tensor | None:
    """Which entries the wiring must have dropped to give this output, if any pattern would."""
    d_model, given_rate, pre_norm, eps, parameters, _, x, sublayer = case.arguments.values()
    patterns = torch.tensor(list(product([False, True], repeat=d_model)))
    factors = ~patterns / (1 - (given_rate if rate is None else rate))
    norm = partial(layer_norm, gain=parameters["norm.gain"], bias=parameters["norm.bias"], eps=eps)
    possible = wirings[not pre_norm](x.unsqueeze(-2), sublayer, norm, lambda y: y * factors)
    gaps, best = (possible - results["output"].unsqueeze(-2)).abs().amax(dim=-1).min(dim=-1)
    return patterns[best] if (gaps <= case.tolerance).all() else None


def should_drop(case: Case) -> bool:
    return case.arguments.get("training", False) and case.arguments["dropout"] > 0


def drops_the_branch(case: Case, results: Results) -> Failure | None:
    if not should_drop(case):
        return None
    if misshapen := is_like_x(case, results):
        return misshapen
    rate, dropped = case.arguments["dropout"], dropped_entries(case, results)
    statement = (
        "Your output is not one that dropout could give, if it set some entries of the "
        f"sublayer's output to 0 and multiplied the rest by {1 / (1 - rate):.4g}."
        if dropped is None
        else uneven_draws(dropped, rate)
    )
    return Failure(statement, {"your output": results["output"]}) if statement else None


def drops_as(*wirings: tuple[Wiring, Wiring]) -> Callable[..., bool]:
    """A sign: in training mode, one of these pairs of wirings could give the output."""
    return lambda case, results: (
        should_drop(case)
        and any(dropped_entries(case, results, pair) is not None for pair in wirings)
    )


def drops_in_eval_mode(case: Case, results: Results) -> bool:
    if case.part != "dropout" or case.arguments["training"]:
        return False
    dropped = dropped_entries(case, results)
    return dropped is not None and drops_some(dropped)


def never_drops(case: Case, results: Results) -> bool:
    if not should_drop(case):
        return False
    dropped = dropped_entries(case, results, rate=0)
    return dropped is not None and not dropped.any()


def drops_in_the_other_mode(case: Case, results: Results) -> bool:
    return drops_in_eval_mode(case, results) or never_drops(case, results)


def drops_at_another_rate(case: Case, results: Results) -> bool:
    """The rates to try are PyTorch's default, the paper's, the share kept, and dropout twice."""
    given = case.arguments["dropout"]
    return should_drop(case) and any(
        dropped_entries(case, results, rate=rate) is not None
        for rate in {0.5, 0.1, 1 - given, 1 - (1 - given) ** 2} - {given}
    )


def is_not_rescaled(case: Case, results: Results) -> bool:
    return should_drop(case) and dropped_entries(case, results, rate=0) is not None


def draws_together(case: Case, results: Results) -> bool:
    dropped = dropped_entries(case, results) if should_drop(case) else None
    return dropped is not None and dropped.numel() >= ENOUGH and shares_draws(dropped)
