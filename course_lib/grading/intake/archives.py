"""List the files of a folder, a zip or a tar. Nothing is changed or unpacked."""

import io
import tarfile
import zipfile
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import IO, Any

from course_lib.checks.notebooks.reading import MOST_BYTES
from course_lib.errors import CourseError

MOST_FILES = 20_000
MOST_UNPACKED_BYTES = 10_000_000_000
CLUTTER = {"__MACOSX", "__pycache__", "Thumbs.db", "desktop.ini"}
HAS_UTF8_NAME = 0x800
SUFFIXES = (".zip", ".tar", ".tgz", ".gz", ".bz2", ".xz")

Open = Callable[[], IO[bytes]]
Files = dict[PurePosixPath, Open]


def in_folder(folder: Path) -> Files:
    paths = list(islice(folder.rglob("*"), MOST_FILES + 1))
    if len(paths) > MOST_FILES:
        raise CourseError(f"{folder} is over the limit of {MOST_FILES:,} files.")
    files: Files = {
        PurePosixPath(path.relative_to(folder).as_posix()): partial(_open_unless_link, path)
        for path in paths
        if path.is_file() or path.is_symlink()
    }
    return {path: file for path, file in files.items() if not is_clutter(path)}


def _open_unless_link(path: Path) -> IO[bytes]:
    if path.is_symlink():
        raise CourseError("it is a link, which could lead to the solution or to another's work")
    return path.open("rb")


def in_zip(archive: zipfile.ZipFile, name: object) -> Files:
    entries = archive.infolist()
    if len(entries) > MOST_FILES or sum(each.file_size for each in entries) > MOST_UNPACKED_BYTES:
        raise _over_the_limit(name)
    files: Files = {}
    for entry in entries:
        path = PurePosixPath(_name(entry).replace("\\", "/"))
        if path.is_absolute() or ".." in path.parts or entry.filename[1:3] in (":/", ":\\"):
            raise CourseError(f"{name} has a path that leaves its folder: {entry.filename!r}.")
        if path.parts and not entry.filename.endswith(("/", "\\")) and not is_clutter(path):
            if path in files:  # a zip can hold a name twice, and either could be the work
                path = path.with_stem(f"{path.stem} ({len(files)})")
            files[path] = partial(archive.open, entry)
    return files


def in_archive(name: str, open_file: Open) -> Files | None:
    """The files in a student's own zip or tar, or None if this is neither."""
    suffix = PurePosixPath(name).suffix.lower()
    if suffix not in SUFFIXES:
        return None
    content = io.BytesIO(read(name, open_file))
    try:
        if suffix == ".zip":
            return in_zip(zipfile.ZipFile(content), name)
        return _in_tar(content, name) if tarfile.is_tarfile(content) else None
    except CourseError:
        raise
    except Exception as error:  # each kind of damage raises something different
        raise CourseError(f"{name} is a damaged archive, or is too large.") from error


def _in_tar(content: IO[bytes], name: str) -> Files:
    archive = tarfile.open(fileobj=content)  # noqa: SIM115
    files: dict[PurePosixPath, Any] = {}
    for count, member in enumerate(archive, 1):  # to reach a member is to unpack those before it
        if count > MOST_FILES or member.offset_data + member.size > MOST_UNPACKED_BYTES:
            raise _over_the_limit(name)
        if member.isfile() and not is_clutter(path := PurePosixPath(member.name)):
            files[path] = partial(archive.extractfile, member)
    return files


def _over_the_limit(name: object) -> CourseError:
    return CourseError(
        f"{name} is over the limit of {MOST_FILES:,} files or "
        f"{MOST_UNPACKED_BYTES // 10**9} GB unpacked. Grade it in smaller parts."
    )


def _name(entry: zipfile.ZipInfo) -> str:
    """Many programs write names in UTF-8 without saying so, and Python then misreads them."""
    if not entry.flag_bits & HAS_UTF8_NAME:
        with suppress(UnicodeError):
            return entry.filename.encode("cp437").decode()
    return entry.filename


def read(name: str, open_file: Open) -> bytes:
    """At most one byte more than a notebook may have."""
    try:
        with open_file() as file:
            content = bytearray()
            while len(content) <= MOST_BYTES and (block := file.read(2**20)):
                content += block
            return bytes(content)
    except Exception as error:  # each kind of damage to a zip raises something different
        raise CourseError(f"Cannot read {name}: {error}.") from error


def is_clutter(path: PurePosixPath) -> bool:
    return any(part.startswith((".", "~$")) or part in CLUTTER for part in path.parts)
