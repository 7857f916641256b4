"""Judge the dropout at the bottom of each stack, whichever random numbers it draws."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from course_lib.checks.engine.draws import shares_draws, unnoticed_draws
from course_lib.checks.engine.exercise import Case, Failure, Results
from course_lib.checks.engine.forms import WrongForm
from course_lib.checks.engine.mistakes import Mistakes
from course_lib.checks.engine.values import close
from course_lib.checks.exercises.full_stack.stack_inputs import STACKS, WATCHERS
from course_lib.checks.exercises.full_stack.tiny import TINY
from course_lib.model import sinusoidal_positions


def cases_with_dropout(arguments: dict[str, Any]) -> list[Case]:
    """For the parts on dropout and on gradients. `modes` marks a case that is about dropout."""
    noisy = arguments | {"config": replace(TINY, dropout=0.3)}
    return [
        Case("dropout", "a model with dropout", noisy | {"modes": ["eval", "training"]}, {}),
        Case("gradients", "a backward pass in eval mode", noisy, gradients=True),
    ]


@torch.no_grad()
def observe_dropout(model: nn.Module, call: Callable[[], Tensor], stacks: Sequence[str]) -> Results:
    """Run twice in eval mode and once in training mode, and record what reaches each stack.

    In the last run the stacks stay in eval mode and get the first run's inputs back, so that the
    output can change only if there is dropout somewhere else.
    """
    output, inputs = _record_inputs(model.eval(), call, {stack: [] for stack in stacks})
    results: Results = {"output in eval mode": output, "output of a second call": call()}
    woke_up = model.training
    model.train()
    for stack in stacks:
        model.get_submodule(stack).eval()
    with unnoticed_draws():
        results["output in training mode"], dropped = _record_inputs(model, call, inputs)
    results["changes the mode"] = woke_up or not model.training
    for stack in stacks:
        if not (inputs[stack] and dropped[stack]):
            raise WrongForm(f"Your code never runs the model's `{stack}`.")
        for mode, seen in {"eval": inputs[stack], "training": dropped[stack]}.items():
            results[f"{stack}'s input in {mode} mode"] = torch.cat([x.flatten(0, -2) for x in seen])
    return results


def _record_inputs(
    model: nn.Module, call: Callable[[], Tensor], substitutes: dict[str, list[Tensor]]
) -> tuple[Tensor, dict[str, list[Tensor]]]:
    """Each stack has a list of inputs, since an answer may run it once for each sentence."""
    seen: dict[str, list[Tensor]] = {stack: [] for stack in substitutes}

    def record(stack: str, layer: nn.Module, inputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        seen[stack].append(inputs[0])
        if not substitutes[stack]:
            return inputs
        return substitutes[stack][len(seen[stack]) - 1], *inputs[1:]

    with ExitStack() as hooks:
        for stack in substitutes:
            entrance = model.get_submodule(WATCHERS[f"{stack}'s input"][0])
            hooks.enter_context(entrance.register_forward_pre_hook(partial(record, stack)))
        return call(), seen


def stack_inputs(results: Results) -> list[tuple[str, Tensor, Tensor]]:
    """Each side that was watched, with its stack's input in eval mode and in training mode."""
    return [
        (side, results[f"{stack}'s input in eval mode"], results[name])
        for side, stack in STACKS.items()
        if (name := f"{stack}'s input in training mode") in results
    ]


def is_dropout_of(clean: Tensor, dropped: Tensor, rate: float) -> bool:
    if clean.shape != dropped.shape:
        return False
    kept = dropped != 0
    share = 1 - kept.float().mean().item()
    return abs(share - rate) < 0.2 and close(dropped, clean * kept / (1 - rate), 1e-3)


def by_sentence(rows: Tensor, tokens: Tensor) -> Tensor:
    """Give the batch its axis again, unless the answer has left some tokens out."""
    return rows.unflatten(0, tokens.shape).squeeze() if len(rows) == tokens.numel() else rows


def changes_output(results: Results, name: str) -> bool:
    return name in results and not close(results[name], results["output in eval mode"], 1e-3)


def rate_of_dropout(clean: Tensor, dropped: Tensor) -> float | None:
    """The rate at which dropout would turn the one into the other, if there is one."""
    if clean.shape != dropped.shape or not (kept := dropped != 0).any():
        return None
    rate = 1 - (clean[kept] / dropped[kept]).median().item()
    return rate if 0.01 < rate < 1 and is_dropout_of(clean, dropped, rate) else None


def drops_the_inputs(case: Case, results: Results) -> Failure | None:
    if results.get("changes the mode"):
        return Failure("The model should stay in the mode that its caller chose.")
    if changes_output(results, "output of a second call"):
        return Failure("In eval mode, two calls with the same input should give the same output.")
    rate = case.arguments["config"].dropout
    for side, clean, dropped in stack_inputs(results):
        if not is_dropout_of(clean, dropped, rate):
            return Failure(
                f"In training mode, about {rate:.0%} of the numbers that enter the {STACKS[side]} "
                f"should be 0, and the others divided by {1 - rate:g}.",
                {"its first inputs in eval mode": clean[:3], "in training mode": dropped[:3]},
            )
        if shares_draws(by_sentence(dropped == 0, case.arguments[side])):
            statement = "Each number should be dropped or kept independently of the others."
            return Failure(statement, {f"the {STACKS[side]}'s first inputs": dropped[:3]})
    if changes_output(results, "output in training mode"):
        return Failure("Dropout belongs on the input of a stack, but you apply it elsewhere too.")
    return None


MISTAKES = Mistakes("residual-dropout")
MISTAKES.add(
    "mode-changed",
    "You switch the model between training and eval mode. That is the caller's choice, and dropout "
    "has to follow it.",
    sign=lambda case, results: results.get("changes the mode", False),
)


@MISTAKES.sign("dropout-in-eval-mode")
def is_random_in_eval_mode(case: Case, results: Results) -> bool:
    """Your output is random in eval mode, so a sentence would not translate the same way twice.
    `F.dropout` does not know the model's mode, and nor does an `nn.Dropout` that is made during the
    call."""
    # Dropout at a fixed rate shows even in a case whose model has none.
    inputs = {f"{stack}'s input" for stack in STACKS.values()} & {*results} & {*case.context}
    return changes_output(results, "output of a second call") or any(
        rate_of_dropout(case.context[name], results[name]) for name in inputs
    )


@MISTAKES.sign("dropout-left-out")
def drops_nothing(case: Case, results: Results) -> bool:
    """A stack's input gets no dropout in training mode. The stacks apply it to their sublayers, but
    not to what you hand them."""
    return any(close(dropped, clean, 1e-6) for _, clean, dropped in stack_inputs(results))


@MISTAKES.sign("dropout-before-positions")
def drops_before_the_positions(case: Case, results: Results) -> bool:
    """You apply dropout to the embeddings and then add the positions. It belongs on their sum."""
    config = case.arguments["config"]
    for side, clean, dropped in stack_inputs(results):
        batch, length = case.arguments[side].shape
        positions = sinusoidal_positions(length, config.d_model).repeat(batch, 1)
        if clean.shape == dropped.shape == positions.shape and is_dropout_of(
            clean - positions, dropped - positions, config.dropout
        ):
            return True
    return False


@MISTAKES.sign("dropout-at-another-rate")
def drops_at_another_rate(case: Case, results: Results) -> bool:
    """Your dropout is in the right place, but not at the config's rate. Either the rate comes from
    somewhere else, or dropout is applied twice."""
    rates = [rate_of_dropout(clean, dropped) for _, clean, dropped in stack_inputs(results)]
    return any(rate and abs(rate - case.arguments["config"].dropout) > 0.01 for rate in rates)


MISTAKES.add(
    "dropout-elsewhere",
    "You apply dropout to something besides a stack's input, such as the memory or a stack's "
    "output. The stacks see to all the rest themselves.",
    sign=lambda case, results: changes_output(results, "output in training mode"),
)
