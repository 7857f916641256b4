"""Sort the files of a folder or a zip by student."""

import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from course_lib.checks.exercises import ASSIGNMENTS
from course_lib.errors import CourseError
from course_lib.grading.intake import archives
from course_lib.grading.intake.archives import Files, Open
from course_lib.grading.intake.file_names import Student, Upload, identify, is_a_platforms
from course_lib.grading.store.records import Arrival
from course_lib.plain_text import decode_text

EXCHANGE_FILES = ("timestamp.txt", "submission_secret.txt")  # from nbgrader's collect step
# What people call files and folders that do not have a student's name.
NOBODYS_NAME = {
    *re.findall("[a-z]+", " ".join(ASSIGNMENTS)),
    *("assignment", "homework", "hw", "work", "notebook", "answers", "solution", "submission"),
    *("final", "draft", "copy", "of", "old", "new", "backup", "fixed", "done", "version", "v"),
    *("untitled", "scratch", "notes", "test", "tests", "experiments", "my", "mine", "ipynb"),
    *("class", "late", "submissions", "submitted", "week", "downloads"),
}

IsStudent = Callable[[str], bool]


@dataclass
class Submission:
    student: Student
    files: dict[Upload, Open] = field(default_factory=dict)
    exchange_files: dict[str, Open] = field(default_factory=dict)
    zipped: str = ""  # when Moodle made the zip
    # These are known once it has been set beside what the output folder holds.
    arrival: Arrival = field(default_factory=Arrival)
    mended: Path | None = None

    @property
    def marked_late(self) -> bool:
        return bool(self.files) and max(self.files, key=lambda upload: upload.order).late

    def exchange_text(self, name: str) -> str:
        if name not in self.exchange_files:
            return ""
        return decode_text(archives.read(name, self.exchange_files[name])[:1000]).text


@dataclass
class Intake:
    submissions: list[Submission]
    strays: list[str]  # files that are nobody's


@contextmanager
def open_submissions(
    path: Path, assignment: str, is_student: IsStudent = lambda name: False
) -> Iterator[Intake]:
    """`is_student` tells whether a name is already known as that of one of the class."""
    if path.is_dir():
        files = archives.in_folder(path)
        if _is_wrapped(files):
            files = _inside_one_folder(files)
        empty = [x.name for x in path.iterdir() if x.is_dir() and not archives.in_folder(x)]
        owned = _as_one_students(files, path.resolve().name, assignment, is_student)
        yield _by_student(owned or files, [] if owned else empty, path, assignment)
    elif zipfile.is_zipfile(path):
        try:
            archive = zipfile.ZipFile(path)
        except (zipfile.BadZipFile, UnicodeError) as error:
            raise CourseError(f"{path} is a damaged zip. Download it again.") from error
        with archive:
            files = _unwrap(archives.in_zip(archive, path), assignment, is_student)
            files = _as_one_students(files, path.stem, assignment, is_student) or files
            intake = _by_student(files, [], path, assignment)
            zipped = max(entry.date_time for entry in archive.infolist())
            for each in intake.submissions:  # Moodle dates every entry with the time of zipping
                if each.student.platform == "moodle":
                    each.zipped = "{:04}-{:02}-{:02} {:02}:{:02}:{:02}".format(*zipped)
            yield intake
    else:
        raise CourseError(f"{path} is not a folder or a complete zip.")


def _inside_one_folder(files: Files) -> Files:
    """Nothing, unless one folder holds them all."""
    if len({path.parts[0] for path in files}) != 1 or any(len(path.parts) < 2 for path in files):
        return {}
    return {PurePosixPath(*path.parts[1:]): file for path, file in files.items()}


def _is_wrapped(files: Files) -> bool:
    """Unpacking a zip may add a folder, which is surely no student's."""
    inner = _inside_one_folder(files)
    if not inner or any(map(is_a_platforms, files)):
        return False
    return any(map(is_a_platforms, inner)) or _names_nobody(min(files).parts[0])


def _unwrap(files: Files, assignment: str, is_student: IsStudent) -> Files:
    """Zipping a folder puts everything inside one more folder, which may not be a student."""
    inner = _inside_one_folder(files)
    if not inner or any(map(is_a_platforms, files)):
        return files
    is_theirs = _is_one_students(inner, min(files).parts[0], assignment, is_student)
    return files if is_theirs and not _is_wrapped(files) else inner


def _as_one_students(files: Files, name: str, assignment: str, is_student: IsStudent) -> Files:
    """What was given may be one student's own folder or zip, which then has their name."""
    if not _is_one_students(files, name, assignment, is_student):
        return {}
    return {name / path: file for path, file in files.items()}


def _is_one_students(files: Files, name: str, assignment: str, is_student: IsStudent) -> bool:
    """A student's folder has a time stamp, or their name, or files that name no student."""
    names = {re.sub(r"\.\w+$", "", path.parts[0]) for path in filter(_is_work, files)} - {name}
    if not names or any(map(is_a_platforms, files)) or any(map(is_student, names)):
        return False
    if any(PurePosixPath(folder, "timestamp.txt") in files for folder in ("", assignment)):
        return True
    if is_student(name) and not _names_nobody(name):
        return True
    own_name = re.compile(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])")
    return all(_names_nobody(own_name.sub("my", each)) for each in names)


def _names_nobody(name: str) -> bool:
    """A long number, or a number alone, may be a student's id."""
    words = set(re.findall(r"[^\W\d_]+", name.casefold()))
    return bool(words) and words <= NOBODYS_NAME and not re.search(r"\d{3}", name)


def _is_work(path: PurePosixPath) -> bool:
    return ".ipynb" in path.name.lower() or path.suffix.lower() in archives.SUFFIXES


def _by_student(files: Files, empty_folders: list[str], name: Path, assignment: str) -> Intake:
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
