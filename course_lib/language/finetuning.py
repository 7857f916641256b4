"""`finetune`: teach a language model to give the answers in some examples."""

from pathlib import Path
from typing import Any

from course_lib.language.examples import conversation_of
from course_lib.language.generator import TextGenerator
from course_lib.language.objective import NextTokens, question_in
from course_lib.language.records import FIELDS, Data
from course_lib.language.running import Trained
from course_lib.language.tuning import Tuning, TuningSettings
from course_lib.layouts.objectives import Guess
from course_lib.training.task import Task

RATE = 1e-3


def finetune(
    model: TextGenerator | str | Path, data: Data, out: str | Path | None = None, **options: Any
) -> Trained:
    """Supervised fine-tuning, with the loss on the answers alone. The model given is not changed.

    Args:
        data: A file or a list of examples, each with `messages`, with `prompt` and `completion`,
            or with `instruction`, `input` and `output`; or any corpus.
        out: The folder for the checkpoint, the adapter and the history. None saves nothing.
        options: Those of `TuningSettings`, such as `rank`, `full` and `max_minutes`.
    """
    tuning = Tuning(model, TuningSettings(out=out, **options))
    train, val = tuning.examples(
        data, lambda x: tuning.encode(conversation_of(x)), question_in, FIELDS
    )
    lengths = [len(each.shown) for each in train]

    def task_for(generator: TextGenerator) -> Task[Guess]:
        objective = NextTokens(generator.model, tuning.settings.tuned)
        return Task(
            about=f"{len(train):,} examples",
            objective=objective,
            lengths=lengths,
            examples=lambda rows, *_: [train[row] for row in rows],
            validate=(lambda: objective.scores(val, tuning.settings.pass_tokens)) if val else None,
        )

    objects = {"examples": train, "validation": val}
    return tuning.run({"task": "finetune"}, objects, lengths, RATE, task_for)
