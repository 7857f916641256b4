"""From a notebook's two runs to its verdicts."""

from contextlib import closing

import pytest

from course_lib.checks.notebooks.reading import parse_notebook
from course_lib.grading.answer_key import read_answer_key
from course_lib.grading.execution.confinement import Limits, Sandbox
from course_lib.grading.execution.verdicts import Runs, assess, run_notebook


@pytest.mark.slow
def test_a_failure_inherited_on_hidden_cases_points_to_the_earlier_exercise(work, solution):
    def run(notebook):
        plan = key.plan(parse_notebook(notebook.text().encode(), "work"))
        return run_notebook(plan, key, sandbox.session, 60)

    key = read_answer_key(solution)
    unscaled = work().answer("attention_scores", "return arguments[0] @ arguments[1].mT")
    with closing(Sandbox(Limits(), confined=False)) as sandbox:
        runs = Runs(run(work()).public, run(unscaled).hidden)
    results = {each.name: each for each in assess(runs, key)}
    assert "Mend `attention_scores` first" in results["scaled_dot_product_attention"].message
    assert "Mend" not in results["attention_scores"].message
