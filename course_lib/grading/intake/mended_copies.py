"""The instructor's mended copies, each of which is graded in place of a student's notebook."""

import zlib
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from course_lib.errors import CourseError
from course_lib.grading.answer_key import AnswerKey
from course_lib.grading.intake import archives
from course_lib.grading.intake.download import StudentFiles
from course_lib.grading.intake.file_names import Upload, canvas_upload
from course_lib.grading.intake.submission import Submission, content_of, read_submission
from course_lib.grading.store.student import Student, id_of
from course_lib.grading.store.workspace import Workspace


def find_mended(
    workspace: Workspace, students: Collection[Student]
) -> tuple[dict[str, Path], list[str]]:
    """Return the copy for each student's id, and the files that are not used."""
    folder = workspace.root / "mended" / workspace.assignment
    paths = sorted(folder / path for path in archives.in_folder(folder))
    copies: dict[str, Path] = {}
    for path in paths:
        upload = canvas_upload(path.name)
        id = id_of(path.stem, students) or (upload and id_of(upload.student.id, students))
        if id and path.parent == folder and path.suffix.lower() == ".ipynb":
            if id in copies:
                names = f"{copies[id].name} and {path.name}"
                raise CourseError(f"In {folder}, {names} are both for {id}. Keep one.")
            copies[id] = path
    unused = {*paths, *folder.parent.glob("[!.]*.ipynb")} - set(copies.values())
    return copies, [path.relative_to(workspace.root).as_posix() for path in unused]


def with_mended_copy(own: Submission, path: Path, key: AnswerKey, is_new: bool) -> Submission:
    """A copy that was there before the student's new work must not hide that work."""
    files = StudentFiles(own.student, {Upload(own.student, path.name): lambda: path.open("rb")})
    copy, checksum = read_submission(files, key), zlib.crc32(path.read_bytes())
    arrival, theirs, ours = own.arrival, own.notebook, copy.notebook
    if is_new and not (theirs and ours and content_of(theirs) == content_of(ours)):
        arrival = replace(arrival, outdated_copy=checksum)
    if arrival.outdated_copy == checksum:
        copy.notebook = None
        copy.problem = (
            f"New work has come in since the mended copy {path.name} was made. Delete the copy to "
            "grade the new work. To keep the copy, change it, if only by a space."
        )
    copy.repairs = ["The instructor's mended copy was graded in place of the submission."]
    return replace(copy, arrival=arrival, exchange_files=own.exchange_files, is_mended=True)
