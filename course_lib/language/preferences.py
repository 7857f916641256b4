"""DPO (Rafailov et al., 2023): learn from pairs of answers, of which one was preferred."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from course_lib.errors import CourseError
from course_lib.language.examples import LeftOut, answer_of, prompt_of
from course_lib.language.generator import TextGenerator
from course_lib.language.objective import AgainstReference, question_in
from course_lib.language.records import Data
from course_lib.language.running import Trained
from course_lib.language.tuning import Tuning, TuningSettings
from course_lib.layouts.objectives import Guess
from course_lib.training.task import Scores, Task
from course_lib.validation import require_positive

RATE = 1e-4


class Preference(NamedTuple):
    chosen: Guess
    rejected: Guess


def dpo_loss(
    chosen: Float[Tensor, " pairs"], rejected: Float[Tensor, " pairs"], beta: float
) -> Float[Tensor, " pairs"]:
    """Each answer comes as its log-probability, less the one that the reference gives it."""
    return -F.logsigmoid(beta * (chosen - rejected))


class Preferring(AgainstReference[Preference]):
    def forward(self, pairs: Sequence[Preference]) -> Tensor:
        chosen, rejected = self.gains(pairs)
        return dpo_loss(chosen, rejected, self.beta).sum()

    def gains(self, pairs: Sequence[Preference]) -> Float[Tensor, "2 pairs"]:
        own, reference = self.log_probabilities([answer for pair in pairs for answer in pair])
        return (own - reference).sum(dim=1).view(-1, 2).T

    def length(self, pair: Preference) -> int:
        return 2 * max(len(answer.shown) for answer in pair)

    def validate(self, pairs: Sequence[Preference]) -> Scores:
        chosen, rejected = torch.cat([self.gains([pair]) for pair in pairs], dim=1)
        loss, accuracy = dpo_loss(chosen, rejected, self.beta), (chosen > rejected).float()
        return {"loss": float(loss.mean()), "accuracy": float(accuracy.mean())}


def train_on_preferences(
    model: TextGenerator | str | Path,
    data: Data,
    out: str | Path | None = None,
    *,
    beta: float = 0.1,
    **options: Any,
) -> Trained:
    """Make the chosen answers likelier than the rejected ones. The model given is the reference.

    Args:
        data: A file or a list of examples, each with `prompt`, `chosen` and `rejected`.
        beta: The larger, the closer the model stays to the reference.
        options: Those of `TuningSettings`.
    """
    require_positive("beta", beta)
    tuning = Tuning(model, TuningSettings(out=out, **options))
    train, val = tuning.examples(data, lambda x: _pair(tuning, x), lambda x: question_in(x.chosen))
    lengths = [2 * max(len(answer.shown) for answer in pair) for pair in train]

    def task_for(generator: TextGenerator) -> Task[Preference]:
        objective = Preferring(generator.model, tuning.start.model, beta, tuning.settings.tuned)
        return Task(
            about=f"{len(train):,} pairs of answers",
            objective=objective,
            lengths=lengths,
            examples=lambda rows, *_: [train[row] for row in rows],
            validate=(lambda: objective.validate(val)) if val else None,
        )

    objects = {"examples": train, "validation": val}
    return tuning.run({"task": "preferences", "beta": beta}, objects, lengths, RATE, task_for)


def _pair(tuning: Tuning, record: Any) -> Preference:
    if not isinstance(record, Mapping) or not {"chosen", "rejected"} <= record.keys():
        raise CourseError("expected the fields prompt, chosen and rejected.")
    answers = [answer_of(record[name]) for name in Preference._fields]
    # Some files repeat the whole conversation in each answer.
    prompt = [] if answers[0][0]["role"] != "assistant" else prompt_of(record)
    chosen, rejected = ([*prompt, *answer] for answer in answers)
    if chosen == rejected:
        raise LeftOut("whose two answers are the same")
    if chosen[:-1] != rejected[:-1] or {chosen[-1]["role"], rejected[-1]["role"]} != {"assistant"}:
        raise CourseError("chosen and rejected must differ only in the assistant's last answer.")
    return Preference(*(tuning.encode(x, last_answer_only=True) for x in (chosen, rejected)))
