"""Add up a student's marks as the gradebook has them now."""

from typing import NamedTuple

from course_lib.grading.answer_key import TEST_PREFIX, AnswerKey
from course_lib.grading.handback.grades_csv import Grade, number
from course_lib.grading.scoring.lateness import LatePolicy
from course_lib.grading.store.gradebook import Mark, Marks
from course_lib.grading.store.records import Record


class Total(NamedTuple):
    grade: Grade
    marks: dict[str, Mark]  # those that count, by grade id
    lateness: str = ""


def add_up(
    record: Record,
    key: AnswerKey,
    schemes: dict[str, str],
    marks: Marks,
    late: LatePolicy,
    written: bool,
) -> Total:
    """A score outlasts a new version of the library, but not a change to the tests or points."""
    counted = {name: x for name, x in key.points.items() if written or name.startswith(TEST_PREFIX)}
    name, most = record.student.name, sum(counted.values())
    if record.status == "needs review":
        return Total(Grade(name, record.status, None, most, " ".join(record.notes)), {})
    if schemes.get(record.checks) != key.scheme or not marks.agree_with(record):
        reason = "The checks or the gradebook have changed. Grade this submission again."
        return Total(Grade(name, "needs review", None, most, reason), {})

    found = {x: mark for x, mark in marks.read(record.student).items() if x in counted}
    if slips := [slip for x, mark in found.items() for slip in _slips(x, mark, counted[x])]:
        reason = f"Held back: {'; '.join(slips)}. Correct it in formgrader, and grade again."
        return Total(Grade(name, "needs review", None, most, reason), {})
    ignored = tuple(key.points.keys() - counted.keys())
    notes = [note for note in record.notes if not any(each in note for each in ignored)]
    score = sum(mark.earned for mark in found.values())
    days, share = late.apply(record.student)
    lateness = f"Late by up to {days} day{'s' * (days > 1)}" if days else ""
    if share:
        lateness += f", which costs {number(score * share)} points"
    notes += [f"{lateness}."] if days else []
    if pending := sum(counted[x] for x, mark in found.items() if mark.pending):
        notes.append(f"{number(pending)} points are pending, to be marked by hand.")
    if stale := [x for x, mark in found.items() if mark.pending and mark.by_hand]:
        notes.append(f"Marked before it changed, so mark it again: {', '.join(stale)}.")
    if extra := sum(mark.extra_credit for mark in found.values()):
        notes.append(f"The score includes extra credit of {number(extra)}.")
    grade = Grade(
        name, record.status, round(score * (1 - share), 2), most, " ".join(notes), pending
    )
    return Total(grade, found, lateness)


def _slips(name: str, mark: Mark, most: float) -> list[str]:
    """Extra credit has a range too, since its box in formgrader is next to the mark's."""
    return [
        f"the {kind} for {name} is {value:g}, outside 0 to {number(most)}"
        for kind, value in [("mark", mark.points), ("extra credit", mark.extra_credit)]
        if not 0 <= round(value, 6) <= most  # scaled points may be off in their last digit
    ]
