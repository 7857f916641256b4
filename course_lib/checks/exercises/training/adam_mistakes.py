"""The known mistakes in Adam, most of them recognised by tampering with PyTorch's."""

from collections.abc import Callable
from itertools import product

from torch import Tensor

from course_lib.checks.engine.exercise import Case, Results, Sign
from course_lib.checks.engine.mistakes import Mistakes, is_right
from course_lib.checks.engine.values import close, same_direction
from course_lib.checks.exercises.training import torch_adam
from course_lib.checks.exercises.training.torch_adam import Tamper, after, by_torch, with_betas


def steps_like(*tampers: Tamper, steps: int | None = None) -> Sign:
    """Whether the results are wrong as a tampered Adam's are, at every step or the first few."""

    def sign(case: Case, results: Results) -> bool:
        def agrees_with(theirs: Results) -> bool:
            return all(close(results[k], theirs[k], case.tolerance) for k in list(theirs)[:steps])

        tampered = (by_torch(case.arguments, tamper) for tamper in tampers)
        return not agrees_with(case.right) and any(map(agrees_with, tampered))

    return sign


def first_move_is(*moves: Callable[[Tensor, float, float, float], Tensor]) -> Sign:
    """A move takes the gradient, both betas and eps, and gives the fall in units of the rate."""

    def sign(case: Case, results: Results) -> bool:
        start, gradients, rates, betas, eps, _ = case.arguments.values()
        ends = (start - rates[0] * move(gradients[0], betas[0], betas[1], eps) for move in moves)
        return case.part == "first" and any(close(results[after(1)], x, 1e-4) for x in ends)

    return sign


def first_step_ends_at(*ends: Callable[[Tensor, Tensor, float], Tensor]) -> Sign:
    """An end takes the parameter, the move that it should make and the rate."""

    def sign(case: Case, results: Results) -> bool:
        start, rate = case.arguments["parameter"], case.arguments["rate at each step"][0]
        move = case.right[after(1)] - start
        return any(close(results[after(1)], end(start, move, rate), 1e-3) for end in ends)

    return sign


MISTAKES = Mistakes("training-adam")
wrong_end = MISTAKES.shown_by(first_step_ends_at, part="first")
wrong_first_move = MISTAKES.shown_by(first_move_is)
wrong_steps = MISTAKES.shown_by(steps_like)

wrong_end(
    "parameter-left-out",
    "Your result is the move alone. It should be the parameter after that move, and with no decay "
    "all of the old value stays in it.",
    lambda start, move, _: move,
    lambda start, move, _: -move,
)
wrong_end(
    "parameter-unchanged",
    "The parameter comes back as it was. Check that you return the new tensor.",
    lambda start, *_: start,
)
wrong_end(
    "rate-missing",
    "Your move is not multiplied by `rate` exactly once.",
    lambda start, move, rate: start + move / rate,
    lambda start, move, rate: start + move * rate,
)
wrong_steps(
    "no-correction",
    "Your averages start from 0 and are used as they are, so for many steps their weights add up "
    "to less than 1. After one step, the average of the gradients should be that gradient.",
    torch_adam.uncorrected,
)
MISTAKES.add(
    "count-from-0",
    "At the first step you divide by zero, as a correction does if the count of gradients is still "
    "0. The gradient in hand is one of those so far.",
    error="ZeroDivisionError",
    sign=lambda case, results: not results[after(1)].isfinite().any(),
)
wrong_steps(
    "count-from-2",
    "Your first step gets the correction that suits the second. The count is 1 when there has been "
    "one gradient.",
    lambda _, state, earlier: state["step"].fill_(len(earlier) + 1),
)
wrong_first_move(
    "one-average-corrected",
    "Only one of your two averages has weights that add up to 1. Both start from 0, and each needs "
    "a correction of its own.",
    lambda g, first, second, eps: (1 - first) * g / (g.abs() + eps),
    lambda g, first, second, eps: g / ((1 - second) ** 0.5 * g.abs() + eps),
)
wrong_first_move(
    "eps-inside-root",
    "Your eps is inside the root, as it is in LayerNorm. Adam adds it afterwards. Inside, an eps "
    "of 1e-9 would swamp every gradient below about 0.00003.",
    lambda g, first, second, eps: g / (g**2 + eps).sqrt(),
)
wrong_first_move(
    "eps-before-correction",
    "You add eps before the correction is made. Some toolkits do, so this is a different "
    "convention. Ours adds it to the root of the corrected average.",
    lambda g, first, second, eps: g / (g.abs() + eps / (1 - second) ** 0.5),
)
wrong_first_move(
    "no-root",
    "You divide by the average square and not by its root, so the gradient's size does not cancel: "
    "the smaller the gradient, the larger your step.",
    lambda g, first, second, eps: g / (g**2 + eps),
)
wrong_first_move(
    "not-squared",
    "Your second average is of the gradients themselves, and its root is NaN where they are "
    "negative. It is an average of their squares.",
    lambda g, first, second, eps: g / (g.sqrt() + eps),
)


@MISTAKES.sign("eps-misplaced")
def divides_without_eps(case: Case, results: Results) -> bool:
    """Your divisor has no `eps` added to it, so a gradient of 0 gives 0 over 0."""
    # It may have been left out, or added to the move or to the parameter.
    rate = case.arguments["rate at each step"][0]
    factors = (0, 1, -1, 1 / rate, -1 / rate)
    moves = [lambda g, _, __, eps, times=times: g / g.abs() + times * eps for times in factors]
    return first_move_is(*moves)(case, results)


wrong_steps(
    "started-from-ones",
    "An average starts from 1, which counts as a gradient that never came. Before the first "
    "gradient there is nothing in the sum.",
    torch_adam.starting_from_ones("exp_avg"),
    torch_adam.starting_from_ones("exp_avg_sq"),
    torch_adam.starting_from_ones("exp_avg", "exp_avg_sq"),
)
wrong_steps(
    "uphill",
    "You move the parameter along its gradient, which raises the loss.",
    lambda group, *_: group.update(maximize=True),
)


@MISTAKES.sign("correction-does-not-match")
def misweighs_the_first_gradient(case: Case, results: Results) -> bool:
    """At the first step, your correction does not undo the weight that you gave the gradient. Check
    which beta goes where, in each average and in its correction: after one step, the two should
    come out as the gradient and its square."""
    # Whether the first averages are the gradient and its square times some mix of the betas.
    first, second = case.arguments["betas"]
    shares = [1.0, first, second, 1 - first, 1 - second]
    weights = {1.0, (1 - first) ** 2, (1 - second) ** 2}
    weights |= {given / divisor for given in shares for divisor in shares}
    moves = [
        lambda g, _, __, eps, a=a, b=b: a * g / (b**0.5 * g.abs() + eps)
        for a, b in product(weights, repeat=2)
    ]
    return not is_right(case, results, after(1)) and first_move_is(*moves)(case, results)


wrong_steps(
    "state-forgotten",
    "Every step is taken as if it were the first. The averages have to be carried from one call to "
    "the next, and the state is the only place for them.",
    lambda group, state, _: [each.zero_() for each in state.values()],
)
wrong_steps(
    "count-stuck",
    "Every step gets the correction that suits the first. The weights add up to more with each "
    "gradient, so the correction has to fade.",
    lambda group, state, _: state["step"].zero_(),
)
wrong_steps(
    "started-from-first-gradient",
    "You start the averages from the first gradient and leave them uncorrected. The weights do add "
    "up to 1, but the oldest gradient gets far more than its share.",
    torch_adam.first_gradient_only,
)
MISTAKES.add(
    "corrected-twice",
    "You keep the corrected averages in the state, and then correct them again at the next step as "
    "if they had never been.",
    sign=steps_like(torch_adam.first_gradient_kept, steps=2),
)
wrong_steps(
    "wrong-betas",
    "An average does not fade by its own beta. The first of the `betas` that you are given belongs "
    "to the gradients, and the second to their squares.",
    with_betas(lambda first, second: (second, first)),
    with_betas(lambda first, second: (first, first)),
    with_betas(lambda first, second: (second, second)),
    with_betas(lambda first, second: (1 - first, 1 - second)),
    with_betas(lambda *_: (0.9, 0.98)),
    with_betas(lambda *_: (0.9, 0.999)),
)
wrong_steps(
    "newest-gradient-only",
    "One of your two averages is just the newest gradient, or its square. Check that both are "
    "carried in the state, and that the update uses both.",
    with_betas(lambda first, second: (0.0, second)),
    with_betas(lambda first, second: (first, 0.0)),
    lambda _, state, __: state["exp_avg"].zero_(),
    lambda _, state, __: state["exp_avg_sq"].zero_(),
)


@MISTAKES.sign("later-corrections", part="later")
def rescales_the_second_move(case: Case, results: Results) -> bool:
    """Your first step is right, and the second has the right direction but the wrong size, so the
    correction changes wrongly with the count. With a steady gradient, the corrected averages should
    be that gradient and its square at every step."""
    # Wrong corrections scale the whole of a move alike, unless eps is large enough to matter.
    yours, right = ((each[after(2)] - each[after(1)]).flatten() for each in (results, case.right))
    is_rescaled = case.arguments["eps"] > 0.01 or same_direction(yours, right, 1e-3)
    return is_rescaled and not is_right(case, results, after(2))


wrong_steps(
    "decay-ignored",
    "Adam's own step is right, but `decay` has no effect.",
    lambda group, *_: group.update(weight_decay=0),
    section="training-curves",
)
wrong_steps(
    "decay-in-gradient",
    "You add the decay to the gradient, as `torch.optim.Adam` does, so this is a different "
    "convention. There it is divided by the gradient's size, and parameters with large gradients "
    "hardly decay. Decoupled decay stays out of both averages.",
    lambda group, *_: group.update(decoupled_weight_decay=False),
)
wrong_steps(
    "decay-without-rate",
    "Your decay does not depend on the rate, so it would go on at full strength while the schedule "
    "brings learning to a halt.",
    lambda g, *_: g.update(weight_decay=g["weight_decay"] / g["lr"]),
    section="training-curves",
)
wrong_steps(
    "decay-grows",
    "Your decay makes the parameter larger. It should pull it towards 0.",
    lambda g, *_: g.update(weight_decay=-g["weight_decay"]),
    section="training-curves",
)


@MISTAKES.sign("decay-after-step", section="training-curves", part="decay")
def decays_last(case: Case, results: Results) -> bool:
    """You shrink the parameter after Adam has moved it, which shrinks the move too. The decay is a
    share of the value that the parameter came in with."""
    rates, decay = case.arguments["rate at each step"], case.arguments["decay"]
    undecayed = by_torch({**case.arguments, "decay": 0.0})[after(1)]
    shrunk = undecayed * (1 - rates[0] * decay)
    return close(results[after(1)], shrunk, case.tolerance)


MISTAKES.add(
    "state-grows",
    "Your state gets larger with every step, so a long run would fill the memory. Each average can "
    "be brought up to date from its last value and the new gradient.",
    sign=lambda case, results: len(set(results["state sizes"])) > 1,
)
