"""What grading needs from a solution notebook: its hidden tests, its points and its questions."""

import ast
import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nbformat
import torch

import course_lib
from course_lib.checks.exercises import ASSIGNMENTS
from course_lib.checks.hidden import HiddenTest
from course_lib.checks.notebooks.plan import Statement, statements_of
from course_lib.checks.notebooks.reading import Notebook, read_notebook
from course_lib.checks.notebooks.session import pack
from course_lib.errors import CourseError

# The grade ids of an exercise's two cells are these, and then its name.
ANSWER_PREFIX, TEST_PREFIX = "answer-", "check-"
HIDDEN_TESTS = "### BEGIN HIDDEN TESTS"  # they run from here to the end of their cell


@dataclass(frozen=True)
class AnswerKey:
    path: Path
    notebook: Notebook
    tests: dict[str, HiddenTest]
    points: dict[str, float]  # for every graded cell, by its grade id
    public_cases: dict[str, bytes]  # packed once, for the whole class
    hidden_cases: dict[str, bytes]
    imports: list[Statement]  # run before each notebook, in case the student lost that cell
    fingerprint: str  # changes when the solution, the library or torch does
    scheme: str  # changes only when a test cell or its points do

    @property
    def assignment(self) -> str:
        return self.notebook.assignment

    @property
    def course_folder(self) -> Path:
        folder = self.path.resolve().parent
        return folder.parents[1] if folder.name == self.assignment else folder


def find_solution(assignment: str) -> Path:
    given = Path(assignment)
    notebook = f"{given.name}.ipynb"
    candidates = [given, given / notebook, Path("solutions", assignment, notebook)]
    solution = next((path for path in candidates if path.is_file()), None)
    if solution is None:
        raise CourseError(
            f"Cannot find the solution notebook for {assignment!r}. Run this in the course's "
            f"folder with one of {', '.join(ASSIGNMENTS)}, or give the notebook's path."
        )
    return solution


def read_answer_key(path: Path) -> AnswerKey:
    notebook = read_notebook(path)
    if not any(HIDDEN_TESTS in cell.source for cell in notebook.cells):
        raise CourseError(f"{path} has no hidden tests. Use the notebook in solutions/.")
    tests, points = {}, {}
    for cell in _cells(path):
        about = cell.metadata.get("nbgrader", {})
        if about.get("grade"):
            points[about["grade_id"]] = float(about["points"])
            if not about["solution"]:
                test = _hidden_test(cell.source, about["grade_id"], path)
                tests[test.exercise.name] = test
    imports = "\n".join(cell.source for cell in notebook.cells if "imports" in cell.labels)
    return AnswerKey(
        path,
        notebook,
        tests,
        points,
        {name: pack(test.public_cases) for name, test in tests.items()},
        {name: pack(test.hidden_cases) for name, test in tests.items()},
        statements_of(imports),
        _fingerprint(path),
        marking_scheme(path),
    )


def marking_scheme(solution: Path) -> str:
    graded = {
        about["grade_id"]: [float(about["points"]), "" if about["solution"] else cell.source]
        for cell in _cells(solution)
        if (about := cell.metadata.get("nbgrader", {})).get("grade")
    }
    return hashlib.sha256(json.dumps(graded, sort_keys=True).encode()).hexdigest()


def _cells(solution: Path) -> list[Any]:
    return list(nbformat.reads(solution.read_text(encoding="utf-8-sig"), as_version=4).cells)


def _hidden_test(source: str, grade_id: str, path: Path) -> HiddenTest:
    namespace: dict[str, Any] = {}
    try:
        definitions: list[ast.stmt] = [
            node for node in ast.parse(source).body if isinstance(node, ast.FunctionDef)
        ]
        exec(compile(ast.Module(definitions, []), grade_id, "exec"), namespace)
        test: HiddenTest = namespace["hidden_test"]()
        name = test.exercise.name
    except Exception as error:
        raise CourseError(
            f"The test cell {grade_id} of {path} needs a working `hidden_test` function, as "
            f"solutions/README.md describes. It gave {type(error).__name__}: {error}"
        ) from error
    if grade_id != TEST_PREFIX + name:
        raise CourseError(f"The test cell {grade_id} of {path} must be called {TEST_PREFIX}{name}.")
    return test


def _fingerprint(solution: Path) -> str:
    digest = hashlib.sha256(torch.__version__.encode())
    for path in [solution, *sorted(Path(course_lib.__file__).parent.rglob("*.py"))]:
        digest.update(path.read_bytes())
    return digest.hexdigest()
