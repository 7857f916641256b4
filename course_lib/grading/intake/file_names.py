"""Tell from a file's name whose it is: Canvas's and Moodle's ways of naming, and the plain one."""

import re
import unicodedata
from collections import Counter
from pathlib import PurePosixPath
from typing import NamedTuple

from course_lib.grading.store.student import Student

CANVAS = re.compile(
    r"(?P<prefix>(?:(?P<name>\w*?)_)??(?P<late>LATE_)?(?P<id>anon_[A-Za-z0-9]+|\d+)_"
    r"(?:(?P<upload>\d+)_|(?=(?:text|link)\.html$)))(?P<file>.+)"
)
MOODLE = re.compile(
    r"(?P<prefix>(?P<name>[^/]*)_(?P<id>\d+)_assignsubmission_[a-z]+)_?/?(?P<file>.*)"
)


class Upload(NamedTuple):
    """What a file's path says about it."""

    student: Student
    file: str  # the name that the student gave it
    order: int = 0  # on Canvas, later uploads have larger numbers
    late: bool = False
    prefix: str = ""  # a file whose name starts so is returned to this student by the platform


def identify(paths: list[PurePosixPath]) -> dict[PurePosixPath, Upload | None]:
    """A platform's names are believed if most files have them. None marks a stray file."""
    notebooks = [path for path in paths if path.suffix.lower() == ".ipynb"]
    on_moodle = {path: upload for path in paths if (upload := _moodle(path))}
    for named in (on_moodle, _on_canvas(paths)):
        if named and 2 * sum(path in named for path in notebooks) >= len(notebooks):
            return {path: named.get(path) or _unnamed(path) for path in paths}
    stems = {_stem(path) for path in paths if len(path.parts) == 1}
    return {path: _plain(path, stems) for path in paths}


def is_a_platforms(path: PurePosixPath) -> bool:
    return bool(_moodle(path) or canvas_upload(path))


def _on_canvas(paths: list[PurePosixPath]) -> dict[PurePosixPath, Upload]:
    """In ada_224_01_work.ipynb and sam_224_01_work.ipynb, 224 is a course and not a student."""
    uploads = {path: upload for path in paths if (upload := canvas_upload(path))}
    names = Counter(student.id for student in {upload.student for upload in uploads.values()})
    return {path: upload for path, upload in uploads.items() if names[upload.student.id] == 1}


def canvas_upload(path: PurePosixPath | str) -> Upload | None:
    found = CANVAS.fullmatch(_text(path))
    if found is None:
        return None
    student = Student(f"{found['name'] or 'student'} ({found['id']})", "canvas", found["id"])
    order, late = int(found["upload"] or 0), bool(found["late"])
    return Upload(student, found["file"], order, late, found["prefix"] if order else "")


def _moodle(path: PurePosixPath) -> Upload | None:
    found = MOODLE.fullmatch(_text(path))
    if found is None:
        return None
    student = Student(f"{found['name']} ({found['id']})", "moodle", found["id"])
    prefix = f"{found['name']}_{found['id']}_assignsubmission_file_"
    return Upload(student, found["file"], prefix=prefix)


def _unnamed(path: PurePosixPath) -> Upload | None:
    """A notebook that someone has added to a platform's files is still somebody's work."""
    return _plain(path, set()) if path.suffix.lower() == ".ipynb" else None


def _plain(path: PurePosixPath, stems: set[str]) -> Upload | None:
    folder, _, inner = _text(path).partition("/")
    if inner:
        return Upload(Student(folder), inner)
    could_be_work = (".ipynb", ".zip", ".tar", ".json", ".py", ".pdf", ".html", ".docx")
    if not any(suffix.lower() in could_be_work for suffix in path.suffixes[-2:]):
        return None
    original = re.sub(r" ?\(\d+\)$", "", _stem(path))  # a second download of the same name
    return Upload(Student(original if original in stems else _stem(path)), folder)


def _stem(path: PurePosixPath) -> str:
    return re.sub(r"(?i)(\.ipynb|\.tar)?\.\w+$", "", _text(path))


def _text(path: PurePosixPath | str) -> str:
    """Macs store accents apart from their letters, and a file's name need not be valid text."""
    return unicodedata.normalize("NFC", str(path)).encode(errors="replace").decode()
