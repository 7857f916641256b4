"""Decide which of a student's submissions counts, when another has been graded before."""

import hashlib
from contextlib import suppress
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

from course_lib.errors import CourseError
from course_lib.grading.intake import archives
from course_lib.grading.intake.file_names import Upload
from course_lib.grading.intake.notebook_choice import OtherAssignment, choose_notebook, other_files
from course_lib.grading.intake.submissions import Submission
from course_lib.grading.intake.times import time_or_none
from course_lib.grading.store.records import Arrival, Record


def describe_arrival(submission: Submission, assignment: str, earlier: Record | None) -> Arrival:
    """What the files themselves say."""
    upload = max(submission.files, key=_suits_feedback, default=None)
    arrival = Arrival(
        _digest(submission),
        prefix=upload.prefix if upload else "",
        file=upload.file if upload else "",
        upload=max((each.order for each in submission.files), default=0),
        marked_late=submission.marked_late,
        stamp=submission.exchange_text("timestamp.txt").strip(),
        zipped=submission.zipped,
    )
    if earlier and (same := earlier.arrival).content == arrival.content:  # no need to read it again
        return replace(arrival, foreign=same.foreign, other_files=same.other_files)
    foreign = _why_foreign(submission, assignment)
    return replace(arrival, foreign=foreign, other_files=other_files(submission))


def why_passed_over(new: Arrival, earlier: Record | None) -> str | None:
    """None if the new submission counts."""
    if earlier is None or earlier.arrival.foreign:
        return None
    if not earlier.arrival.content and earlier.status == "needs review":
        return None  # a record in format 1 does not say whether its file was this assignment's
    if new.foreign:
        return "not this assignment's"
    return "older than the work already graded" if _is_older(new, earlier.arrival) else None


def follow(old: Arrival, new: Arrival) -> Arrival:
    """The new arrival, with what still holds of the old one."""
    if old.content in ("", new.content):
        kept = replace(
            new,
            stamp=new.stamp or old.stamp,
            listed=old.listed,
            zipped=max(new.zipped, old.zipped),
            days_late=old.days_late,
            replaced=old.replaced,
            outdated_copy=old.outdated_copy,
        )
        return with_listed_time(kept, new.listed)
    replaced = old.replaced | {old.content: old.listed}
    replaced.pop(new.content, None)
    return with_listed_time(replace(new, listed="", replaced=replaced), new.listed)


def with_listed_time(arrival: Arrival, listed: str) -> Arrival:
    """A worksheet that is older or newer than the files gives the time of other work."""
    if not listed or listed in arrival.replaced.values():
        return arrival
    if arrival.listed and time_or_none(listed=arrival.listed):
        return arrival
    return replace(arrival, listed=listed)


def _is_older(new: Arrival, old: Arrival) -> bool:
    if by_number := _compare(new.upload, old.upload):
        return by_number < 0
    if new.content == old.content:
        return False
    by_stamp = _compare(time_or_none(stamp=new.stamp), time_or_none(stamp=old.stamp))
    by_sheet = _compare(time_or_none(listed=new.listed), time_or_none(listed=old.listed))
    by_zip = _compare(new.zipped, old.zipped)
    if new.content in old.replaced:  # it comes back only if it was surely handed in again
        return not (by_stamp > 0 or (by_sheet > 0 and by_zip > 0))
    return by_stamp < 0 if by_stamp else by_sheet < 0 or by_zip < 0


def _compare(new: Any, old: Any) -> int:
    """Negative if the new one comes first, and 0 if either is unknown."""
    return (new > old) - (new < old) if new and old else 0


def _digest(submission: Submission) -> str:
    """Of the files' content alone, since platforms and browsers rename them."""
    digests = []
    for upload, open_file in submission.files.items():
        with suppress(CourseError):  # which is reported when the file is graded
            digests.append(hashlib.sha256(archives.read(upload.file, open_file)).digest())
    return hashlib.sha256(b"".join(sorted(digests))).hexdigest()


def _why_foreign(submission: Submission, assignment: str) -> str:
    try:
        choose_notebook(submission, assignment)
    except Exception as error:  # any other fault is reported when the file is graded
        return str(error) if isinstance(error, OtherAssignment) else ""
    return ""


def _suits_feedback(upload: Upload) -> tuple[bool, bool, int]:
    suffix = PurePosixPath(upload.file).suffix.lower()
    return suffix == ".ipynb", suffix == ".zip", upload.order
