"""Read the time at which work was handed in. Each comes back as nbgrader stores it, in UTC."""

import re
from datetime import UTC, datetime

from dateutil import parser, tz

from course_lib.errors import CourseError


def in_utc(time: datetime) -> datetime:
    """A time with no zone is taken to be this computer's."""
    return time.astimezone(UTC).replace(tzinfo=None)


def read_stamp(text: str) -> datetime:
    """nbgrader writes "2027-03-01 22:15:00 UTC". Its own reader takes -0800 for 800 seconds."""
    clock, _, last = text.rpartition(" ")
    try:
        zone = tz.gettz(last) if last[:1].isalpha() else None
        time = _parse(clock if zone else text)
        return in_utc(time.replace(tzinfo=time.tzinfo or zone or UTC))
    except (ValueError, OverflowError) as error:
        raise CourseError(
            f"Cannot read {text[:40]!r} in timestamp.txt. Write it as 2027-03-01 22:15:00 UTC, "
            "or with an offset such as -0800."
        ) from error


def read_worksheet_time(text: str) -> datetime | None:
    """Moodle writes "Monday, 3 March 2025, 10:15 AM", or a dash if nothing was handed in."""
    if text.strip() in ("", "-"):
        return None
    try:
        return in_utc(_parse(text))
    except (ValueError, OverflowError) as error:
        raise CourseError(
            f"Cannot read {text!r} as a time. Download the worksheet again, in English."
        ) from error


def _parse(text: str) -> datetime:
    if not re.search(r"[A-Za-z]{3}.*\d{4}|^\d{4}-", text):
        raise ValueError("its day and month could be either way round")
    return parser.parse(text, tzinfos=_offset)


def _offset(name: str | None, seconds: int | None) -> int | None:
    """Left alone, dateutil would drop a zone that it does not know, such as PST."""
    if name and seconds is None:
        raise ValueError(f"{name} is not a known time zone")
    return seconds
