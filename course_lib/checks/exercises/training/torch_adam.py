"""Steps of PyTorch's Adam, as it is or with its settings or its state tampered with."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor
from torch.optim import Adam

from course_lib.checks.engine.exercise import Results

LONG_AGO = 1e7  # so many steps that PyTorch's correction does nothing

# Before each step, it gets Adam's settings, its state, and the gradients of the earlier steps.
Tamper = Callable[[dict[str, Any], dict[str, Tensor], Tensor], object]


def by_torch(arguments: Mapping[str, Any], tamper: Tamper = lambda *_: None) -> Results:
    start, gradients, rates, betas, eps, decay = arguments.values()
    parameter, results = start.clone(), {}
    adam = Adam([parameter], betas=betas, eps=eps, decoupled_weight_decay=True)
    zeros = {name: torch.zeros_like(start) for name in ("exp_avg", "exp_avg_sq")}
    adam.state[parameter] = state = zeros | {"step": torch.tensor(0.0)}
    for done, rate in enumerate(rates):
        adam.param_groups[0].update(lr=rate, weight_decay=decay)
        tamper(adam.param_groups[0], state, gradients[:done])
        parameter.grad = gradients[done].clone()
        adam.step()
        results[after(done + 1)] = parameter.clone()
    return results


def after(step: int) -> str:
    return f"parameter after step {step}"


def uncorrected(group: dict[str, Any], state: dict[str, Tensor], earlier: Tensor) -> None:
    state["step"].fill_(LONG_AGO)


def first_gradient_kept(group: dict[str, Any], state: dict[str, Tensor], earlier: Tensor) -> None:
    if len(earlier) == 1:
        state.update(exp_avg=earlier[0].clone(), exp_avg_sq=earlier[0].square())


def first_gradient_only(group: dict[str, Any], state: dict[str, Tensor], earlier: Tensor) -> None:
    first_gradient_kept(group, state, earlier)
    if len(earlier):
        uncorrected(group, state, earlier)


def with_betas(change: Callable[[float, float], tuple[float, float]]) -> Tamper:
    return lambda group, _, earlier: len(earlier) or group.update(betas=change(*group["betas"]))


def starting_from_ones(*names: str) -> Tamper:
    return lambda _, state, earlier: len(earlier) or [state[name].fill_(1) for name in names]
