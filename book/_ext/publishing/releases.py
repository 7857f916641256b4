"""Refuse to publish a students' copy that was not generated again after its solution changed."""

from pathlib import Path

import nbformat
from nbformat import NotebookNode

from course_lib.errors import CourseError
from course_lib.files import reading
from course_lib.grading.answer_key import read_solution
from course_lib.grading.authoring.derivation import derive, follows_edits
from course_lib.grading.students_copy import students_copy


def require_current_releases(root: Path) -> None:
    for folder in sorted(root.glob("assignments/[!.]*/")):
        name = folder.name
        solution = read_solution(root / "solutions" / name / f"{name}.ipynb")
        if follows_edits(solution):
            derive(solution, name)
        with reading(folder / f"{name}.ipynb") as path:
            release = nbformat.read(path, as_version=4)
        if _cells(release) != _cells(students_copy(solution, root)):
            raise CourseError(
                f"assignments/{name}/{name}.ipynb is not what its solution gives. "
                f"Run: course assign {name}"
            )


def _cells(notebook: NotebookNode) -> list[tuple[str, object]]:
    return [(cell.source, cell.metadata.get("nbgrader")) for cell in notebook.cells]
