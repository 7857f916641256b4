import csv
import json
import shutil
from functools import partial

import pytest

from course_lib.grading import grade_class
from course_lib.grading.execution.confinement import why_unconfined

SOLUTION = "solutions/01-attention/01-attention.ipynb"
RELEASE = "assignments/01-attention/01-attention.ipynb"


class Work:
    """A student's copy of 01-attention with every answer right, and ways to damage it."""

    def __init__(self, course):
        self.notebook = json.loads((course / RELEASE).read_bytes())
        self.cells = self.notebook["cells"]
        for cell, solved in zip(
            self.cells, json.loads((course / SOLUTION).read_bytes())["cells"], strict=True
        ):
            is_answer = cell["id"].startswith("answer-")
            cell["source"] = "".join((solved if is_answer else cell)["source"])
            cell["source"] = cell["source"].replace("YOUR ANSWER HERE", "A written answer.")

    def __getitem__(self, name):
        return next(cell for cell in self.cells if cell.get("id") == name)

    def set(self, name, source):
        self[name]["source"] = source
        return self

    def answer(self, name, body):
        return self.set(f"answer-{name}", f"def {name}(*arguments):\n    {body}")

    def add(self, source, *, before, kind="code"):
        self.cells.insert(self.cells.index(self[before]), {"cell_type": kind, "source": source})
        return self

    def remove(self, *names):
        for name in names:
            self.cells.remove(self[name])
        return self

    def text(self):
        return json.dumps(self.notebook, indent=1)

    def save(self, path, encoding="utf-8"):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(self.text(), encoding)


@pytest.fixture(scope="session")
def work(shipped):
    return partial(Work, shipped)


@pytest.fixture(scope="session")
def solution(shipped, pytestconfig):
    """The class report links to the chapters of the solution's own course."""
    chapters = "book/chapters"
    shutil.copytree(pytestconfig.rootpath / chapters, shipped / chapters, dirs_exist_ok=True)
    return shipped / SOLUTION


@pytest.fixture(scope="session")
def grade(solution):
    """Grade, and return the rows of grades.csv by student, and what was reported."""

    def grade(submissions, out, solution=solution, **options):
        reported = []
        options = {"jobs": 1, "unconfined": True} | options  # which matters only without bubblewrap
        grade_class(str(solution), submissions, out, report=reported.append, **options)
        with (out / "grades.csv").open(encoding="utf-8-sig", newline="") as file:
            return {row["student"]: row for row in csv.DictReader(file)}, "\n".join(reported)

    return grade


@pytest.fixture(scope="session")
def bubblewrap():
    if reason := why_unconfined():
        pytest.skip(reason)
