"""GRPO (Shao et al., 2024): sample several answers, and move towards those that score higher."""

import math
from collections.abc import Callable, Sequence
from numbers import Real
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor

from course_lib.errors import CourseError
from course_lib.fast.packing import send
from course_lib.language.examples import prompt_of
from course_lib.language.generator import TextGenerator
from course_lib.language.objective import AgainstReference, to_predict
from course_lib.language.records import Data
from course_lib.language.running import Trained
from course_lib.language.tuning import Tuning, TuningSettings
from course_lib.layouts.objectives import IGNORED, Guess
from course_lib.layouts.sampling import Sampler
from course_lib.training.task import Scores, Task
from course_lib.validation import require_positive, require_whole

RATE = 3e-4
VAL_BATCH = 16
Reward = Callable[[Any, str], float]


class Prompt(NamedTuple):
    given: Any  # as the caller wrote it, for the reward
    ids: list[int]


class Attempt(NamedTuple):
    tokens: Guess
    advantage: float


def group_advantages(rewards: Float[Tensor, "prompts group"]) -> Float[Tensor, "prompts group"]:
    """How much better each answer is than the others to its prompt, in standard deviations."""
    centred = rewards - rewards.mean(dim=-1, keepdim=True)
    return centred / (rewards.std(dim=-1, keepdim=True, correction=0) + 1e-6)


class Reinforcing(AgainstReference[Attempt]):
    """Each batch is sampled afresh and used once, so GRPO's ratio is 1 and is never clipped."""

    def forward(self, attempts: Sequence[Attempt]) -> Tensor:
        own, reference = self.log_probabilities([each.tokens for each in attempts])
        drift = (reference - own).exp() - (reference - own) - 1  # estimates the KL divergence
        numbers = [(x.advantage, int(x.tokens.wanted.ne(IGNORED).sum())) for x in attempts]
        advantage, length = send(torch.tensor(numbers), self.device).T
        return ((self.beta * drift.sum(dim=1) - advantage * own.sum(dim=1)) / length).sum()

    def length(self, attempt: Attempt) -> int:
        return len(attempt.tokens.shown)


def train_on_rewards(
    model: TextGenerator | str | Path,
    prompts: Data,
    reward: Reward,
    out: str | Path | None = None,
    *,
    group: int = 8,
    max_tokens: int = 64,
    beta: float = 0.02,
    **options: Any,
) -> Trained:
    """Raise the reward of the model's own answers. The model given is the reference.

    Args:
        prompts: A file or a list, of texts, of conversations or of examples with a `prompt`.
        reward: From one of those, as it was given, and an answer's text, to a number.
        group: How many answers to sample for each prompt.
        max_tokens: The most in an answer.
        beta: The weight of the pull towards the reference.
        options: Those of `TuningSettings`.
    """
    require_whole("group", group, minimum=2)
    require_whole("max_tokens", max_tokens)
    require_positive("beta", beta, or_zero=True)
    # Answers are sampled afresh, so a time limit is not cut short for fear of repeating them.
    options["changes"] = {"max_steps": None, **(options.get("changes") or {})}
    tuning = Tuning(model, TuningSettings(out=out, **options))
    tuned = tuning.settings.tuned

    def encode(given: Any) -> Prompt:
        ids = tuning.start.template.encode(prompt_of(given))
        tuning.require_short(len(ids) + max_tokens - 1)
        return Prompt(given, ids)

    train, val = tuning.examples(prompts, encode, lambda prompt: prompt.ids)
    lengths = [group * (len(each.ids) + max_tokens) for each in train]

    def task_for(generator: TextGenerator) -> Task[Attempt]:
        def attempts(rows: list[int], *_: Any) -> list[Attempt]:
            asked = [train[row] for row in rows for _ in range(group)]
            answers, rewards = _answer(generator, asked, max_tokens, reward, Sampler(tuned=tuned))
            advantages = group_advantages(torch.tensor(rewards).double().view(-1, group))
            return list(map(Attempt, answers, advantages.flatten().tolist()))

        def validate() -> Scores:
            greedy, rewards = Sampler(temperature=0, tuned=tuned), []
            for start in range(0, len(val), VAL_BATCH):
                asked = val[start : start + VAL_BATCH]
                rewards += _answer(generator, asked, max_tokens, reward, greedy)[1]
            return {"loss": -fmean(rewards), "reward": fmean(rewards)}

        return Task(
            about=f"{len(train):,} prompts",
            objective=Reinforcing(generator.model, tuning.start.model, beta, tuned),
            lengths=lengths,
            examples=attempts,
            validate=validate if val else None,
        )

    values = {"task": "rewards", "group": group, "max_tokens": max_tokens, "beta": beta}
    objects = {"examples": train, "validation": val, "reward": reward}
    return tuning.run(values, objects, lengths, RATE, task_for)


def _answer(
    generator: TextGenerator,
    prompts: list[Prompt],
    max_tokens: int,
    reward: Reward,
    sampler: Sampler,
) -> tuple[list[Guess], list[float]]:
    """An answer to each prompt, with the token that ended it, and its reward."""
    written: list[list[int]] = [[] for _ in prompts]
    stop_ids = generator.stop_ids
    for row, token in sampler.draws(
        generator.model, [x.ids for x in prompts], max_tokens, stop_ids
    ):
        written[row].append(token)
    answers: list[Guess] = []
    rewards: list[float] = []
    for prompt, ids in zip(prompts, written, strict=True):
        score = reward(
            prompt.given, generator.tokenizer.decode([x for x in ids if x not in stop_ids])
        )
        if not isinstance(score, Real) or not math.isfinite(score):
            raise CourseError(f"The reward must return a finite number, not {score!r}.")
        answers.append(to_predict(prompt.ids + ids, [False] * len(prompt.ids) + [True] * len(ids)))
        rewards.append(float(score))
    return answers, rewards
