"""What pretraining and the three kinds of tuning share, on their way into the one loop."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

import torch

from course_lib.errors import CourseError
from course_lib.fast.eligibility import has_library_blocks
from course_lib.language.generator import TextGenerator
from course_lib.layouts import LanguageModel
from course_lib.layouts.tuned import ORIGINALS
from course_lib.training import Recipe, RunSettings
from course_lib.training.folder import ADAPTER
from course_lib.training.identity import Identity
from course_lib.training.loop import Loop
from course_lib.training.run import Run
from course_lib.training.task import Task
from course_lib.validation import require_choice

OF_THE_RECIPE = [
    *(
        "steps",
        "max_steps",
        "batch_tokens",
        "optimiser",
        "momentum",
        "peak_rate",
        "weight_decay",
        "schedule",
    ),
    *("warmup_steps", "hold_until", "checkpoints"),
]
Job = tuple[TextGenerator, Task[Any]]


@dataclass(frozen=True)
class Trained:
    generator: TextGenerator
    history: dict[str, Any]


def changed(recipe: Recipe, changes: Mapping[str, Any] | None, names: Collection[str]) -> Recipe:
    """A setting that would have no effect is refused, not ignored."""
    for name in changes or {}:
        require_choice("A setting's name", name, names)
    return recipe.changed(**(changes or {}))


def carry_out(
    recipe: Recipe,
    settings: RunSettings,
    values: dict[str, Any],
    objects: dict[str, Any],
    prepare: Callable[[Run], Job],
    merge: bool = False,
) -> Trained:
    """`values` and `objects` are the run's `Identity`. `prepare` makes its model and its task."""
    edits = [edit for original in ORIGINALS for edit in original.edits()]
    with Run(recipe, settings, Identity(values, objects | {"own_edits": edits})).opened() as run:
        if run.folder and run.stored and not run.stored.checkpoint:
            if merge and (run.folder / ADAPTER).exists():
                raise CourseError("Its checkpoint is gone, so merge it with TextGenerator.merged.")
            run.say(f"The run in {run.folder} had already finished.")
            return Trained(TextGenerator.load(run.folder, run.device), run.stored.history)
        torch.manual_seed(settings.seed)
        generator, task = prepare(run)

        can_be_stored = has_library_blocks(generator.model, LanguageModel)
        if run.folder and not can_be_stored:
            run.say("A model folder can't hold a swapped block, so only the checkpoint is saved.")

        def results(unfinished_at_step: int | None) -> dict[str, bytes | None]:
            if not (run.folder and can_be_stored):
                return {}
            details = replace(generator.details, unfinished_at_step=unfinished_at_step)
            if merge and unfinished_at_step is None:
                details = replace(details, base=None)  # with no base, the whole model is written
            return replace(generator, details=details).files(run.folder)

        history = Loop(run, replace(task, results=results)).train().history
        return Trained(generator.merged() if merge else generator, history)
