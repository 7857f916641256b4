"""What a students' copy says of its own exercises: which there are, and what each is worth.

It says so twice, in its opening table and in each test cell, so that either can be deleted, and it
needs no metadata. `course assign` writes both. Grading reads neither: it has the solution.
"""

import re
from typing import NamedTuple

from course_lib.checks.exercises import ASSIGNMENTS, EXERCISES
from course_lib.checks.notebooks.reading import POINTS, Cell, Notebook

TEST_PREFIX = "check-"  # the grade id of a library exercise's test cell is this and its name
TABLE = re.compile(r"^\| Part \| Exercises? \|.*(?:\n\|.*)*", re.MULTILINE)
TABLE_ROW = re.compile(rf"^\|.*\| `([\w-]+)` \| ({POINTS}) \|$", re.MULTILINE)
CHECK = re.compile(rf"""^check\(["'](\w+)["'], *\w+(?:, *points=({POINTS}))?\)""", re.MULTILINE)
TEST_COMMENT = re.compile(rf"^# Test of ([\w-]+), worth ({POINTS}) points?\.?$", re.MULTILINE)


class Outline(NamedTuple):
    points: dict[str, float]  # for every test, in order
    asserts: dict[str, str]  # the code of the ordinary test cells that have any


def read_outline(notebook: Notebook) -> Outline:
    text = "\n\n".join(cell.source for cell in notebook.cells if cell.kind != "code")
    rows = [row for table in TABLE.findall(text) for row in TABLE_ROW.findall(table)]
    points = {name: float(worth) for name, worth in rows}
    code = [cell for cell in notebook.cells if cell.kind == "code"]
    checks = [(cell, name, worth) for cell in code for name, worth in CHECK.findall(cell.source)]
    if not points and not any(worth for _, _, worth in checks):  # format 1
        points = {each.name: each.points for each in ASSIGNMENTS[notebook.assignment]}
    for cell, name, worth in checks:
        if cell.test_points is not None and cell.grade_id == TEST_PREFIX + name:
            points[name] = cell.test_points
        elif worth:
            points[name] = float(worth)
    asserts = {}
    for cell in code:
        if name := asserts_in(cell):
            [(_, worth), *_] = TEST_COMMENT.findall(cell.source) or [(name, 0)]
            points[name] = float(worth) if cell.test_points is None else cell.test_points
            if re.search(r"^\s*[^#\s]", cell.source, re.MULTILINE):
                asserts[name] = cell.source
    return Outline(points, asserts)


def asserts_in(cell: Cell) -> str | None:
    """The test's name, if this is an ordinary test cell and not a check of the library's."""
    if cell.kind != "code" or is_library_test(cell.source):
        return None
    if cell.grade_id and cell.test_points is not None:
        return name_of_asserts(cell.grade_id)
    comment = TEST_COMMENT.search(cell.source)
    return name_of_asserts(comment[1]) if comment else None


def is_library_test(source: str) -> bool:
    calls = re.findall(r"""^check\(\s*["'](\w+)""", source, re.MULTILINE)
    return "HiddenTest(" in source or any(name in EXERCISES for name in calls)


def name_of_asserts(grade_id: str) -> str:
    """It is never the name of one of the library's exercises."""
    name = grade_id.removeprefix(TEST_PREFIX)
    return f"{name}-test" if name in EXERCISES or not name else name
