"""Rows from two files, in which line n of one translates line n of the other."""

from pathlib import Path

from course_lib.data.own.header import find_header
from course_lib.data.own.languages import language_of_file
from course_lib.data.own.table import Row, Table
from course_lib.data.text import read_pairs
from course_lib.errors import CourseError


def read_aligned(first: Path, second: Path, encoding: str | None, labels: list[str]) -> Table:
    if first.resolve() == second.resolve():
        raise CourseError(f"{first} was given twice. Give one file for each language.")
    pairs = read_pairs(first, second, encoding)
    rows = [Row(line, list(pair)) for line, pair in enumerate(pairs, start=1) if any(pair)]
    half_empty = [row for row in rows if row.filled == 1]
    sizes = [sum(bool(pair[side]) for pair in pairs) for side in (0, 1)]
    # A stray empty line in one file, hidden by an empty line at the end of the other.
    if half_empty and half_empty[-1] is rows[-1] and sizes[0] == sizes[1]:
        line, cells = half_empty[0].line, half_empty[0].cells
        raise CourseError(
            f"{second if cells[0] else first}, line {line}: empty in this file alone, and the "
            "files seem to be out of step from there. Remove the line, or fill it in."
        )
    header = find_header(f"{first} and {second}", rows[:1], labels)
    names = language_of_file(first), language_of_file(second)
    languages = {i: name for i, name in enumerate(names) if name and names[0] != names[1]}
    rows = rows[1:] if header else rows
    return Table(f"{first} and {second}", "aligned line by line", rows, header, languages)
