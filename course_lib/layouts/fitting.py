"""Train a model that the caller holds, in place, with the library's one loop."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any

from torch import Tensor, nn

from course_lib.errors import CourseError
from course_lib.layouts.decoder_only import LanguageModel
from course_lib.layouts.objectives import OwnLoss
from course_lib.training import Recipe, RunSettings
from course_lib.training.run import open_run
from course_lib.training.task import Task


@dataclass(frozen=True)
class Progress:
    seconds: float
    losses: list[float]  # one for each step so far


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
    task = Task(
        about=f"{len(lengths):,} examples",
        objective=OwnLoss(model, loss_of, lengths),
        lengths=lengths,
        examples=lambda rows, *_: rows,
    )
    # Not every loss is safe in 16 bits.
    return learn(task, recipe, {"loss": loss_of}, {"seed": seed, "precision": "float32"} | options)


def learn(
    task: Task[Any], recipe: Recipe, decided_by: dict[str, Any], options: dict[str, Any]
) -> list[float]:
    """`decided_by` has the code and the data behind the task, for the run's `Identity`."""
    if not len(task.lengths):
        raise CourseError("There are no sentences to learn from.")
    model, saves = task.objective.model, options.get("out") is not None
    if report := options.pop("on_progress", None):
        task = replace(task, on_step=lambda *so_far: report(Progress(*so_far)))
    resume = saves and not options.get("overwrite")
    defaults: dict[str, Any] = {"resume": resume, "device": task.objective.device, "verbose": False}
    settings = RunSettings(**defaults | options)
    lengths = hashlib.sha256(",".join(map(str, task.lengths)).encode()).hexdigest()
    identity = ({"task": "fit", "lengths": lengths}, decided_by, model) if saves else ({}, {}, None)
    with open_run(recipe, settings, *identity) as run, ExitStack() as hooks:
        for part in model.modules():
            if isinstance(part, LanguageModel):
                hooks.enter_context(part.embedding.register_forward_pre_hook(_noting_length(part)))
        run.recipe = replace(recipe, average_last=1)  # the mean of checkpoints is for translators
        return run.train(task).losses


def _noting_length(model: LanguageModel) -> Callable[[nn.Module, tuple[Tensor]], None]:
    def note(embedding: nn.Module, inputs: tuple[Tensor]) -> None:
        if embedding.training:
            model.context.extend_to(inputs[0].size(-1))

    return note
