"""Public corpora are fetched, never shipped, and each file is held to its checksum."""

import os
from pathlib import Path

import pooch

from course_lib.errors import CourseError


class Unavailable(CourseError):
    """A corpus is not on this machine, and could not be fetched."""

    def __init__(self, cause: str, remedy: str = "") -> None:
        super().__init__(cause, remedy)
        self.cause, self.remedy = cause, remedy

    def __str__(self) -> str:
        return f"{self.cause}\n{self.remedy}"


def cache_folder(corpus: str) -> Path:
    return Path(pooch.os_cache("build-the-transformer")) / corpus


def locate(corpus: str, url: str, sha256: str, remedy: str) -> Path:
    """The file in $COURSE_DATA/`corpus`, or else in the cache, to which it is downloaded once."""
    name = url.rpartition("/")[2]
    if folder := os.environ.get("COURSE_DATA"):
        supplied = Path(folder).expanduser() / corpus / name
        if supplied.is_file():
            if pooch.file_hash(str(supplied)) != sha256:
                raise CourseError(
                    f"{supplied} is not the published file: its checksum differs. "
                    f"Replace it with {url}"
                )
            return supplied
    try:
        return Path(pooch.retrieve(url, sha256, fname=name, path=cache_folder(corpus)))
    except (OSError, ValueError) as error:  # pooch reports a wrong checksum as a ValueError
        cause = type(error).__name__ if isinstance(error, OSError) else "wrong checksum"
        raise Unavailable(f"Could not download {url} ({cause}).", remedy) from error
