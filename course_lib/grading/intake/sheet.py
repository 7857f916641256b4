"""Read the instructor's own Canvas gradebook or Moodle worksheet, and find each student in it."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path
from string import digits
from typing import Literal, NamedTuple

from course_lib.errors import CourseError
from course_lib.grading.intake.name_matching import (
    comparable,
    in_any_order,
    is_same_group,
    is_same_person,
)
from course_lib.grading.intake.saved_csv import read_table
from course_lib.grading.intake.times import time_or_none
from course_lib.grading.store.student import Student
from course_lib.notices import option

NUMBER = re.compile(r"\d+(\.\d+)?([Ee][-+]?\d+)?")
DATE = re.compile(r"\d{4}\D.*\d[:.]\d\d")  # a year and then a time, in any language
CANVAS_ASSIGNMENT = re.compile(r"(.*?) ?[(（]\d+[)）]")
# Each platform's own columns, as it spells and orders them. Any others belong at the dots.
CANVAS_COLUMNS = [
    *("Student", "LastName", "FirstName", "ID", "SIS User ID", "SIS Login ID", "Integration ID"),
    *("Root Account", "Section", "..."),
]
MOODLE_COLUMNS = [
    *("Identifier", "Full name", "...", "Grade", "Maximum Grade", "Scale", "Grade can be changed"),
    *("Last modified (submission)", "Online text", "Last modified (grade)", "Feedback comments"),
]

Row = list[str]


class MoodleColumns(NamedTuple):
    handed_in: int | None = None
    graded: int | None = None  # when the grade was last changed
    comment: int | None = None


@dataclass
class Sheet:
    platform: Literal["canvas", "moodle"]
    header: Row
    students: dict[str, Row]  # by the platform's id
    column: int  # of the grade
    out_of: float | None
    encoding: str

    def ids_of(self, student: Student) -> list[str]:
        """The rows that take this submission's grade: one student's, or those of a team."""
        if student.platform == "plain":  # a folder's name may be a login, an address or a name
            ids = self._ids_by_label
            found = ids.get(comparable(student.name)) or ids.get(in_any_order(student.name), [])
            return found if len(found) == 1 else []
        if student.platform != self.platform:
            return []
        row, name = self.students.get(student.platform_id), student.bare_name
        if row and self._has_name(row, name):
            return [student.platform_id]
        if self.platform == "moodle" and (members := self._members(name)):
            return members
        return [student.platform_id] if row and not self.name_in(row) else []

    def require_any_of(self, students: Iterable[Student]) -> None:
        if not any(map(self.ids_of, students)):
            raise CourseError(
                "None of these students is in the sheet, by both id and name. Is it this "
                "assignment's?"
            )

    def time_of(self, student: Student) -> str:
        """When Moodle says that the work was handed in. It writes a dash if nothing was."""
        if (column := self.moodle.handed_in) is None:
            return ""
        times = {self.students[id][column] for id in self.ids_of(student)} - {"", "-"}
        # A team's work is in once its last member's is. A time that cannot be read may be that.
        return max(sorted(times), key=lambda x: time_or_none(listed=x) or datetime.max, default="")

    def has_own_deadline(self, student: Student) -> bool:
        """Moodle shows the date of an extension, or of an override, before the grade."""
        rows = (self.students[id][: self.column] for id in self.ids_of(student))
        return self.platform == "moodle" and any(DATE.search(cell) for row in rows for cell in row)

    def name_in(self, row: Row) -> str:
        if self.platform == "canvas":
            return " ".join(row[: self.header.index("ID")]).strip()
        return row[1] if self.column > 1 else ""

    @cached_property
    def id_columns(self) -> int:
        """How many of the first columns say who a student is."""
        return self._named.index("section") + 1 if self.platform == "canvas" else self.column

    @cached_property
    def moodle(self) -> MoodleColumns:
        """In any language, two dates follow the grade, and the comments follow the second."""
        if self.platform == "canvas":
            return MoodleColumns()
        if "grade" in self._named:
            names = ["last modified (submission)", "last modified (grade)", "feedback comments"]
            return MoodleColumns(
                *(self._named.index(x) if x in self._named else None for x in names)
            )
        dates = [
            index
            for index in range(self.column + 1, len(self.header))
            if all(x[index] == "-" or DATE.search(x[index]) for x in self.students.values())
        ]
        if len(dates) < 2:
            return MoodleColumns()
        comment = dates[-1] + 1
        return MoodleColumns(dates[0], dates[-1], comment if comment < len(self.header) else None)

    @cached_property
    def _ids_by_label(self) -> dict[str, list[str]]:
        """By each cell that says who a student is. Canvas's last is the section, which does not."""
        columns, ids = self.id_columns - (self.platform == "canvas"), defaultdict(list)
        for id, row in self.students.items():
            for label in {*map(comparable, row[:columns]), in_any_order(self.name_in(row))} - {""}:
                ids[label].append(id)
        return ids

    @cached_property
    def _named(self) -> list[str]:
        return [comparable(cell) for cell in self.header]

    def _has_name(self, row: Row, name: str) -> bool:
        """Where marking is anonymous, Moodle calls everyone what the first column does."""
        is_anonymous = self.platform == "moodle" and is_same_person(
            name, row[0].rstrip(" " + digits)
        )
        return is_anonymous or is_same_person(name, self.name_in(row))

    def _members(self, group: str) -> list[str]:
        """In another language than English, the group's column is known only by what it holds."""
        columns = [
            index
            for index in range(2, self.column)
            if self._named[index] == "group" or "grade" not in self._named
        ]
        rows = self.students.items()
        return [id for id, row in rows if any(is_same_group(group, row[i]) for i in columns)]


def read_sheet(path: Path, assignment: str, column: str | None) -> Sheet:
    rows, encoding = read_table(path)
    named = set(map(comparable, rows[0]))
    if is_canvas := {"id", "section"} <= named:
        rows = _in_order(rows, CANVAS_COLUMNS)
    elif {"identifier", "grade"} <= named:
        rows = _in_order(rows, MOODLE_COLUMNS)
    header = rows[0]
    if column is not None and not (chosen := _columns_called(column, header)):
        raise CourseError(f"{path} has no column called {column!r}. It has: {', '.join(header)}.")
    if is_canvas:
        platform: Literal["canvas", "moodle"] = "canvas"
        ids = [_digits(row[header.index("ID")], r"(\d+)(\.0+)?") for row in rows[1:]]
        people = [row for id, row in zip(ids, rows[1:], strict=True) if id]
        candidates = _canvas_columns(header, people, assignment) if column is None else chosen
    else:
        platform = "moodle"
        ids = [_digits(row[0], r"\D+(\d+)") for row in rows[1:]]
        people = [row for id, row in zip(ids, rows[1:], strict=True) if id]
        if not people:
            raise CourseError(
                f"{path} is neither a Canvas gradebook nor a Moodle grading worksheet. Download "
                "it from the platform again, and keep its first columns as they are."
            )
        candidates = _moodle_columns(header, people) if column is None else chosen
    if len(candidates) != 1:
        names = ", ".join(repr(header[index]) for index in candidates or range(len(header)))
        raise CourseError(
            f"Which column of {path} takes the grade? Give {option('column')} one of: {names}."
        )
    if twice := [id for id, count in Counter(ids).items() if id and count > 1]:
        raise CourseError(f"{path} has two rows for the student with the id {twice[0]}.")
    students = {id: row for id, row in zip(ids, rows[1:], strict=True) if id}
    [index] = candidates
    if platform == "canvas":
        others = [row for id, row in zip(ids, rows[1:], strict=True) if not id]
        named_so = [row for row in others if "points possible" in map(comparable, row)]
        limits = [row[index] for row in named_so or others]
    else:
        limits = [cell for row in students.values() for cell in row[index + 1 : index + 2]]
    maxima = {float(x) for x in limits if NUMBER.fullmatch(x)}
    out_of = maxima.pop() if len(maxima) == 1 else None  # numbers that vary are someone's grades
    return Sheet(platform, header, students, index, out_of, encoding)


def _in_order(rows: list[Row], columns: list[str]) -> list[Row]:
    """The platform would not import columns that have been moved or retyped."""
    spelling = {comparable(name): name for name in columns}
    header = [spelling.get(comparable(cell), cell) for cell in rows[0]]
    places = [columns.index(name if name in columns else "...") for name in header]
    order = sorted(range(len(header)), key=places.__getitem__)
    return [[row[index] for index in order] for row in [header, *rows[1:]]]


def _columns_called(name: str, header: list[str]) -> list[int]:
    """Canvas puts its own number after an assignment's title, which need not be typed."""
    titles = [(cell, re.sub(r" \(\d+\)$", "", cell)) for cell in header]
    return [
        i for i, both in enumerate(titles) if name.strip().casefold() in map(str.casefold, both)
    ]


def _canvas_columns(header: list[str], rows: list[list[str]], assignment: str) -> list[int]:
    """Those named for the assignment, or else the only one, if it holds no grades to lose."""
    titles = {i: x[1] for i, cell in enumerate(header) if (x := CANVAS_ASSIGNMENT.fullmatch(cell))}
    wanted = re.sub(r"\W", "", assignment)
    named = [i for i, title in titles.items() if wanted in re.sub(r"\W", "", title.lower())]
    is_unused = len(titles) == 1 and not any(row[i] for row in rows for i in titles)
    return named or (list(titles) if is_unused else [])


def _moodle_columns(header: list[str], rows: list[list[str]]) -> list[int]:
    """In any language, the grade is just before a column that holds one number throughout."""
    if english := _columns_called("Grade", header):
        return english
    return [
        index
        for index in range(1, len(header) - 1)
        if len(maxima := {row[index + 1] for row in rows}) == 1
        and NUMBER.fullmatch(maxima.pop())
        and all(NUMBER.fullmatch(row[index] or "0") for row in rows)
    ]


def _digits(cell: str, pattern: str) -> str:
    found = re.fullmatch(pattern, cell)
    return found[1] if found else ""
