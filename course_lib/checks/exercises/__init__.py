"""Every exercise of the course, by assignment."""

from difflib import get_close_matches

from course_lib.checks.engine.exercise import Exercise
from course_lib.checks.exercises import (
    attention,
    decoding,
    encoder_decoder,
    feed_forward,
    full_stack,
    multi_head,
    positions,
    residual_norm,
    subwords,
    training,
)
from course_lib.errors import CourseError

ASSIGNMENTS: dict[str, list[Exercise]] = {
    "01-attention": attention.EXERCISES,
    "02-multi-head": multi_head.EXERCISES,
    "03-positions": positions.EXERCISES,
    "04-feed-forward": feed_forward.EXERCISES,
    "05-residual-norm": residual_norm.EXERCISES,
    "06-encoder-decoder": encoder_decoder.EXERCISES,
    "07-full-stack": full_stack.EXERCISES,
    "08-subwords": subwords.EXERCISES,
    "09-training": training.EXERCISES,
    "10-decoding": decoding.EXERCISES,
}
EXERCISES = {exercise.name: exercise for group in ASSIGNMENTS.values() for exercise in group}


def exercises_before(name: str) -> list[Exercise]:
    """Those that come earlier in the same assignment."""
    for group in ASSIGNMENTS.values():
        if name in (names := [exercise.name for exercise in group]):
            return group[: names.index(name)]
    return []


def find_exercise(name: str) -> Exercise:
    if not isinstance(name, str):
        raise CourseError('Give the name first and then the answer: check("softmax", softmax).')
    if name not in EXERCISES:
        similar = get_close_matches(name, EXERCISES, n=1)
        advice = f"Did you mean {similar[0]!r}?" if similar else "Copy it from the notebook."
        raise CourseError(f"There is no exercise called {name!r}. {advice}")
    return EXERCISES[name]
