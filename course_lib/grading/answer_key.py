"""What grading needs from a solution notebook: its hidden tests, its points and its questions."""

import ast
import hashlib
import json
import re
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

import nbformat
import torch
from nbformat import NotebookNode
from nbgrader.utils import is_grade, is_solution

import course_lib
from course_lib.checks.exercises import ASSIGNMENTS
from course_lib.checks.hidden import HiddenTest
from course_lib.checks.notebooks.outline import TEST_PREFIX, is_library_test, name_of_asserts
from course_lib.checks.notebooks.plan import Plan, Statement, make_plan, statements_of
from course_lib.checks.notebooks.reading import Notebook, parse_notebook, read_notebook
from course_lib.checks.notebooks.session import pack
from course_lib.errors import CourseError
from course_lib.grading.authoring.derivation import derive, follows_edits
from course_lib.grading.authoring.tasks import HEADING, grade_id, is_test


@dataclass
class AnswerKey:
    """A test goes by its name, which for a library exercise is that of the student's function."""

    path: Path
    content: bytes  # the notebook, with whatever follows from its latest edits
    scheme: str  # changes only when a test cell or its points do
    points: dict[str, float] = field(default_factory=dict)  # for every graded cell, by grade id
    test_cells: dict[str, str] = field(default_factory=dict)  # every test's grade id, in order
    tested_by: dict[str, str] = field(default_factory=dict)  # from an answer's grade id to a test's
    tests: dict[str, HiddenTest] = field(default_factory=dict)  # the library's exercises
    asserts: dict[str, str] = field(default_factory=dict)  # the code of ordinary test cells
    public_cases: dict[str, bytes] = field(default_factory=dict)  # packed once for the whole class
    hidden_cases: dict[str, bytes] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.notebook = parse_notebook(self.content, self.path.name)

    @cached_property
    def imports(self) -> list[Statement]:
        """Run before each notebook, in case the student lost that cell."""
        cells = [cell for cell in self.notebook.cells if "imports" in cell.labels]
        return statements_of("\n".join(cell.source for cell in cells))

    @cached_property
    def given_helpers(self) -> set[str]:
        """What a cell of asserts may call that is in the students' copy already, and is no work."""
        given = [cell for cell in self.notebook.cells if cell.grade_id not in self.tested_by]
        plan = make_plan(replace(self.notebook, cells=given), [], self.asserts)
        return plan.defined - self.tests.keys()

    @cached_property
    def fingerprint(self) -> str:
        """It changes when the solution, the library or torch does."""
        digest = hashlib.sha256(torch.__version__.encode() + self.content)
        for path in sorted(Path(course_lib.__file__).parent.rglob("*.py")):
            digest.update(path.read_bytes())
        return digest.hexdigest()

    @property
    def questions(self) -> list[str]:
        """The grade ids of the cells that are marked by hand."""
        return [name for name in self.points if name not in self.test_cells.values()]

    @cached_property
    def titles(self) -> dict[str, str]:
        """By grade id: a test's name, or the numbered heading just above a written answer."""
        titles = {name: name for name in self.points}
        for above, cell in pairwise(self.notebook.cells):
            heading = HEADING.match(above.source)
            if cell.grade_id in self.questions and heading and heading[2]:
                titles[cell.grade_id] = f"{heading[2]}. {heading[3]}"
        return titles | {cell: name for name, cell in self.test_cells.items()}

    def plan(self, notebook: Notebook) -> Plan:
        plan = make_plan(notebook, list(self.tests), self.asserts)
        return replace(plan, attempted=plan.attempted - self.given_helpers)

    def plan_of_solution(self) -> Plan:
        """The solution as a student would hand it in, without its hidden tests."""
        cells = [replace(cell, source=visible(cell.source)) for cell in self.notebook.cells]
        return self.plan(replace(self.notebook, cells=cells))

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


def read_solution(path: Path) -> NotebookNode:
    """The notebook as nbgrader sees it."""
    cells = read_notebook(path).cells  # which says what is wrong with a file that is no notebook
    if not any(re.search("BEGIN (SOLUTION|HIDDEN TESTS)", cell.source) for cell in cells):
        raise CourseError(f"{path} has no hidden tests or answers. Use the notebook in solutions/.")
    return nbformat.reads(json.dumps(json.loads(path.read_bytes())), as_version=4)


def as_bytes(notebook: NotebookNode) -> bytes:
    return f"{nbformat.writes(notebook)}\n".encode()


def read_answer_key(path: Path) -> AnswerKey:
    solution = read_solution(path)
    if follows_edits(solution):
        derive(solution, read_notebook(path).assignment)
    return answer_key_of(solution, path)


def answer_key_of(solution: NotebookNode, path: Path) -> AnswerKey:
    key = AnswerKey(path, as_bytes(solution), _scheme(solution))
    answers: list[str] = []
    for cell in solution.cells:
        name = grade_id(cell)
        if is_grade(cell):
            key.points[name] = float(cell.metadata.nbgrader.points)
        if is_test(cell):
            _add_test(key, name, cell.source)
            key.tested_by |= dict.fromkeys(answers, name)
            answers = []
        elif is_solution(cell) and not is_grade(cell):
            answers.append(name)
    return key


def _add_test(key: AnswerKey, cell: str, source: str) -> None:
    if is_library_test(source):
        test = _hidden_test(source, cell, key.path)
        name, key.tests[test.exercise.name] = test.exercise.name, test
        key.public_cases[name] = pack(test.public_cases)
        key.hidden_cases[name] = pack(test.hidden_cases)
    else:
        name = name_of_asserts(cell)
        where = f"The test cell {cell} of {key.path}"
        try:
            statements = ast.parse(source).body
        except SyntaxError as error:
            raise CourseError(f"{where} must be plain Python, with no magics: {error}") from error
        if not statements:
            raise CourseError(f"{where} is empty, so anything would pass it.")
        key.asserts[name] = source
        key.public_cases[name], key.hidden_cases[name] = pack(visible(source)), pack(source)
    if key.test_cells.setdefault(name, cell) != cell:
        raise CourseError(f"Two tests of {key.path} are called {name}. Change the grade id of one.")


def visible(source: str) -> str:
    """A cell without its hidden tests."""
    return re.sub(r"(?ms)\n?^[^\n]*BEGIN HIDDEN TESTS.*?(END HIDDEN TESTS[^\n]*|\Z)", "", source)


def marking_scheme(solution: Path) -> str:
    return _scheme(read_solution(solution))


def _scheme(solution: NotebookNode) -> str:
    """Format 2 repeats a cell's points in its code, and that alone must change no stored hash."""
    graded = {}
    for cell in filter(is_grade, solution.cells):
        code = cell.source if is_test(cell) else ""
        if is_library_test(code):
            code = re.sub(r"(?m), (points|out_of)=[\d.]+(?=\)$)", "", code)
        graded[grade_id(cell)] = [float(cell.metadata.nbgrader.points), code]
    return hashlib.sha256(json.dumps(graded, sort_keys=True).encode()).hexdigest()


def _hidden_test(source: str, cell: str, path: Path) -> HiddenTest:
    namespace: dict[str, Any] = {}
    try:
        definitions: list[ast.stmt] = [
            node for node in ast.parse(source).body if isinstance(node, ast.FunctionDef)
        ]
        exec(compile(ast.Module(definitions, []), cell, "exec"), namespace)
        test: HiddenTest = namespace["hidden_test"]()
        name = test.exercise.name
    except Exception as error:
        raise CourseError(
            f"The test cell {cell} of {path} needs a working `hidden_test` function, as "
            f"solutions/README.md describes. It gave {type(error).__name__}: {error}"
        ) from error
    if cell != TEST_PREFIX + name:
        raise CourseError(f"The test cell {cell} of {path} must be called {TEST_PREFIX}{name}.")
    return test
