"""Extend: Adam by hand, with bias correction and decoupled weight decay.

The answer must not be in the package, so PyTorch's optimiser gives the expected results.
"""

from collections.abc import Mapping
from numbers import Number
from typing import Any

import torch
from torch import Generator, Tensor

from course_lib.checks.engine.exercise import Answer, Case, Exercise, Failure, Part, Results
from course_lib.checks.engine.forms import WrongForm, kind_of, wrong_return
from course_lib.checks.engine.inputs import floats, normal, sizes
from course_lib.checks.engine.values import count_numbers, leaves
from course_lib.checks.exercises.training.adam_mistakes import MISTAKES
from course_lib.checks.exercises.training.torch_adam import after, by_torch


def cases(generator: Generator) -> list[Case]:
    rows, columns, steps = sizes(generator, 3)

    def by_hand(part: str, description: str, gradients: list[list[float]], **settings: Any) -> Case:
        rates = [0.1] * len(gradients)
        return descent(part, description, floats([1, 2]), floats(gradients), rates, **settings)

    def drawn(part: str, description: str, steps: int, **settings: Any) -> Case:
        parameter, gradients = normal(generator, steps + 1, rows, columns).split([1, steps])
        rates = (0.05 + 0.2 * torch.rand(steps, generator=generator)).tolist()
        return descent(part, description, parameter[0], gradients, rates, **settings)

    double = floats([[1, 2], [3, -4]]).double()
    return [
        by_hand("first", "one step", [[3, -4]]),
        by_hand("first", "a tiny gradient and one of 0", [[1e-6, 0]]),
        by_hand("first", "a large eps", [[3, -4]], eps=2.0),
        descent("first", "one step in double precision", double[0], double[1:], [0.1]),
        drawn("first", "a matrix", 1, betas=(0.6, 0.8), eps=0.3),
        by_hand("later", "a steady gradient and one that flips", [[1, 1], [1, -1]]),
        by_hand("later", "a gradient that stops", [[2, 2], [2, 0], [2, 0]], betas=(0.5, 0.75)),
        drawn("later", "a rate that changes", steps + 1, betas=(0.6, 0.8), eps=0.3),
        drawn("later", "a longer run", 25),
        by_hand("decay", "weight decay and no gradient", [[0, 0]], decay=0.5),
        by_hand("decay", "weight decay and a gradient", [[3, -4]], decay=0.5),
        drawn("decay", "weight decay at a rate that changes", steps + 1, eps=0.3, decay=0.7),
    ]


def descent(
    part: str,
    description: str,
    parameter: Tensor,
    gradients: Tensor,
    rates: list[float],
    betas: tuple[float, float] = (0.9, 0.98),
    eps: float = 1e-9,
    decay: float = 0.0,
) -> Case:
    """A case with one step for each row of `gradients`."""
    arguments = {"parameter": parameter, "gradient at each step": gradients}
    settings = {"rate at each step": rates, "betas": betas, "eps": eps, "decay": decay}
    return Case(part, description, arguments | settings, by_torch(arguments | settings))


def run(answer: Answer, arguments: Mapping[str, Any]) -> Results:
    parameter, gradients, rates, *settings = arguments.values()
    results, state_sizes = {}, []
    other, state, other_state = parameter.clone(), None, None
    for step, (gradient, rate) in enumerate(zip(gradients, rates, strict=True), start=1):
        parameter, state = _updated(answer(parameter, gradient, state, rate, *settings))
        results[after(step)] = parameter.clone()
        state_sizes.append(count_numbers(state))
        # A second parameter in between spoils anything that is remembered outside the state.
        other, other_state = _updated(answer(other, 1 - gradient, other_state, rate, *settings))
    return results | {"state sizes": state_sizes}


def _updated(returned: object) -> tuple[Tensor, object]:
    match returned:
        case (Tensor() as parameter, state):
            for _, leaf in leaves(state):  # any other object could hide a growing history
                if not isinstance(leaf, Tensor | Number | None):
                    raise WrongForm(
                        "The state should be a tuple or a dictionary of tensors and numbers, but "
                        f"it is or holds {kind_of(leaf)}."
                    )
            return parameter, state
    raise wrong_return("(parameter, state)", returned)


def state_does_not_grow(case: Case, results: Results) -> Failure | None:
    if len(set(results["state sizes"])) > 1:
        evidence = {"numbers in your state after each step": results["state sizes"]}
        return Failure("The state should be the same size after every step.", evidence)
    return None


EXERCISE = Exercise(
    name="adamw_step",
    parts={
        "first": Part("the first step", 4),
        "later": Part("later steps", 7),
        "decay": Part("weight decay", 4),
    },
    cases=cases,
    run=run,
    properties=[state_does_not_grow],
    mistakes=MISTAKES,
    forbidden=["Adam.step", "adam", "adamw", "_fused_adam_", "_fused_adamw_"],
)
