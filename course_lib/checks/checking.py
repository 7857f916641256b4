"""Join the three stages of a check in one process."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from functools import lru_cache

import torch

from course_lib.checks.engine.code_clues import helpers_of
from course_lib.checks.engine.exercise import Case, Exercise, Trial
from course_lib.checks.engine.judge import judge
from course_lib.checks.engine.probe import probe
from course_lib.checks.engine.result import Result
from course_lib.checks.exercises import exercises_before, find_exercise
from course_lib.errors import CourseError

PUBLIC_SEED = 0


def check(name: str, answer: object, *, points: float | None = None) -> Result:
    """Try `answer`, the function or class itself, on the public cases of the exercise `name`.

    A wrong answer never raises: the result says what went wrong. `points` is what the exercise is
    worth, and its parts share them.
    """
    exercise = find_exercise(name)
    if points is not None and not (isinstance(points, int | float) and 0 <= points < math.inf):
        raise CourseError(f"points must be a number, 0 or more, and not {points!r}.")
    result = check_cases(exercise, answer, drawn_cases(exercise, PUBLIC_SEED))
    return result if points is None else result.out_of(points)


def check_cases(
    exercise: Exercise, answer: object, cases: Iterable[Case], *, reveal: bool = True
) -> Result:
    with usual_defaults():
        trials = [Trial(case, probe(exercise, answer, case)) for case in cases]
        return judge(exercise, trials, reveal=reveal, helpers=_check_helpers(exercise, answer))


def _check_helpers(exercise: Exercise, answer: object) -> Iterator[Result]:
    helpers = helpers_of(answer)
    for earlier in exercises_before(exercise.name):
        if earlier.name in helpers:
            yield check(earlier.name, helpers[earlier.name])


@lru_cache(maxsize=256)
def drawn_cases(exercise: Exercise, seed: int) -> tuple[Case, ...]:
    """The exercise's own cases for a seed. The notebook's random numbers are left as they were."""
    with usual_defaults(), torch.inference_mode(False), torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        return tuple(exercise.cases(torch.Generator().manual_seed(seed)))


@contextmanager
def usual_defaults() -> Iterator[None]:
    """Float32 on the CPU, whatever defaults the notebook has chosen."""
    dtype = torch.get_default_dtype()
    torch.set_default_dtype(torch.float32)
    try:
        # Inside `torch.device`, every operation is slower, so enter it only if it is needed.
        with nullcontext() if torch.get_default_device().type == "cpu" else torch.device("cpu"):
            yield
    finally:
        torch.set_default_dtype(dtype)
