"""Every assignment can be graded with its answers in one process and its judge in another."""

from dataclasses import replace

import pytest

from course_lib.checks.exercises import ASSIGNMENTS
from course_lib.checks.notebooks.plan import make_plan
from course_lib.checks.notebooks.reading import read_notebook
from course_lib.grading.answer_key import TEST_PREFIX, read_answer_key
from course_lib.grading.execution.confinement import Limits, Sandbox, why_unconfined
from course_lib.grading.execution.verdicts import assess, run_notebook
from course_lib.grading.scoring.formgrader_notebook import damage
from course_lib.grading.scoring.written_answers import find_written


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
        given if (given.grade_id or "").startswith(TEST_PREFIX) else solved
        for given, solved in zip(release.cells, key.notebook.cells, strict=True)
    ]
    questions = [each for each in key.points if not each.startswith(TEST_PREFIX)]
    for notebook, status in [(replace(release, cells=cells), "passed"), (release, "not attempted")]:
        plan = make_plan(notebook, list(key.tests))
        runs = run_notebook(plan, key, sandbox, 120)
        assert {each.status for each in assess(runs, key)} == {status}
        assert plan.repairs == damage(notebook, release) == runs.public.notes() == []
        answers = find_written(notebook, release, questions).values()
        assert {(bool(each.text), each.note) for each in answers} == {(status == "passed", "")}
