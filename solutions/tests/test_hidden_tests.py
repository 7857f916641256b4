"""The hidden tests, on the sample answers that the public checks are tested with."""

import pickle
import runpy
from functools import cache
from pathlib import Path

import pytest

from course_lib.checks.exercises import ASSIGNMENTS
from course_lib.grading.answer_key import read_answer_key

ROOT = Path(__file__).parents[2]


def solution_of(assignment):
    return ROOT / f"solutions/{assignment}/{assignment}.ipynb"


@cache
def hidden_tests(assignment):
    return read_answer_key(solution_of(assignment)).tests


each_exercise = pytest.mark.parametrize(
    ("assignment", "exercise"),
    [
        pytest.param(assignment, exercise, id=f"{assignment}-{exercise.name}")
        for assignment, group in ASSIGNMENTS.items()
        for exercise in group
        if f'"check-{exercise.name}"' in solution_of(assignment).read_text("utf-8")  # still set
    ],
)


@cache
def all_samples(assignment):
    pattern = f"{assignment[3:].replace('-', '_')}/test_*_answers.py"
    files = [*ROOT.glob(f"tests/checks/{pattern}"), *ROOT.glob(f"solutions/tests/{pattern}")]
    return [sample for path in sorted(files) for sample in runpy.run_path(str(path))["samples"]]


@each_exercise
@pytest.mark.slow
def test_a_right_answer_in_any_style_earns_every_point(assignment, exercise):
    samples = [each for each in all_samples(assignment) if each.exercise == exercise.name]
    right = [each.answer for each in samples if each.verdict == "passed"]
    assert len(right) >= (1 if "counterexample" in exercise.name else 2)
    test = hidden_tests(assignment)[exercise.name]
    assert test.exercise is exercise
    pickle.dumps([case.arguments for case in test.cases])  # grading sends them to another process
    for answer in right:
        assert test.points(answer) == exercise.points, answer.__name__


@pytest.mark.parametrize("assignment", ASSIGNMENTS)
def test_every_known_mistake_has_a_sample(assignment):
    """Exercises of one assignment may share a mistake, and then one sample of it is enough."""
    known = {mistake.name for each in ASSIGNMENTS[assignment] for mistake in each.mistakes}
    assert known <= {sample.verdict for sample in all_samples(assignment)}
