"""A file's bytes, unpacked if they are compressed, and what kind of file they are."""

import bz2
import gzip
import lzma
import re
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from course_lib.errors import CourseError

MAX_FILE_BYTES = 2**31  # after unpacking; each side of WMT 2014 English-German is under 1 GB
PACKED_SUFFIXES = (".gz", ".bz2", ".xz")
# Each kind of file is known by how it begins.
UNPACKERS: dict[bytes, Callable[..., Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY&SY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}
ZIP, PARQUET = rb"PK\x03\x04", rb"PAR1\x15"
SAVE_AS_CSV = 'Save the sentences from a spreadsheet program as "CSV UTF-8".'
NOT_TEXT = {
    ZIP: f"a zip archive, or a workbook or document. Unpack an archive.\n{SAVE_AS_CSV}",
    PARQUET: "a Parquet table. Give it alone, and not as one of two aligned files.",
    rb"\xd0\xcf\x11\xe0": f"an old or password-protected office document. {SAVE_AS_CSV}",
    rb"%PDF-": f"a PDF document. {SAVE_AS_CSV}",
    rb"\x28\xb5\x2f\xfd": "compressed with Zstandard. Unpack it first.",
    rb"7z\xbc\xaf|Rar!\x1a|(?s:.){257}ustar[\0 ]": "an archive. Unpack it first.",
}


class NotText(CourseError):
    """A file of another kind."""


def unpacked_name(path: Path) -> str:
    """The name without a suffix such as .gz."""
    return path.stem if path.suffix.lower() in PACKED_SUFFIXES else path.name


def read_bytes(path: Path) -> bytes:
    content = bytearray()
    try:
        require_size(path, path.stat().st_size)
        with path.open("rb") as raw:
            start = raw.peek(10)
            file = next((use(raw) for how, use in UNPACKERS.items() if re.match(how, start)), raw)
            while block := file.read(2**24):
                content += block
                require_size(path, len(content))
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        cause = getattr(error, "strerror", None) or error
        raise CourseError(f"Could not read {path}: {cause}.") from error
    return bytes(content)


def require_size(path: Path, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise CourseError(f"{path} holds more than the limit of {MAX_FILE_BYTES:,} bytes.")


def require_text(path: Path, content: bytes) -> None:
    for start, what in NOT_TEXT.items():
        if re.match(start, content):
            raise NotText(f"{path} is {what}")
