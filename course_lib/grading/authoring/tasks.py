"""Find the exercises of a solution notebook, and give new cells their nbgrader metadata."""

import ast
import re
from collections import Counter
from dataclasses import dataclass, field

from nbformat import NotebookNode, from_dict
from nbgrader.utils import is_grade, is_solution

from course_lib.checks.notebooks.definitions import binds, definitions
from course_lib.checks.notebooks.magics import plain_python
from course_lib.checks.notebooks.outline import CHECK, TEST_COMMENT, TEST_PREFIX, is_library_test
from course_lib.errors import CourseError

HEADING = re.compile(r"\s*(#+) (?!BEGIN )(?:(\d+)\. )?(.*)")
POINTS_LINE = re.compile(r"^[*_]*(-?[\d.,]+) points?\b", re.MULTILINE)
SOLUTION = "BEGIN SOLUTION"


@dataclass
class Task:
    """The cells from one heading to the next."""

    part: str  # the last heading of the second level
    title: str
    number: int  # as it stands in the heading, or 0
    is_exercise: bool
    cells: list[NotebookNode] = field(default_factory=list)

    @property
    def graded(self) -> list[NotebookNode]:
        return [cell for cell in self.cells if is_grade(cell)]


def grade_id(cell: NotebookNode) -> str:
    return str(cell.metadata.get("nbgrader", {}).get("grade_id", ""))


def is_test(cell: NotebookNode) -> bool:
    return is_grade(cell) and not is_solution(cell)


def parsed(cell: NotebookNode) -> list[ast.stmt]:
    try:
        return ast.parse(plain_python(cell.source)).body if cell.cell_type == "code" else []
    except SyntaxError as error:
        raise CourseError(f"Line {error.lineno} of {quoted(cell)}: {error.msg}.") from error


def quoted(cell: NotebookNode) -> str:
    """Jupyter shows no name for a cell."""
    first_line = cell.source.strip().partition("\n")[0]
    return f"the cell that begins “{first_line[:50]}”"


def find_tasks(cells: list[NotebookNode]) -> list[Task]:
    """A cell that was pasted has the grade id of its original, and is labelled afresh."""
    copies = Counter(map(grade_id, cells))
    tasks = [Task("", "", 0, is_exercise=False)]
    pasted = []
    for cell in cells:
        if copies[grade_id(cell)] > 1 and cell.get("id") != grade_id(cell):
            pasted += [cell] if is_solution(cell) or is_grade(cell) else []
            cell.metadata.pop("nbgrader", None)
        heading = HEADING.match(cell.source)
        if heading and cell.cell_type == "markdown" and not is_solution(cell):
            marks, number, title = heading.groups()
            is_exercise = len(marks) > 2 and bool(number or POINTS_LINE.search(cell.source))
            if len(marks) <= 3 or is_exercise:
                part = title if len(marks) == 2 else tasks[-1].part
                tasks.append(Task(part, title.strip(), int(number or 0), is_exercise))
        tasks[-1].cells.append(cell)
    for task in tasks:
        _label_new_cells(task)
    if unmarked := [cell for cell in pasted if not grade_id(cell)]:
        raise CourseError(
            f"Students would see all of {quoted(unmarked[0])}, which is a copy of an answer or a "
            "test, or was copied. Mark it as one, or move its text to a new cell."
        )
    for task in tasks:
        _require_whole(task)
    for name, count in Counter(filter(None, map(grade_id, cells))).items():
        if count > 1:
            raise CourseError(f"Two cells would be called {name}. Rename or delete one's function.")
    return [task for task in tasks if task.graded]


def _label_new_cells(task: Task) -> None:
    name = "-".join(re.findall("[a-z0-9]+", task.title.lower()))[:40]
    for cell in task.cells:
        is_new = not grade_id(cell)
        if cell.cell_type != "code":
            if is_new and (SOLUTION in cell.source or "**Model answer" in cell.source):
                _label(cell, f"explain-{name}", grade=True, solution=True)
        elif SOLUTION in cell.source:
            body = parsed(cell)
            defined = [x for node in body for x in definitions(node)]
            name = [name, *(defined or [x for node in body for x in sorted(binds(node))])][-1]
            if is_new:
                _label(cell, f"answer-{name}", grade=False, solution=True)
        elif is_new and _looks_like_a_test(cell, task):
            named = CHECK.search(cell.source) or TEST_COMMENT.search(cell.source)
            _label(cell, TEST_PREFIX + (named[1] if named else name), grade=True, solution=False)


def _looks_like_a_test(cell: NotebookNode, task: Task) -> bool:
    if "BEGIN HIDDEN TESTS" in cell.source or TEST_COMMENT.search(cell.source):
        return True
    is_awaited = task.is_exercise and not task.graded and any(map(is_solution, task.cells))
    return is_awaited and ("assert" in cell.source or is_library_test(cell.source))


def _label(cell: NotebookNode, name: str, *, grade: bool, solution: bool) -> None:
    about = {"grade_id": name, "grade": grade, "solution": solution, "locked": not solution}
    cell.metadata.nbgrader = from_dict(about | {"schema_version": 3, "task": False})
    if "id" in cell:
        cell.id = name[:64]


def _require_whole(task: Task) -> None:
    answers = [cell for cell in task.cells if is_solution(cell)]
    if task.is_exercise and not answers:
        raise CourseError(
            f"“{task.title}” has no answer between ### BEGIN SOLUTION and ### END SOLUTION. "
            "Mark its answer so or, to drop the exercise, delete all its cells."
        )
    if task.is_exercise and is_solution(task.cells[0]):
        raise CourseError(f"Move the answer of “{task.title}” to a cell of its own.")
    if answers and not task.graded:
        raise CourseError(
            f"No test follows {quoted(answers[0])}. Add a cell of asserts, and a heading with its "
            "points above them both or, to drop the exercise, delete all its cells."
        )
    for cell in filter(is_test, task.cells):
        if is_library_test(cell.source) and _has_asserts(cell):
            raise CourseError(f"Move the asserts of {quoted(cell)} to a test cell of their own.")
    for cell in task.cells:
        if task.is_exercise and not grade_id(cell) and _has_asserts(cell):
            raise CourseError(
                f"The asserts of {quoted(cell)} would not be graded. Begin it with a line such as "
                "`# Test of its-name, worth 2 points.`, or move it under a heading of its own."
            )


def _has_asserts(cell: NotebookNode) -> bool:
    return any(isinstance(statement, ast.Assert) for statement in parsed(cell))
