"""What a student sees, and what a check leaves behind."""

import math
import pickle
import sys
import warnings
from dataclasses import replace

import pytest
import torch

import course_lib
from course_lib.checks import check
from course_lib.checks.checking import check_cases, drawn_cases
from course_lib.checks.engine.exercise import Case
from course_lib.checks.engine.sections import SECTIONS
from course_lib.checks.engine.values import count_numbers
from course_lib.checks.exercises import ASSIGNMENTS, EXERCISES
from course_lib.checks.hidden import HiddenTest
from course_lib.errors import CourseError

each_exercise = pytest.mark.parametrize(
    "name",
    [
        pytest.param(exercise.name, id=f"{assignment}-{exercise.name}")
        for assignment, group in ASSIGNMENTS.items()
        for exercise in group
    ],
)


def scores(query, key):
    return query @ key.mT / query.size(-1) ** 0.5


def unscaled(query, key):
    return query @ key.mT


def test_a_right_answer_is_true_and_earns_every_point():
    result = check("attention_scores", scores)
    assert result and result.passed
    assert result.message.startswith("attention_scores: passed, 6 of 6 points")


def test_a_failure_gives_the_mistake_the_section_and_the_smallest_case():
    result = check("attention_scores", unscaled)
    assert not result
    for text in ["not scaled", "“Why the scores are scaled”", "[[0.5 3. ]]", "[[1. 6.]]"]:
        assert text in result.message


def test_parts_earn_their_points_separately():
    result = check("attention_scores", lambda query, key: query @ key.t() / key.size(-1) ** 0.5)
    assert result.points == 4
    assert "[x] one sequence" in result.message and "[ ] leading axes" in result.message


def test_an_unknown_mistake_gets_the_broken_property_and_no_guess():
    def attention(query, key, value, mask=None):
        weights = scores(query, key).sigmoid()
        return weights @ value, weights

    message = check("scaled_dot_product_attention", attention).message
    assert "add up to 1" in message and "See “" not in message


def test_an_exception_points_at_the_students_own_line():
    def helper(key):
        return key.transpose(7, 8)

    message = check("attention_scores", lambda query, key: helper(key)).message
    assert f"line {helper.__code__.co_firstlineno + 1}, in helper" in message
    assert "return key.transpose(7, 8)\n    IndexError" in message


@each_exercise
def test_a_stub_is_not_attempted(name):
    def stub(*arguments, **options):
        raise NotImplementedError

    result = check(name, stub)
    assert (result.status, result.points) == ("not attempted", 0)


@each_exercise
@pytest.mark.slow
def test_nonsense_earns_nothing_and_never_raises(name):
    tensors = [
        torch.tensor(1.0),
        torch.empty(0, 0),
        torch.ones(2, 2, dtype=torch.complex64),
        torch.ones(2, 2, device="meta"),
        torch.eye(2).to_sparse(),
        torch.ones(2, 2, dtype=torch.bfloat16),
    ]
    groups = [(tensor,) * count for tensor in tensors for count in (2, 3, 4)]
    for returned in [None, "text", [], [[]], {}, math.nan, -7, *tensors, *groups]:
        result = check(name, lambda *arguments, returned=returned: returned)
        assert (result.status, result.points) == ("failed", 0)
    for answer in [None, torch.ones(2), lambda *arguments: sys.exit(), lambda *, needed: 0]:
        assert check(name, answer).points == 0


@each_exercise
def test_every_part_has_a_case_to_follow_by_hand(name):
    def size(case):  # a whole layer's parameters are beyond any hand, and are not shown
        return count_numbers({k: v for k, v in case.arguments.items() if k != "parameters"})

    small = {case.part for case in drawn_cases(EXERCISES[name], 0) if size(case) <= 60}
    assert small == set(EXERCISES[name].parts)


def test_a_ready_made_function_is_refused_with_the_reason():
    result = check("causal_mask", course_lib.causal_mask)
    assert result.points == 0 and "ready-made `causal_mask`" in result.message


def test_an_unknown_name_gets_a_suggestion():
    with pytest.raises(CourseError, match="Did you mean 'causal_mask'"):
        check("casual_mask", scores)
    with pytest.raises(CourseError, match="name first"):
        check(scores, "attention_scores")


def test_students_text_is_escaped():
    def answer(length):
        print("<img src=x>")
        raise ValueError("<script>alert(1)</script>")

    page = check("causal_mask", answer)._repr_html_()
    assert "<script" not in page and "<img" not in page
    assert "&lt;script&gt;" in page and "&lt;img" in page


def test_prints_and_warnings_are_harmless_and_bounded(capsys):
    def noisy(query, key, function=scores):
        print("x" * 100_000, file=sys.stderr)
        warnings.warn("careful", stacklevel=1)
        return function(query, key)

    assert check("attention_scores", noisy).passed
    message = check("attention_scores", lambda *both: noisy(*both, unscaled)).message
    assert "xxxx" in message and len(message) < 3000
    assert capsys.readouterr() == ("", "")


def test_the_notebooks_settings_neither_matter_nor_change():
    state = torch.manual_seed(5).get_state()
    torch.set_default_dtype(torch.float64)
    try:
        with torch.inference_mode(), torch.device("meta"):
            assert check("attention_scores", scores).passed
    finally:
        torch.set_default_dtype(torch.float32)
    assert torch.equal(torch.get_rng_state(), state)


def test_hidden_cases_count_but_are_not_shown(capsys):
    def short_only(length):
        assert length < 777, f"too long: {length}"
        return torch.ones(length, length).tril().bool()

    long = Case("boolean", "777 tokens", {"length": 777})
    points = HiddenTest("causal_mask", [long], seed=1).points(short_only)
    assert check("causal_mask", short_only).passed
    assert points == 3 and type(points) is float
    assert "777" not in capsys.readouterr().out


def test_nbgrader_reads_a_result_as_its_points(monkeypatch):
    result = check("attention_scores", unscaled)
    assert repr(result) == result.message
    monkeypatch.setenv("NBGRADER_EXECUTION", "validate")
    assert float(repr(result)) == 0


@each_exercise
def test_a_case_can_be_sent_to_another_process(name):
    for case in drawn_cases(EXERCISES[name], 0):
        assert pickle.loads(pickle.dumps(case.arguments)).keys() == case.arguments.keys()


def test_a_check_that_would_test_nothing_is_an_error():
    exercise = EXERCISES["attention_scores"]
    cases = drawn_cases(exercise, 0)
    for too_few in [cases[:1], []]:
        with pytest.raises(RuntimeError, match="no cases"):
            check_cases(exercise, scores, too_few)
    with pytest.raises(RuntimeError, match="reference"):
        check_cases(replace(exercise, reference=lambda query, key: None), scores, cases)


@each_exercise
def test_every_diagnosis_cites_a_section_and_has_one_name(name):
    mistakes = EXERCISES[name].mistakes
    assert {mistake.section for mistake in mistakes} <= set(SECTIONS)
    assert len({mistake.name for mistake in mistakes}) == len(mistakes)


def test_no_two_exercises_share_a_name():
    assert len(EXERCISES) == sum(len(group) for group in ASSIGNMENTS.values())


@pytest.mark.parametrize("name", ["blockwise_sum_counterexample", "padded_sum_counterexample"])
def test_an_input_in_a_dtype_that_cannot_be_compared_still_gets_a_verdict(name):
    result = check(name, lambda: torch.full((1, 2, 4), 200.0).to(torch.float8_e4m3fn))
    assert "between -100 and 100" in result.message
