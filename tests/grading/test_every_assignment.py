"""Every assignment can be graded with its answers in one process and its judge in another."""

from dataclasses import replace

import pytest

from course_lib.checks.exercises import ASSIGNMENTS
from course_lib.checks.notebooks.reading import read_notebook
from course_lib.grading.answer_key import read_answer_key
from course_lib.grading.execution.confinement import Limits, Sandbox, why_unconfined
from course_lib.grading.execution.verdicts import assess, run_notebook
from course_lib.grading.scoring.formgrader_notebook import damage
from course_lib.grading.scoring.written_answers import find_written

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def sandbox():
    sandbox = Sandbox(Limits(), confined=not why_unconfined(), preload=["torch._dynamo"])
    yield sandbox
    sandbox.close()


@pytest.mark.parametrize("name", ASSIGNMENTS)
def test_the_solution_earns_every_point_and_the_release_none(name, sandbox, pytestconfig):
    key = read_answer_key(pytestconfig.rootpath / f"solutions/{name}/{name}.ipynb")
    release = read_notebook(pytestconfig.rootpath / f"assignments/{name}/{name}.ipynb")
    cells = [
        given if given.grade_id in key.test_cells.values() else solved
        for given, solved in zip(release.cells, key.notebook.cells, strict=True)
    ]
    for notebook, status in [(replace(release, cells=cells), "passed"), (release, "not attempted")]:
        plan = key.plan(notebook)
        runs = run_notebook(plan, key, sandbox.session, 120)
        results = assess(runs, key)
        assert {each.passed for each in results} == {status == "passed"}
        assert {each.status for each in results if each.name in key.tests} <= {status}
        assert plan.repairs == damage(notebook, release) == []
        assert key.asserts or runs.public.notes() == []  # an instructor's answer may be a bare line
        answers = find_written(notebook, release, key.questions).values()
        assert {(bool(each.text), each.note) for each in answers} <= {(status == "passed", "")}
