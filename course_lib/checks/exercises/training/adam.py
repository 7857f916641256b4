"""Extend: Adam by hand, with bias correction and decoupled weight decay.

The answer must not be in the package, so PyTorch's optimiser gives the expected results. Known
mistakes are that optimiser with its settings or its state tampered with.
"""

from collections.abc import Callable, Mapping
from numbers import Number
from typing import Any

import torch
from torch import Generator, Tensor
from torch.optim import Adam

from course_lib.checks.engine.exercise import (
    Answer,
    Case,
    Exercise,
    Failure,
    Mistake,
    Part,
    Results,
    Sign,
)
from course_lib.checks.engine.forms import WrongForm, kind_of
from course_lib.checks.engine.inputs import floats, normal, sizes
from course_lib.checks.engine.values import close, count_numbers, leaves

LONG_AGO = 1e7  # so many steps that PyTorch's correction does nothing

# Before each step, it gets Adam's settings, its state, and the gradients of the earlier steps.
Tamper = Callable[[dict[str, Any], dict[str, Tensor], Tensor], object]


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
    raise WrongForm(
        f"Your code should return (parameter, state), but it returned {kind_of(returned)}."
    )


def state_does_not_grow(case: Case, results: Results) -> Failure | None:
    if len(set(results["state sizes"])) > 1:
        evidence = {"numbers in your state after each step": results["state sizes"]}
        return Failure("The state should be the same size after every step.", evidence)
    return None


def steps_like(tamper: Tamper, steps: int | None = None) -> Sign:
    """Whether the results are wrong as a tampered Adam's are, at every step or the first few."""

    def sign(case: Case, results: Results) -> bool:
        def agrees_with(theirs: Results) -> bool:
            return all(close(results[k], theirs[k], case.tolerance) for k in list(theirs)[:steps])

        return not agrees_with(case.expected or {}) and agrees_with(
            by_torch(case.arguments, tamper)
        )

    return sign


def first_move_is(*moves: Callable[[Tensor, float, float, float], Tensor]) -> Sign:
    """A move takes the gradient, both betas and eps, and gives the fall in units of the rate."""

    def sign(case: Case, results: Results) -> bool:
        start, gradients, rates, betas, eps, _ = case.arguments.values()
        ends = (start - rates[0] * move(gradients[0], betas[0], betas[1], eps) for move in moves)
        return case.part == "first" and any(close(results[after(1)], x, 1e-4) for x in ends)

    return sign


def uncorrected(group: dict[str, Any], state: dict[str, Tensor], earlier: Tensor) -> None:
    state["step"].fill_(LONG_AGO)


def first_gradient_kept(group: dict[str, Any], state: dict[str, Tensor], earlier: Tensor) -> None:
    if len(earlier) == 1:
        state.update(exp_avg=earlier[0].clone(), exp_avg_sq=earlier[0].square())


def first_gradient_only(group: dict[str, Any], state: dict[str, Tensor], earlier: Tensor) -> None:
    first_gradient_kept(group, state, earlier)
    if len(earlier):
        uncorrected(group, state, earlier)


def decays_last(case: Case, results: Results) -> bool:
    rates, decay = case.arguments["rate at each step"], case.arguments["decay"]
    undecayed = by_torch({**case.arguments, "decay": 0.0})[after(1)]
    shrunk = undecayed * (1 - rates[0] * decay)
    return case.part == "decay" and close(results[after(1)], shrunk, case.tolerance)


def with_betas(change: Callable[[float, float], tuple[float, float]]) -> Tamper:
    return lambda group, _, earlier: len(earlier) or group.update(betas=change(*group["betas"]))


def steps_like_any(*tampers: Tamper) -> Sign:
    return lambda case, results: any(steps_like(each)(case, results) for each in tampers)


def first_step_ends_at(*ends: Callable[[Tensor, Tensor, float], Tensor]) -> Sign:
    """An end takes the parameter, the move that it should make and the rate."""

    def sign(case: Case, results: Results) -> bool:
        start, rate = case.arguments["parameter"], case.arguments["rate at each step"][0]
        move = (case.expected or {})[after(1)] - start
        return case.part == "first" and any(
            close(results[after(1)], end(start, move, rate), 1e-3) for end in ends
        )

    return sign


def rescales_the_second_move(case: Case, results: Results) -> bool:
    """Wrong corrections scale the whole of a move alike, unless eps is large enough to matter."""
    right = case.expected or {}
    if case.part != "later" or close(results[after(2)], right[after(2)], case.tolerance):
        return False
    yours, wanted = ((each[after(2)] - each[after(1)]).flatten() for each in (results, right))
    return case.arguments["eps"] > 0.01 or close(yours / yours.norm(), wanted / wanted.norm(), 1e-3)


def misweighs_the_first_gradient(case: Case, results: Results) -> bool:
    """Whether the first averages are the gradient and its square times some mix of the betas."""
    first, second = case.arguments["betas"]
    shares = [1.0, first, second, 1 - first, 1 - second]
    weights = {1.0, (1 - first) ** 2, (1 - second) ** 2}
    weights |= {given / divisor for given in shares for divisor in shares}
    moves = [
        lambda g, _, __, eps, a=a, b=b: a * g / (b**0.5 * g.abs() + eps)
        for a in weights
        for b in weights
    ]
    is_right = close(results[after(1)], (case.expected or {})[after(1)], case.tolerance)
    return not is_right and first_move_is(*moves)(case, results)


def divides_without_eps(case: Case, results: Results) -> bool:
    """It may have been left out, or added to the move or to the parameter."""
    rate = case.arguments["rate at each step"][0]
    moves = [
        lambda g, _, __, eps, times=times: g / g.abs() + times * eps
        for times in (0, 1, -1, 1 / rate, -1 / rate)
    ]
    return first_move_is(*moves)(case, results)


def starting_from_ones(*names: str) -> Tamper:
    return lambda _, state, earlier: len(earlier) or [state[name].fill_(1) for name in names]


MISTAKES = [
    Mistake(
        "parameter-left-out",
        "Your result is the move alone. It should be the parameter after that move, and with no "
        "decay all of the old value stays in it.",
        "training-adam",
        sign=first_step_ends_at(lambda start, move, _: move, lambda start, move, _: -move),
    ),
    Mistake(
        "parameter-unchanged",
        "The parameter comes back as it was. Check that you return the new tensor.",
        "training-adam",
        sign=first_step_ends_at(lambda start, *_: start),
    ),
    Mistake(
        "rate-missing",
        "Your move is not multiplied by `rate` exactly once.",
        "training-adam",
        sign=first_step_ends_at(
            lambda start, move, rate: start + move / rate,
            lambda start, move, rate: start + move * rate,
        ),
    ),
    Mistake(
        "no-correction",
        "Your averages start from 0 and are used as they are, so for many steps their weights add "
        "up to less than 1. After one step, the average of the gradients should be that gradient.",
        "training-adam",
        sign=steps_like(uncorrected),
    ),
    Mistake(
        "count-from-0",
        "At the first step you divide by zero, as a correction does if the count of gradients is "
        "still 0. The gradient in hand is one of those so far.",
        "training-adam",
        error="ZeroDivisionError",
        sign=lambda case, results: not results[after(1)].isfinite().any(),
    ),
    Mistake(
        "count-from-2",
        "Your first step gets the correction that suits the second. The count is 1 when there has "
        "been one gradient.",
        "training-adam",
        sign=steps_like(lambda _, state, earlier: state["step"].fill_(len(earlier) + 1)),
    ),
    Mistake(
        "one-average-corrected",
        "Only one of your two averages has weights that add up to 1. Both start from 0, and each "
        "needs a correction of its own.",
        "training-adam",
        sign=first_move_is(
            lambda g, first, second, eps: (1 - first) * g / (g.abs() + eps),
            lambda g, first, second, eps: g / ((1 - second) ** 0.5 * g.abs() + eps),
        ),
    ),
    Mistake(
        "eps-inside-root",
        "Your eps is inside the root, as it is in LayerNorm. Adam adds it afterwards. Inside, an "
        "eps of 1e-9 would swamp every gradient below about 0.00003.",
        "training-adam",
        sign=first_move_is(lambda g, first, second, eps: g / (g**2 + eps).sqrt()),
    ),
    Mistake(
        "eps-before-correction",
        "You add eps before the correction is made. Some toolkits do, so this is a different "
        "convention. Ours adds it to the root of the corrected average.",
        "training-adam",
        sign=first_move_is(lambda g, first, second, eps: g / (g.abs() + eps / (1 - second) ** 0.5)),
    ),
    Mistake(
        "no-root",
        "You divide by the average square and not by its root, so the gradient's size does not "
        "cancel: the smaller the gradient, the larger your step.",
        "training-adam",
        sign=first_move_is(lambda g, first, second, eps: g / (g**2 + eps)),
    ),
    Mistake(
        "not-squared",
        "Your second average is of the gradients themselves, and its root is NaN where they are "
        "negative. It is an average of their squares.",
        "training-adam",
        sign=first_move_is(lambda g, first, second, eps: g / (g.sqrt() + eps)),
    ),
    Mistake(
        "eps-misplaced",
        "Your divisor has no `eps` added to it, so a gradient of 0 gives 0 over 0.",
        "training-adam",
        sign=divides_without_eps,
    ),
    Mistake(
        "started-from-ones",
        "An average starts from 1, which counts as a gradient that never came. Before the first "
        "gradient there is nothing in the sum.",
        "training-adam",
        sign=steps_like_any(
            starting_from_ones("exp_avg"),
            starting_from_ones("exp_avg_sq"),
            starting_from_ones("exp_avg", "exp_avg_sq"),
        ),
    ),
    Mistake(
        "uphill",
        "You move the parameter along its gradient, which raises the loss.",
        "training-adam",
        sign=steps_like(lambda group, *_: group.update(maximize=True)),
    ),
    Mistake(
        "correction-does-not-match",
        "At the first step, your correction does not undo the weight that you gave the gradient. "
        "Check which beta goes where, in each average and in its correction: after one step, the "
        "two should come out as the gradient and its square.",
        "training-adam",
        sign=misweighs_the_first_gradient,
    ),
    Mistake(
        "state-forgotten",
        "Every step is taken as if it were the first. The averages have to be carried from one "
        "call to the next, and the state is the only place for them.",
        "training-adam",
        sign=steps_like(lambda group, state, _: [each.zero_() for each in state.values()]),
    ),
    Mistake(
        "count-stuck",
        "Every step gets the correction that suits the first. The weights add up to more with each "
        "gradient, so the correction has to fade.",
        "training-adam",
        sign=steps_like(lambda group, state, _: state["step"].zero_()),
    ),
    Mistake(
        "started-from-first-gradient",
        "You start the averages from the first gradient and leave them uncorrected. The weights do "
        "add up to 1, but the oldest gradient gets far more than its share.",
        "training-adam",
        sign=steps_like(first_gradient_only),
    ),
    Mistake(
        "corrected-twice",
        "You keep the corrected averages in the state, and then correct them again at the next "
        "step as if they had never been.",
        "training-adam",
        sign=steps_like(first_gradient_kept, steps=2),
    ),
    Mistake(
        "wrong-betas",
        "An average does not fade by its own beta. The first of the `betas` that you are given "
        "belongs to the gradients, and the second to their squares.",
        "training-adam",
        sign=steps_like_any(
            with_betas(lambda first, second: (second, first)),
            with_betas(lambda first, second: (first, first)),
            with_betas(lambda first, second: (second, second)),
            with_betas(lambda first, second: (1 - first, 1 - second)),
            with_betas(lambda *_: (0.9, 0.98)),
            with_betas(lambda *_: (0.9, 0.999)),
        ),
    ),
    Mistake(
        "newest-gradient-only",
        "One of your two averages is just the newest gradient, or its square. Check that both are "
        "carried in the state, and that the update uses both.",
        "training-adam",
        sign=steps_like_any(
            with_betas(lambda first, second: (0.0, second)),
            with_betas(lambda first, second: (first, 0.0)),
            lambda _, state, __: state["exp_avg"].zero_(),
            lambda _, state, __: state["exp_avg_sq"].zero_(),
        ),
    ),
    Mistake(
        "later-corrections",
        "Your first step is right, and the second has the right direction but the wrong size, so "
        "the correction changes wrongly with the count. With a steady gradient, the corrected "
        "averages should be that gradient and its square at every step.",
        "training-adam",
        sign=rescales_the_second_move,
    ),
    Mistake(
        "decay-ignored",
        "Adam's own step is right, but `decay` has no effect.",
        "training-curves",
        sign=steps_like(lambda group, *_: group.update(weight_decay=0)),
    ),
    Mistake(
        "decay-in-gradient",
        "You add the decay to the gradient, as `torch.optim.Adam` does, so this is a different "
        "convention. There it is divided by the gradient's size, and parameters with large "
        "gradients hardly decay. Decoupled decay stays out of both averages.",
        "training-adam",
        sign=steps_like(lambda group, *_: group.update(decoupled_weight_decay=False)),
    ),
    Mistake(
        "decay-without-rate",
        "Your decay does not depend on the rate, so it would go on at full strength while the "
        "schedule brings learning to a halt.",
        "training-curves",
        sign=steps_like(lambda g, *_: g.update(weight_decay=g["weight_decay"] / g["lr"])),
    ),
    Mistake(
        "decay-grows",
        "Your decay makes the parameter larger. It should pull it towards 0.",
        "training-curves",
        sign=steps_like(lambda g, *_: g.update(weight_decay=-g["weight_decay"])),
    ),
    Mistake(
        "decay-after-step",
        "You shrink the parameter after Adam has moved it, which shrinks the move too. The decay "
        "is a share of the value that the parameter came in with.",
        "training-curves",
        sign=decays_last,
    ),
    Mistake(
        "state-grows",
        "Your state gets larger with every step, so a long run would fill the memory. Each average "
        "can be brought up to date from its last value and the new gradient.",
        "training-adam",
        sign=lambda case, results: bool(state_does_not_grow(case, results)),
    ),
]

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
