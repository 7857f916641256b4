"""Files named for their languages."""

import re
from collections.abc import Collection
from pathlib import Path

from course_lib.data.unpacking import PACKED_SUFFIXES, unpacked_name
from course_lib.errors import CourseError
from course_lib.notices import option

DEFAULT_PAIR = ("en", "de")
FORMATS = {
    "txt",
    "tsv",
    "tab",
    "csv",
    "json",
    "jsonl",
    "ndjson",
    "tmx",
    "parquet",
    "xlsx",
    "xls",
    "zip",
}


def files_in(folder: Path) -> list[Path]:
    try:
        return sorted(f for f in folder.iterdir() if f.is_file() and not f.name.startswith("."))
    except OSError:
        return []


def endings(stem: Path) -> list[str]:
    """What follows `stem` in the names of files: "de" for lessons.de or lessons.de.gz."""
    pattern = re.escape(stem.name) + r"\.(\w+)"
    matches = (re.fullmatch(pattern, unpacked_name(file)) for file in files_in(stem.parent))
    return sorted({match[1] for match in matches if match and match[1].lower() not in FORMATS})


def default_pair(place: Path, languages: Collection[str]) -> tuple[str, str]:
    if set(DEFAULT_PAIR) <= set(languages):
        return DEFAULT_PAIR
    if len(languages) != 2:
        raise CourseError(
            f"{place} has files for {', '.join(languages)}. It needs two languages: add a file, "
            f"or choose two with {option('pair')}."
        )
    source, target = sorted(languages, key=lambda language: language != "en")
    return source, target


def find_file(stem: Path, ending: str) -> Path | None:
    options = [stem.with_name(f"{stem.name}.{ending}{packed}") for packed in ("", *PACKED_SUFFIXES)]
    found = [option for option in options if option.is_file()]
    if len(found) > 1:
        raise CourseError(f"Both {found[0]} and {found[1]} exist. Keep one of them.")
    return found[0] if found else None
