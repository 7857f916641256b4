"""Rebuild: one step of training, from a batch of whole sentences to changed parameters."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import torch
from torch import Generator, Tensor, nn
from torch.optim import SGD, Optimizer

from course_lib.checks.engine.exercise import (
    Answer,
    Case,
    Exercise,
    Failure,
    Mistake,
    Part,
    Results,
)
from course_lib.checks.engine.forms import WrongForm, as_float
from course_lib.checks.engine.inputs import normal, sizes
from course_lib.checks.engine.mistakes import Mistakes, breaks, is_right
from course_lib.checks.engine.values import close, same_direction
from course_lib.checks.exercises.training import loss_mistakes
from course_lib.training import label_smoothed_loss

WHOLE, BUT_LAST, BUT_FIRST = slice(None), slice(None, -1), slice(1, None)


class TableModel(nn.Module):
    """A position's logits are the row of the token read there, plus the source's mean row."""

    def __init__(self, table: Tensor) -> None:
        super().__init__()
        self.table = nn.Parameter(table.clone())
        self.ran_in_eval_mode = False

    def forward(self, source: Tensor, target: Tensor) -> Tensor:
        if len(source) != len(target):
            raise ValueError(f"The model got {len(source)} sources but {len(target)} targets.")
        self.ran_in_eval_mode |= not self.training and torch.is_grad_enabled()
        return self.table[target] + self.table[source].mean(dim=1, keepdim=True)


def cases(generator: Generator) -> list[Case]:
    batch, source_length, length = sizes(generator, 3)

    def case(part: str, description: str, inputs: dict[str, Any], steps: int = 1) -> Case:
        return Case(part, description, inputs | {"steps": steps, "in eval mode": part == "mode"})

    by_hand = {
        "table": torch.zeros(4, 4),
        "source": torch.tensor([[0]]),
        "target": torch.tensor([[1, 3, 2]]),
        "pad_id": 0,
        "smoothing": 0.0,
    }
    steep = by_hand | {"table": 3 * torch.eye(4), "target": torch.tensor([[1, 2]])}
    target = torch.randint(4, 9, (batch, length + 3), generator=generator)
    target[:, 0], target[0, 1], target[1, -2:] = 1, 0, 3
    drawn = {
        "table": normal(generator, 9, 9),
        "source": torch.randint(4, 9, (batch, source_length), generator=generator),
        "target": target,
        "pad_id": 3,
        "smoothing": 0.25,
    }
    return [
        case("one", "one sentence, and a table of zeros", by_hand),
        case("one", "a sure and wrong prediction, whose gradient is large", steep),
        case("one", "a batch with padding and smoothing", drawn),
        case("several", "two steps on one sentence", by_hand, steps=2),
        case("several", "three steps on a batch", drawn, steps=3),
        case("mode", "a model that has just been evaluated", by_hand),
    ]


def run(answer: Answer, arguments: Mapping[str, Any]) -> Results:
    table, *inputs, steps, in_eval_mode = arguments.values()
    model = TableModel(table).train(not in_eval_mode)
    optimiser = SGD(model.parameters(), lr=1.0)
    updates: list[None] = []
    optimiser.register_step_post_hook(lambda *_: updates.append(None))
    losses = [plain_loss(answer(model, optimiser, *inputs)) for _ in range(steps)]
    return {
        "ran in eval mode": model.ran_in_eval_mode,
        "optimiser steps": len(updates),
        "losses": torch.tensor(losses),
        "updated table": model.table,
    }


def plain_loss(returned: object) -> float:
    if isinstance(returned, Tensor) and returned.requires_grad:
        raise WrongForm("Your code should return a float, but it returned a tensor with a graph.")
    return as_float(returned)


def take_step(
    model: nn.Module,
    optimiser: Optimizer,
    source: Tensor,
    target: Tensor,
    pad_id: int,
    smoothing: float,
    *,
    reads: slice = BUT_LAST,
    predicts: slice = BUT_FIRST,
    clears: bool = True,
    find_loss: Answer = label_smoothed_loss,
) -> float:
    """The right step, unless a keyword is given."""
    logits = model.train()(source, target[:, reads])
    loss = find_loss(logits, target[:, predicts], pad_id, smoothing)
    loss.backward()
    optimiser.step()
    if clears:
        optimiser.zero_grad()
    return loss.item()


def with_fixed(**settings: Any) -> Answer:
    """A step that uses these settings, whatever it is given."""

    def find_loss(logits: Tensor, targets: Tensor, pad_id: int, smoothing: float) -> Tensor:
        given: dict[str, Any] = {"pad_id": pad_id, "smoothing": smoothing}
        return label_smoothed_loss(logits, targets, **given | settings)

    return partial(take_step, find_loss=find_loss)


def in_the_loss() -> list[Mistake]:
    """The first exercise's mistakes, made by a step that calls that answer or has its own loss."""
    # The step has its own words for these, since here the call may be at fault and not the loss.
    in_the_call = {"shifted-in-the-loss", "smoothing-ignored", "smoothing-of-0.1", "pad-id-assumed"}
    out_of_reach = {"three-axes-assumed"}  # its errors have other causes here
    return [
        mistake.adapted(lambda loss: partial(take_step, find_loss=loss))
        for mistake in loss_mistakes.MISTAKES
        if mistake.name not in in_the_call | out_of_reach
        and not mistake.sign  # a sign reads the loss's results
    ]


def steps_the_optimiser_once(case: Case, results: Results) -> Failure | None:
    if results["optimiser steps"] != case.arguments["steps"]:
        evidence = {"steps that the optimiser took": results["optimiser steps"]}
        return Failure("Each call should step the given optimiser exactly once.", evidence)
    return None


def runs_in_training_mode(case: Case, results: Results) -> Failure | None:
    if results["ran in eval mode"]:
        evidence = {"the mode in which you ran it": "eval"}
        return Failure("The model should be in training mode when it runs.", evidence)
    return None


def cutting_the_source(kept: slice) -> Answer:
    return lambda model, optimiser, source, *rest: take_step(
        model, optimiser, source[:, kept], *rest
    )


def swapping_the_settings(*arguments: Any) -> float:
    *inputs, pad_id, smoothing = arguments
    return take_step(*[*inputs, smoothing, pad_id])


MISTAKES = Mistakes("encdec-teacher-forcing")
MISTAKES.add(
    "targets-not-shifted",
    "Each position is marked against the very token that it reads, so the model would learn to "
    "copy. What it must predict is one token ahead of what it reads.",
    models=[partial(take_step, reads=s, predicts=s) for s in (WHOLE, BUT_LAST, BUT_FIRST)],
)
MISTAKES.add(
    "shifted-backwards",
    "Your shift goes the wrong way: each position is asked for the token before the one that it "
    "reads, which the decoder has already seen.",
    partial(take_step, reads=BUT_FIRST, predicts=BUT_LAST),
)
MISTAKES.add(
    "one-side-shifted",
    "Your logits and your targets do not have the same positions. The model gives a row of logits "
    "for each id in its second argument, which is the target without its last token, and each row "
    "is marked against the token that follows.",
    partial(take_step, reads=WHOLE),
    partial(take_step, predicts=WHOLE),
    error="Size does not match at dimension 1|Expected input batch_size"
    "|no larger than self|shape of the mask|size of tensor a .* dimension 1",
)
# With no token left to predict, one loss gives 0 and the other NaN.
MISTAKES.add(
    "token-never-predicted",
    "Your slices leave out a token that should be predicted. Every token after the start token is, "
    "from the first word to the end token.",
    models=[
        partial(take_step, reads=reads, predicts=predicts, find_loss=loss)
        for reads, predicts in [(slice(None, -2), slice(1, -1)), (slice(1, -1), slice(2, None))]
        for loss in (label_smoothed_loss, loss_mistakes.loss)
    ],
)
MISTAKES.add(
    "source-shifted",
    "You cut a token off the source. The encoder reads all of it, and only the target is shifted.",
    cutting_the_source(BUT_LAST),
    cutting_the_source(BUT_FIRST),
)
MISTAKES.add(
    "shifted-along-the-batch",
    "Your slice drops a sentence from the batch. The shift is along the positions, which are the "
    "second axis.",
    error=r"The model got \d+ sources but \d+ targets",
)
MISTAKES.extend(in_the_loss())

MISTAKES.cite("training-loop")
MISTAKES.add(
    "settings-not-passed-on",
    "Your loss does not get the `pad_id` and the `smoothing` that the step was given, each in its "
    "own place.",
    with_fixed(pad_id=0),
    with_fixed(smoothing=0.0),
    with_fixed(smoothing=0.1),
    with_fixed(pad_id=0, smoothing=0.1),
    swapping_the_settings,
)
MISTAKES.add(
    "gradients-not-zeroed",
    "The first step is right, but its gradients are still there at the second. A backward pass "
    "adds to the gradients that it finds, so each update repeats all the earlier ones.",
    partial(take_step, clears=False),
)


@MISTAKES.model("loss-after-the-update")
def reporting_afterwards(
    model: nn.Module, optimiser: Optimizer, source: Tensor, target: Tensor, *settings: Any
) -> float:
    """The update is right, but you run the model again and return the loss after it. The caller
    wants the loss that the update was made from."""
    take_step(model, optimiser, source, target, *settings)
    return label_smoothed_loss(model(source, target[:, :-1]), target[:, 1:], *settings).item()


@MISTAKES.sign("no-update")
def leaves_the_model_unchanged(case: Case, results: Results) -> bool:
    """The parameters have not moved. An update needs a backward pass and then a step of the
    optimiser, with nothing clearing the gradients in between."""
    return torch.equal(results["updated table"], case.arguments["table"])


MISTAKES.add(
    "optimiser-not-stepped-once",
    "The parameters move, but not by exactly one step of the optimiser that you were given. That "
    "one holds the rate and the running averages, so no other will do.",
    sign=breaks(steps_the_optimiser_once),
)
MISTAKES.add(
    "left-in-eval-mode",
    "The model runs in eval mode, in which dropout is off. After the first validation, it would "
    "train with no dropout and nothing would warn you.",
    section="training-dropout",
    sign=breaks(runs_in_training_mode),
)


@MISTAKES.sign("gradient-rescaled", part="one")
def moves_by_another_amount(case: Case, results: Results) -> bool:
    """The loss is right, but your update is too large or too small. The gradient is that of this
    one loss, taken once, with no clipping or scaling."""
    before = case.arguments["table"]
    yours, right = ((each["updated table"] - before).flatten() for each in (results, case.right))
    is_rescaled = same_direction(yours, right, 1e-3) and not close(yours, right, case.tolerance)
    return is_rescaled and is_right(case, results, "losses")


MISTAKES.add(
    "loss-keeps-its-graph",
    "You return the loss with its graph attached, so a list of losses would hold on to part of "
    "every step's computation. The caller needs only the number.",
    error=r"a tensor with a graph",
)
MISTAKES.add(
    "backward-without-a-graph",
    "You call `backward` on a loss that has lost its graph, through `item`, `detach` or `no_grad`. "
    "Take the plain number only after the backward pass.",
    error="no attribute 'backward'|does not require grad",
)
MISTAKES.add(
    "tensor-for-float",
    "You return the loss as a tensor. The caller needs only the number, as a Python float.",
    error="a tensor in place of a float",
)

EXERCISE = Exercise(
    name="training_step",
    parts={
        "one": Part("the loss and the update", 5),
        "several": Part("one step after another", 2),
        "mode": Part("training mode", 1),
    },
    cases=cases,
    run=run,
    reference=take_step,
    properties=[runs_in_training_mode, steps_the_optimiser_once],
    mistakes=MISTAKES,
)
