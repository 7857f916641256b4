"""The instructor's mended copies, each of which is graded in place of a student's notebook."""

from collections.abc import Collection
from pathlib import Path

from course_lib.errors import CourseError
from course_lib.grading.intake import archives
from course_lib.grading.intake.file_names import Student, canvas_upload, students_called
from course_lib.grading.store.records import Arrival
from course_lib.grading.store.workspace import Workspace


def find_mended(
    workspace: Workspace, students: Collection[Student]
) -> tuple[dict[Student, Path], list[str]]:
    """Return each student's copy, and the files that are not used."""
    top = workspace.root / "mended"
    folder = top / workspace.assignment
    paths = [folder / path for path in archives.in_folder(folder)]
    copies: dict[Student, list[Path]] = {}
    for path in paths:
        upload = canvas_upload(path.name)
        found = students_called(path.stem, students)
        found = found or [each for each in students if upload and each == upload.student]
        if len(found) == 1 and path.parent == folder and path.suffix.lower() == ".ipynb":
            copies.setdefault(found[0], []).append(path)
    for student, several in copies.items():
        if len(several) > 1:
            names = " and ".join(sorted(path.name for path in several))
            raise CourseError(f"In {folder}, {names} are both for {student.name}. Keep one.")
    used = {student: path for student, [path] in copies.items()}
    unused = {*paths, *top.glob("[!.]*.ipynb")} - set(used.values())
    return used, sorted(path.relative_to(workspace.root).as_posix() for path in unused)


def saved_at(copy: Path | None) -> int:
    return copy.stat().st_mtime_ns if copy else 0


def require_up_to_date(copy: Path, arrival: Arrival) -> None:
    if saved_at(copy) == arrival.outdated_copy:
        raise CourseError(
            f"New work has come in since the mended copy {copy.name} was saved. Delete the copy "
            "to grade the new work, or save it again to keep it."
        )
