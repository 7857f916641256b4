"""For authors: collect sample answers to exercises, and assert the verdict that each gets."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from course_lib.checks.checking import PUBLIC_SEED, check_cases, drawn_cases
from course_lib.checks.engine.exercise import Answer
from course_lib.checks.exercises import find_exercise

SEEDS_IF_RIGHT, SEEDS_IF_WRONG = 20, 3


class Sample(NamedTuple):
    exercise: str
    answer: Answer
    # "passed", "refused", a mistake's name, or None for a failure that fits none of the exercise's
    verdict: str | None

    def __str__(self) -> str:
        return self.answer.__name__

    @property
    def seeds(self) -> range:
        return range(PUBLIC_SEED, SEEDS_IF_RIGHT if self.verdict == "passed" else SEEDS_IF_WRONG)

    def assert_verdict(self) -> None:
        """The answer has to get its verdict on every one of its seeds."""
        exercise = find_exercise(self.exercise)
        own = {mistake.name for mistake in exercise.mistakes}
        for seed in self.seeds:
            # Watching for forbidden calls is slow, and what it sees does not depend on the seed.
            watched = seed == PUBLIC_SEED or self.verdict == "refused"
            variant = exercise if watched else replace(exercise, forbidden=())
            result = check_cases(variant, self.answer, drawn_cases(exercise, seed))
            verdict = result.mistake if result.status == "failed" else result.status
            if self.verdict is None and result.status == "failed" and verdict not in own:
                continue
            assert verdict == self.verdict, f"Seed {seed} gave {verdict}:\n{result.message}"


class Samples(list[Sample]):
    def add(self, exercise: str, verdict: str | None) -> Callable[[Answer], Answer]:
        """A decorator that adds a function or a class to the list."""

        def record(answer: Answer) -> Answer:
            self.append(Sample(exercise, answer, verdict))
            return answer

        return record

    def add_slips(self, answer: Answer, *slips: tuple[str | None, str, str]) -> None:
        """Add copies of a sample, each with one edit: a verdict, the old text and the new."""
        [exercise] = {sample.exercise for sample in self if sample.answer is answer}
        _, _, source = inspect.getsource(answer).partition("\n")  # all but the decorator
        for verdict, old, new in slips:
            assert old in source, f"{answer.__name__} has no {old!r}"
            names = dict(answer.__globals__)
            exec(source.replace(old, new), names)
            slip = names[answer.__name__]
            slip.__name__ += f" with {new!r} for {old!r}"
            self.append(Sample(exercise, slip, verdict))
