"""The seeds and verdicts of `Sample.assert_verdict`, without the work that cannot change them.

Every case here builds a whole layer or stack, and most are the same for every seed.
"""

from dataclasses import replace

import pytest

from course_lib.checks import check
from course_lib.checks.checking import check_cases, drawn_cases
from course_lib.checks.exercises import find_exercise


def assert_passes(sample):
    exercise = find_exercise(sample.exercise)
    cases = dict.fromkeys(case for seed in sample.seeds for case in drawn_cases(exercise, seed))
    result = check_cases(replace(exercise, forbidden=()), sample.answer, cases)
    assert result, result.message
    assert check(sample.exercise, sample.answer), "The right answer was refused."


def assert_fails(sample):
    """The first part that fails decides which mistake is named, so the later ones are not run."""
    exercise = find_exercise(sample.exercise)
    for key, part in exercise.parts.items():
        alone = replace(exercise, parts={key: part}, forbidden=())
        draws = {
            tuple(case for case in drawn_cases(exercise, seed) if case.part == key)
            for seed in sample.seeds
        }
        results = [check_cases(alone, sample.answer, cases) for cases in draws]
        if not all(results):
            for result in results:
                assert (result.status, result.mistake) == ("failed", sample.verdict), result.message
            return
    pytest.fail("The wrong answer passed every part.")


@pytest.fixture
def assert_verdict():
    def judge(sample):
        if sample.verdict == "passed":
            assert_passes(sample)
        elif sample.verdict == "refused":
            sample.assert_verdict()
        else:
            assert_fails(sample)

    return judge
