"""Stored files: written whole or not at all, and read with errors that name them."""

import json
import os
import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from torch import OutOfMemoryError

from course_lib.errors import CourseError

PARTIAL_SUFFIX = ".partial"
INCOMING, DELETED = ".incoming", ".deleted"
REPLACE_RETRIES = 20
WRONG_CONTENT = KeyError, AttributeError, ValueError, TypeError, RuntimeError, SafetensorError


def write_atomically(path: Path, content: bytes) -> None:
    """A crash leaves the old version of the file or the new one, never half of either."""
    partial = path.with_name(path.name + PARTIAL_SUFFIX)
    try:
        _write(partial, content)
        _replace(partial, path)
    except OSError as error:
        with suppress(OSError):
            partial.unlink()
        raise CourseError(f"Could not write {path}: {error.strerror}.") from error


def write_together(folder: Path, files: Mapping[str, bytes | None]) -> None:
    """Replace a group of files, all of them or none. None deletes a file.

    They gather in a hidden folder, and renaming that folder is the moment at which they count.
    Whoever reads such a group calls `finish_writing` first.
    """
    finish_writing(folder)
    partial = folder / (INCOMING + PARTIAL_SUFFIX)
    shutil.rmtree(partial, ignore_errors=True)
    try:
        for name, content in files.items():
            if content is not None:
                _write(partial / name, content)
            elif (folder / name).exists():
                _write(partial / (name + DELETED), b"")
        _replace(partial, folder / INCOMING)
    except OSError as error:
        shutil.rmtree(partial, ignore_errors=True)
        raise CourseError(f"Could not write in {folder}: {error.strerror}.") from error
    finish_writing(folder)


def finish_writing(folder: Path) -> None:
    """Move a complete group into place, which a crash may have left half done."""
    try:
        for path in list((folder / INCOMING).glob("*")):
            with suppress(FileNotFoundError):  # a reader and the writer may both be at it
                if path.suffix == DELETED:
                    (folder / path.stem).unlink(missing_ok=True)
                    path.unlink()
                else:
                    _replace(path, folder / path.name)
    except OSError as error:
        raise CourseError(f"Could not write in {folder}: {error.strerror}.") from error
    with suppress(OSError):
        (folder / INCOMING).rmdir()


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def _replace(new: Path, old: Path) -> None:
    # On Windows a file can't be replaced while a virus scanner or a syncing program has it open.
    for _ in range(REPLACE_RETRIES):
        with suppress(PermissionError):
            new.replace(old)
            return
        time.sleep(0.25)
    new.replace(old)


def write_json(path: Path, content: dict[str, Any]) -> None:
    write_atomically(path, as_json(content))


def as_json(content: dict[str, Any]) -> bytes:
    return (json.dumps(content, indent=2, ensure_ascii=False) + "\n").encode()


def require_format(path: Path, content: Any, newest: int) -> None:
    """Refuse content with no format version, or with one from a later release."""
    version = content.get("format_version") if isinstance(content, dict) else None
    if not isinstance(version, int) or version < 1:
        raise CourseError(f"{path} has no format_version, so it was not written by this course.")
    if version > newest:
        raise CourseError(
            f"{path} is in format {version}, and this release reads formats up to {newest}. "
            "Install a newer release of the course."
        )


@contextmanager
def reading(path: Path) -> Iterator[Path]:
    """Turn whatever goes wrong with a stored file's content into an error that names the file."""
    try:
        yield path
    except FileNotFoundError as error:
        raise CourseError(f"{path.parent} has no {path.name}. Is it the right folder?") from error
    except OutOfMemoryError:
        raise  # a full GPU is no fault of the file's
    except OSError as error:
        raise CourseError(f"Could not read {path}: {error.strerror}.") from error
    except WRONG_CONTENT as error:
        cause = str(error).partition("\n")[0].rstrip(". ")
        if isinstance(error, KeyError):
            cause = f"it lacks {cause}"
        raise CourseError(f"{path} is damaged ({cause}). Restore it from a copy.") from error
