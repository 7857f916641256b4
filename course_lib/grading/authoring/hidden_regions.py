"""Stop what nbgrader would hand out with an answer's or a hidden test's region."""

import re
from urllib.parse import unquote

from nbformat import NotebookNode
from nbgrader.utils import is_solution

from course_lib.errors import CourseError
from course_lib.grading.authoring.tasks import SOLUTION, quoted

KINDS = "SOLUTION|HIDDEN TESTS|MARK SCHEME"
MARK = re.compile(rf"(BEGIN|END) ({KINDS})")
REGION = re.compile(rf"BEGIN ({KINDS}).*?END \1", re.DOTALL)
LIKE_A_MARK = re.compile(r"(?im)^[ \t]*#+ *(?:begin|end)[ _-]*(?:solution|hidden).*")


def guard_hidden_regions(cells: list[NotebookNode]) -> None:
    """Call it on the way to a students' copy, since it takes the answers' pictures out."""
    for cell in cells:
        shown = REGION.sub(r"BEGIN \1", cell.source)
        _require_known_marks(cell, shown)
        if is_solution(cell) and SOLUTION not in cell.source:
            shown = ""
        if "attachments" in cell:
            pictures = cell.attachments.items()
            cell.attachments = {name: x for name, x in pictures if name in shown + unquote(shown)}


def _require_known_marks(cell: NotebookNode, shown: str) -> None:
    """nbgrader drops a lone END without a word, and leaves the lines above it."""
    for line in LIKE_A_MARK.findall(shown):
        if not MARK.search(line):
            raise CourseError(
                f"nbgrader does not know “{line.strip()}”, and students would see what it marks. "
                "Write BEGIN or END, and then SOLUTION or HIDDEN TESTS, in capitals."
            )
    for side, kind in MARK.findall(shown):
        if side == "END":
            raise CourseError(
                f"There is no BEGIN {kind} for an END {kind} in {quoted(cell)}, so students would "
                "see the lines above it. Check its spelling."
            )
