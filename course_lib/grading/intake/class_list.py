"""Set a run's submissions beside the records of earlier runs, and list who is to be graded."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from course_lib.errors import CourseError
from course_lib.grading.intake.file_names import Student, students_called
from course_lib.grading.intake.mended_copies import find_mended, saved_at
from course_lib.grading.intake.resubmissions import (
    describe_arrival,
    follow,
    why_passed_over,
    with_listed_time,
)
from course_lib.grading.intake.sheet import Sheet
from course_lib.grading.intake.submissions import Submission
from course_lib.grading.settings import Settings
from course_lib.grading.store.gradebook import Marks
from course_lib.grading.store.records import read_record, write_record
from course_lib.grading.store.workspace import Workspace
from course_lib.notices import option

MOST_NAMES = 10  # in one notice


class Roll:
    """Everyone who has handed in this assignment so far. Only `save` writes anything."""

    def __init__(self, workspace: Workspace, marks: Marks, sheet: Sheet | None) -> None:
        self.workspace, self.sheet = workspace, sheet
        self.records = {x.student.id: x for x in map(read_record, workspace.all_records())}
        self.stored = {id: record.arrival for id, record in self.records.items()}
        self.to_grade: dict[str, Submission] = {}
        self.notices: list[str] = []
        for record in self.records.values():
            arrival, student = record.arrival, record.student
            # Format 1 had times only in the gradebook, and for Canvas those were guesses.
            lacks_time = not (arrival.content or arrival.stamp or arrival.listed)
            if lacks_time and arrival.days_late is None and student.platform != "canvas":
                notebook = marks.notebook(student)
                if time := notebook and notebook.assignment.timestamp:
                    record.arrival = replace(arrival, stamp=f"{time} UTC")

    @property
    def students(self) -> list[Student]:
        return [each.student for each in (self.records | self.to_grade).values()]

    def take_in(self, submissions: list[Submission], source: Path) -> None:
        """Of the submissions, keep those that count, and add the mended copies."""
        assignment = self.workspace.assignment
        for each in submissions:
            arrival = describe_arrival(each, assignment, self.records.get(each.student.id))
            listed = "" if arrival.stamp else self._listed_time(each.student)
            each.arrival = replace(arrival, listed=listed)
        _require_this_assignment(submissions, source, assignment)

        everyone = {each.id: each for each in [*self.students, *(x.student for x in submissions)]}
        copies, unused = find_mended(self.workspace, everyone.values())
        passed_over = defaultdict(list)
        for each in submissions:
            earlier, each.mended = self.records.get(each.student.id), copies.get(each.student)
            if reason := why_passed_over(each.arrival, earlier):
                passed_over[reason].append(each.student.name)
                continue
            if earlier:
                each.arrival = follow(earlier.arrival, each.arrival)
                if earlier.arrival.content not in ("", each.arrival.content):
                    each.arrival = replace(each.arrival, outdated_copy=saved_at(each.mended))
            self.to_grade[each.student.id] = each
        for id, record in self.records.items():
            if not (record.student.platform == "plain" and record.arrival.stamp):
                record.arrival = with_listed_time(record.arrival, self._listed_time(record.student))
            if id not in self.to_grade and (copy := copies.get(everyone[id])):
                self.to_grade[id] = Submission(record.student, arrival=record.arrival, mended=copy)

        self.notices += [
            f"Passed over as {reason}, so what was graded before still counts: {some(names)}."
            for reason, names in passed_over.items()
        ]
        if unused:
            self.notices.append(
                f"Not used: {some(unused)}. A mended copy is mended/{assignment}/ID.ipynb, with "
                "the ID of a student in the report. Grade anyone else's file as a late batch."
            )

    def with_days_late(self, settings: Settings) -> Settings:
        """Note the days that are given, and return settings that list all those in force."""
        entries = self.records | self.to_grade
        if "days_late" in settings.forget:
            for each in entries.values():
                each.arrival = replace(each.arrival, days_late=None)
        for name, days in settings.days_late.items():
            found = students_called(name, self.students)
            if len(found) != 1:
                raise CourseError(
                    f"{option('days_late')} names {name!r}, who is not one student of this class. "
                    "Use the ID that the report shows."
                )
            entry = entries[found[0].id]
            entry.arrival = replace(entry.arrival, days_late=days)
        given = {id: each.arrival.days_late for id, each in entries.items()}
        return replace(settings, days_late={id: x for id, x in given.items() if x is not None})

    def about_the_absent(self, checks: str) -> list[str]:
        """Those whom this run leaves as they were, though that may be out of date."""
        absent = (record for id, record in self.records.items() if id not in self.to_grade)
        if not (names := [x.student.name for x in absent if x.checks not in ("", checks)]):
            return []
        return [
            f"Not in this run, and graded by an earlier version of the course or of torch: "
            f"{some(names)}. Grade their files again to hold everyone to the same checks."
        ]

    def save(self) -> None:
        """For those who are to be graded, the arrival is written with the result."""
        for id, record in self.records.items():
            if id not in self.to_grade and record.arrival != self.stored[id]:
                write_record(record, self.workspace.record(record.student))

    def _listed_time(self, student: Student) -> str:
        return self.sheet.time_of(student) if self.sheet else ""


def _require_this_assignment(submissions: list[Submission], source: Path, assignment: str) -> None:
    foreign = [each.arrival.foreign for each in submissions if each.arrival.foreign]
    if 2 * len(foreign) > len(submissions):
        raise CourseError(
            f"{source} is not for {assignment}, so nobody was graded: {foreign[0][:300]} "
            f"That holds for {len(foreign)} of its {len(submissions)} submissions."
        )


def some(names: list[str]) -> str:
    more = f" and {len(names) - MOST_NAMES} more" if len(names) > MOST_NAMES else ""
    return ", ".join(map(repr, names[:MOST_NAMES])) + more
