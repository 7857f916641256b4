"""Tell from a file's name whose it is: Canvas's and Moodle's ways of naming, and the plain one."""

import re
import unicodedata
import zlib
from collections import Counter
from collections.abc import Iterable
from pathlib import PurePosixPath
from typing import Literal, NamedTuple

Platform = Literal["canvas", "moodle", "plain"]

CANVAS = re.compile(
    r"(?P<prefix>(?:(?P<name>\w*?)_)??(?P<late>LATE_)?(?P<id>anon_[A-Za-z0-9]+|\d+)_"
    r"(?:(?P<upload>\d+)_|(?=(?:text|link)\.html$)))(?P<file>.+)"
)
MOODLE = re.compile(
    r"(?P<prefix>(?P<name>[^/]*)_(?P<id>\d+)_assignsubmission_[a-z]+)_?/?(?P<file>.*)"
)


class Student(NamedTuple):
    name: str  # as grades.csv shows it
    platform: Platform = "plain"
    platform_id: str = ""

    @property
    def id(self) -> str:
        """nbgrader uses an id as a folder's name and as a pattern, so it has to be plain."""
        if self.platform != "plain":
            return f"{self.platform}-{self.platform_id}"
        plain = re.sub(r"[^\w.@+-]|^\.|\.$", "_", self.name)[:50]
        checksum = zlib.crc32(self.name.encode(errors="backslashreplace"))
        return plain if plain == self.name else f"{plain}-{checksum:08x}"

    @property
    def bare_name(self) -> str:
        """As the platform wrote it in the file's name."""
        return self.name.removesuffix(f" ({self.platform_id})")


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


def students_called(name: str, students: Iterable[Student]) -> list[Student]:
    """The instructor may type the ID that the report shows, the platform's id, or the name."""
    wanted, students = unicodedata.normalize("NFC", name.strip()), list(students)
    by_id = [each for each in students if each.id == wanted]
    return by_id or [each for each in students if wanted in (each.platform_id or None, each.name)]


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
