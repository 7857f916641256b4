"""Find the row that names the columns, if there is one."""

from collections.abc import Collection, Sequence

import regex

from course_lib.data.own.languages import SOURCE, TARGET, meaning
from course_lib.data.own.table import Row, Table
from course_lib.data.report import Reading
from course_lib.data.scripts import script_share
from course_lib.errors import CourseError
from course_lib.notices import option

HEADER_ROWS = 10  # how far down it can be, not counting empty rows
MAX_COLUMNS = 1000
# Languages' codes that are everyday words too. A row of two may well be a pair.
ALSO_WORDS = regex.compile("a[mns]|be|da|e[lst]|h[ei]|i[st]|ja|la|my|n[eo]|or|s[eio]|to|cat|may")
LABEL = regex.compile(r"\p{L}+([ _]\w+)?")
SENTENCE_END = regex.compile(r"[\p{Sentence_Terminal}…]\W*$")


def table_below_header(
    origin: str, kind: str, rows: list[Row], labels: Collection[str], reading: Reading
) -> Table:
    """Set the header apart, and drop any titles."""
    header = find_header(origin, rows, labels)
    start = (header or next(row for row in rows if row.filled > 1)).line
    for row in rows:
        if row.line < start:
            reading.drop(row.line, "above the table")
    rows = [row for row in rows if row.line >= start and row is not header]
    return Table(origin, kind, rows, header)


def find_header(origin: str, rows: Sequence[Row], labels: Collection[str]) -> Row | None:
    """The first row that names two languages or roles, or has every one of the user's `labels`."""
    candidates = [row for row in rows[:HEADER_ROWS] if 1 < row.filled <= MAX_COLUMNS]
    wanted = {label.casefold() for label in labels}
    for row in candidates:
        if wanted and wanted <= {cell.casefold() for cell in row.cells}:
            return row
    for row in candidates:
        if not _names_two(row, is_first=row is candidates[0], others=candidates):
            continue
        if not _may_be_a_pair(row, candidates):
            return row
        if labels:  # the user has named other languages
            return None
        first, second = filter(None, row.cells)
        raise CourseError(
            f"{origin}, line {row.line}: {first!r} and {second!r} may name two languages, or be a "
            f"pair.\nSay what the languages are: {option('pair', f'{first}-{second}')} if these, "
            f"or else as in {option('pair', 'en-de')}."
        )
    signs = _names_a_language, _heads_numbers, _heads_sentences
    return candidates[0] if candidates and any(sign(*candidates) for sign in signs) else None


def _may_be_a_pair(row: Row, others: list[Row]) -> bool:
    words = [cell for cell in row.cells if ALSO_WORDS.fullmatch(cell.lower())]
    cells = [cell for other in others for cell in other.cells]
    return len(words) == row.filled == 2 and script_share(cells, "Latin") > 0.9


def _names_two(row: Row, is_first: bool, others: list[Row]) -> bool:
    names = {column: cell for column, cell in enumerate(row.cells) if meaning(cell)}
    # Further down a list of words, "it" and "es" are far likelier to be a pair than two codes.
    if not is_first:
        under_title = row is others[1]
        names = {c: n for c, n in names.items() if len(n) > 3 or (under_title and not n.istitle())}
    # Some files tag every row with its languages.
    are_tags = others[1:] and all(r.cell(c) == name for r in others for c, name in names.items())
    return len(set(map(meaning, names.values()))) > 1 and not are_tags


def _names_a_language(first: Row, *_: Row) -> bool:
    """At the very top, one language by its full name is enough, as in "English,Khoekhoe"."""
    names = [cell for cell in first.cells if meaning(cell) not in (None, SOURCE, TARGET)]
    return len(names) == 1 and len(names[0]) > 3


def _heads_numbers(first: Row, *below: Row) -> bool:
    """A word above a column of numbers is its name."""
    return len(below) > 1 and any(
        cell[:1].isalpha() and all(row.cell(column).isdecimal() for row in below)
        for column, cell in enumerate(first.cells)
    )


def _heads_sentences(first: Row, *below: Row) -> bool:
    """Bare words above two columns of whole sentences are their names, in whatever language."""
    headed = [
        cell
        for column, cell in enumerate(first.cells)
        if LABEL.fullmatch(cell) and all(SENTENCE_END.search(r.cell(column)[-9:]) for r in below)
    ]
    return len(below) > 2 and len(headed) > 1
