"""Rows from text that is separated by tabs, semicolons, bars or commas."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from statistics import mean, mode

from course_lib.data.own.anki import AnkiSettings
from course_lib.data.own.header import table_below_header
from course_lib.data.own.table import Row, Table
from course_lib.data.report import Reading
from course_lib.delimited import SEPARATORS, separator_of
from course_lib.errors import CourseError
from course_lib.notices import option

SAMPLE_LINES = 200
MAX_SHARE_TOO_WIDE = 0.1
QUOTED_CELL = re.compile(r'(?<![^\t\n])"((?:[^"\t]|"")*+|(?:[^"\n]|"")*+)"(?![^\t\n])')


def read_delimited(
    path: Path, text: str, labels: Collection[str], columns_given: bool, reading: Reading
) -> Table:
    """`labels` are column names that the user has mentioned, by which to know the header."""
    lines = text.split("\n")
    anki = AnkiSettings.at_top_of(lines)
    for name, line in anki.lines.items():
        lines[line - 1] = ""
        if name != "columns":
            reading.drop(line, "above the table")
    separator = anki.separator or separator_of(text)
    quoted = separator != "\t" or _quotes_its_cells(text)
    rows = [anki.fields(row) for row in _rows(lines, separator, quoted)]
    if not any(row.filled > 1 for row in rows):
        raise _not_a_table(path, rows)
    kind = f"separated by {SEPARATORS[separator]}"
    if header := anki.header(separator):
        table = Table(str(path), kind, rows, header)
    else:
        table = table_below_header(str(path), kind, rows, labels, reading)
    # Ordinary prose has commas in many of its lines.
    may_be_prose = separator == "," and ".csv" not in path.name.lower() and not table.header
    judged = table.rows if table.header else rows
    if sum(len(row.cells) > 1 for row in judged) < (0.9 if may_be_prose else 0.5) * len(judged):
        raise _not_a_table(path, judged)
    if table.rows and not (separator == "\t" and columns_given):
        _drop_rows_too_wide(table, separator, reading)
    return table


def _not_a_table(path: Path, rows: list[Row]) -> CourseError:
    line = next((row.line for row in rows if row.filled < 2), 1)
    return CourseError(
        f"{path}, line {line}: expected a sentence and its translation, with a tab, a semicolon "
        "or a comma between them.\nIf each language has a file, give both, the source first."
    )


def _quotes_its_cells(text: str) -> bool:
    """A spreadsheet puts quotes round some tab-separated cells. Elsewhere quotes are just text."""
    cells = QUOTED_CELL.findall(text)
    if len(cells) > text.count("\t"):  # every cell has them
        return True
    with_cause = sum(bool(re.search(r'[",\t\n]', cell)) for cell in cells)
    bare = sum('"' in line for line in QUOTED_CELL.sub("", text).split("\n"))
    return with_cause > bare


def _rows(lines: list[str], separator: str, quoted: bool) -> Iterator[Row]:
    """Sentences have quotes of their own. One that doesn't open or close a cell is kept as text."""
    boundary = re.compile(re.escape(separator) + "(?! |$)")  # unlike the punctuation of prose
    counts = filter(None, (len(boundary.findall(line)) for line in lines))
    usual, index = mode(list(islice(counts, SAMPLE_LINES)) or [1]), 0
    while index < len(lines):
        cells, used = lines[index].split(separator), 1
        if quoted and '"' in lines[index] and (parsed := _quoted_row(lines, index, separator)):
            spanned = [line for line in lines[index : index + parsed[1]] if line.strip()]
            # Two stray quotes can pass for one cell, with the rows between them inside it.
            like_rows = mean(len(boundary.findall(line)) >= usual for line in spanned)
            if parsed[1] == 1 or like_rows < 0.8:
                cells, used = parsed
        if (row := Row.of(index + 1, cells)).filled:
            yield row
        index += used


def _quoted_row(lines: list[str], start: int, separator: str) -> tuple[list[str], int] | None:
    """The cells of the row that starts here, and how many lines it takes, if it is valid CSV."""
    rest = (lines[index] + "\n" for index in range(start, len(lines)))
    reader = csv.reader(rest, delimiter=separator, skipinitialspace=True, strict=True)
    with suppress(csv.Error):
        cells = next(reader)
        if len(cells) > 1 or separator != "\t":
            return cells, reader.line_num
    return None


def _drop_rows_too_wide(table: Table, separator: str, reading: Reading) -> None:
    """An extra cell may be a note, or half of a sentence that has the separator in it."""
    widths = Counter(len(row.cells) for row in table.rows if row.filled > 1)
    usual = max(sorted(widths), key=widths.__getitem__, default=2)
    width = len(table.header.cells) if table.header else usual
    used = {
        column
        for row in [table.header or table.rows[0], *table.rows]
        if len(row.cells) <= width
        for column, cell in enumerate(row.cells)
        if cell
    }
    end = max(used, default=0) + 1
    wide = {r.line: r for r in table.rows if len(r.cells) > width and any(r.cells[end:])}
    if len(wide) > MAX_SHARE_TOO_WIDE * len(table.rows):
        remedy = f"Put double quotes round each sentence that has {separator!r} in it."
        if separator == "\t":
            remedy = f"To ignore the extra cells, name the two to use: {option('columns', '1,2')}."
        first = wide[min(wide)]
        raise CourseError(
            f"{table.origin}, line {first.line}: {len(first.cells)} cells, where the table has "
            f"{width}. Rows like it: {len(wide):,} of {len(table.rows):,}.\n{remedy}"
        )
    for line in wide:
        reading.drop(line, f"with too many {SEPARATORS[separator]} to tell the columns apart")
    table.rows = [row for row in table.rows if row.line not in wide]
