"""Train a model that the caller holds, in place, with the library's one loop."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any, Generic

from torch import Tensor, nn

from course_lib.errors import CourseError
from course_lib.layouts.decoder_only import LanguageModel
from course_lib.layouts.objectives import OwnLoss
from course_lib.training import Recipe, RunSettings
from course_lib.training.identity import Identity
from course_lib.training.loop import Loop
from course_lib.training.run import Run
from course_lib.training.task import Example, Objective, Task


@dataclass(frozen=True)
class Progress:
    seconds: float
    losses: list[float]  # one for each step so far


@dataclass(frozen=True)
class Examples(Generic[Example]):
    lengths: Sequence[int]  # one for each example, in tokens
    batch: Callable[[list[int]], Sequence[Example]]  # makes the examples that have these numbers
    source: Any  # the data and the code behind them, which a resumed run must have too
    val: Sequence[Example] = ()


def fit(
    model: nn.Module,
    loss_of: Callable[[list[int]], Tensor],
    lengths: Sequence[int],
    recipe: Recipe,
    seed: int,
    **options: Any,
) -> list[float]:
    """Train in place, and return each step's loss. `loss_of` takes the numbers of some examples.

    Args:
        options: Those of `RunSettings`, such as `max_minutes` and `out`. A run that is already in
            `out` is taken up unasked, and `on_progress` is given a `Progress` after every step.
    """
    options = {"seed": seed, "precision": "float32"} | options  # not every loss is safe in 16 bits
    examples = Examples(lengths, batch=list, source=loss_of)
    return learn(OwnLoss(model, loss_of, lengths), examples, recipe, options)


def learn(
    objective: Objective[Example], examples: Examples[Example], recipe: Recipe, options: Any
) -> list[float]:
    """What `fit` and the `train_` functions share. A new kind of training starts from here."""
    model, lengths, val = objective.model, examples.lengths, examples.val
    if not len(lengths):
        raise CourseError("There are no sentences to learn from.")
    report = options.pop("on_progress", None)
    task = Task(
        about=f"{len(lengths):,} examples",
        objective=objective,
        lengths=lengths,
        examples=lambda rows, *_: examples.batch(rows),
        validate=(lambda: objective.scores(val)) if val else None,
        on_step=report and (lambda *so_far: report(Progress(*so_far))),
    )
    identity, saves = Identity({}, {}), options.get("out") is not None
    if saves:
        digest = hashlib.sha256(",".join(map(str, lengths)).encode()).hexdigest()
        objects = {"loss": examples.source, "validation": val}
        identity = Identity({"task": "fit", "lengths": digest}, objects, model)
    resume = saves and not options.get("overwrite")
    defaults: dict[str, Any] = {"resume": resume, "device": objective.device, "verbose": False}
    run = Run(recipe, RunSettings(**defaults | options), identity)
    with run.opened(), ExitStack() as hooks:
        for part in model.modules():
            if isinstance(part, LanguageModel):
                hooks.enter_context(part.embedding.register_forward_pre_hook(part.context.note))
        run.recipe = replace(recipe, average_last=1)  # the mean of checkpoints is for translators
        return Loop(run, task).train().losses
