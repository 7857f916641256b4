"""Sort the files of a folder or a zip by student."""

import json
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from course_lib.checks.exercises import ASSIGNMENTS
from course_lib.errors import CourseError
from course_lib.grading import archives
from course_lib.grading.archives import Files, Open
from course_lib.grading.platforms import Student, Upload, identify, is_a_platforms

EXCHANGE_FILES = ("timestamp.txt", "submission_secret.txt")  # from nbgrader's collect step
NOT_THE_NAME = re.compile(r" ?\(\d+\)|-Copy\d+|^Untitled\d*|\.\w+$")  # from browsers and Jupyter


@dataclass
class Submission:
    student: Student
    files: dict[Upload, Open] = field(default_factory=dict)
    exchange_files: dict[str, Open] = field(default_factory=dict)

    @property
    def newest(self) -> Upload:
        nothing = Upload(self.student, "")
        return max(self.files, key=lambda upload: upload.order, default=nothing)

    @property
    def marked_late(self) -> bool:
        return self.newest.late

    def exchange_text(self, name: str) -> str:
        if name not in self.exchange_files:
            return ""
        content = archives.read(name, self.exchange_files[name])[:1000]
        return content.decode(json.detect_encoding(content), errors="replace")


@dataclass
class Intake:
    submissions: list[Submission]
    strays: list[str]  # files that are nobody's


@contextmanager
def open_submissions(path: Path, assignment: str) -> Iterator[Intake]:
    if path.is_dir():
        empty = [x.name for x in path.iterdir() if x.is_dir() and not archives.in_folder(x)]
        yield _by_student(archives.in_folder(path), empty, path, assignment)
    elif zipfile.is_zipfile(path):
        try:
            archive = zipfile.ZipFile(path)
        except (zipfile.BadZipFile, UnicodeError) as error:
            raise CourseError(f"{path} is a damaged zip. Download it again.") from error
        with archive:
            files = _unwrap(archives.in_zip(archive, path), assignment)
            yield _by_student(files, [], path, assignment)
    else:
        problem = "is not a folder or a complete zip" if path.exists() else "does not exist"
        raise CourseError(f"{path} {problem}.")


def _unwrap(files: Files, assignment: str) -> Files:
    """Zipping a folder puts everything inside one more folder, which is not a student."""
    if len({path.parts[0] for path in files}) != 1 or any(len(path.parts) < 2 for path in files):
        return files
    if any(map(is_a_platforms, files)):
        return files
    inner = {PurePosixPath(*path.parts[1:]): file for path, file in files.items()}
    return files if _is_one_students(inner, assignment) else inner


def _is_one_students(files: Files, assignment: str) -> bool:
    """A student's folder has a time stamp, or assignments' names where a class's has students'."""
    if any(PurePosixPath(folder, "timestamp.txt") in files for folder in ("", assignment)):
        return True
    names = {NOT_THE_NAME.sub("", path.parts[0]) for path in filter(_is_work, files)} - {""}
    return names <= ASSIGNMENTS.keys() or (len(names) == 1 and min(names).startswith(assignment))


def _is_work(path: PurePosixPath) -> bool:
    return ".ipynb" in path.name.lower() or path.suffix == ".zip"


def _by_student(files: Files, empty_folders: list[str], name: Path, assignment: str) -> Intake:
    inner = _unwrap(files, assignment)
    if any(map(is_a_platforms, inner)):  # unpacking a platform's zip may also add a folder
        files = inner
    if not any(map(_is_work, files)):
        raise CourseError(f"{name} holds no .ipynb notebooks.")
    nothing = [PurePosixPath(folder, "nothing") for folder in empty_folders]
    nothing = [path for path in nothing if not archives.is_clutter(path)]
    students: dict[str, Submission] = {}
    strays = []
    for path, upload in sorted(identify([*files, *nothing]).items()):
        if upload is None:
            strays.append(str(path))
            continue
        submission = students.setdefault(upload.student.id, Submission(upload.student))
        if path in nothing or _for_another_assignment(path, files, assignment):
            continue
        # On a platform, a file of such a name is the student's own, and could say anything.
        if path.name in EXCHANGE_FILES and upload.student.platform == "plain":
            submission.exchange_files[path.name] = files[path]
        else:
            submission.files[upload] = files[path]
    return Intake(sorted(students.values(), key=lambda each: each.student.name.casefold()), strays)


def _for_another_assignment(path: PurePosixPath, files: Files, assignment: str) -> bool:
    """nbgrader collects into STUDENT/ASSIGNMENT/, with a time stamp in each of those folders."""
    if len(path.parts) < 3 or path.parts[1] == assignment:
        return False
    return PurePosixPath(*path.parts[:2], "timestamp.txt") in files and path.parts[1] in ASSIGNMENTS
