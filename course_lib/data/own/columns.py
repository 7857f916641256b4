"""Decide which column is the source and which the target, or say why that can't be known."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from course_lib.data.own import languages
from course_lib.data.own.header import MAX_COLUMNS
from course_lib.data.own.languages import SOURCE, TARGET
from course_lib.data.own.table import Table
from course_lib.data.report import shown
from course_lib.data.scripts import script_share
from course_lib.errors import CourseError
from course_lib.notices import option

SAMPLE_ROWS = 1000
CREDIT = re.compile(r"CC[- ]?(BY|0)\b")
NOT_TEXT = re.compile(rf"{CREDIT.pattern}|https?://|\[sound:|[\W\d_]*$|(?=.*\d)[!-~]+$")
ALSO_NUMBERS = ("id", "no", "nr")  # these are languages' codes, but more often a row's number


@dataclass
class Column:
    index: int
    label: str
    sample: list[str]  # some of its cells, none of them empty
    language: str | None
    role: str | None

    @property
    def is_text(self) -> bool:
        """Whether it is more than numbers, credits and links."""
        return 2 * sum(not NOT_TEXT.match(cell[:100]) for cell in self.sample) >= len(self.sample)

    def __str__(self) -> str:
        return f"{self.index + 1} ({shown(self.label or ''.join(self.sample[:1]), 24)})"


def choose_columns(
    table: Table, path: Path | None, pair: tuple[str, str] | None, wanted: Sequence[str] | None
) -> tuple[Column, Column]:
    """Return the source and the target. `wanted` holds the user's names or numbers for them."""
    columns = _describe(table)
    if wanted:
        source, target = (_look_up(table, columns, name) for name in wanted)
        if source is target:
            raise CourseError(f"The option {option('columns')} names column {source} twice.")
        first, second = sorted((source, target), key=lambda column: column.index)
        with_text = [column for column in columns if column.is_text]
        if path and [first, second] == with_text[:2] and not (first.language or second.language):
            first.language, second.language = _from_name(path, columns)
        return source, target
    codes = [languages.meaning(name) or name.casefold() for name in pair or ()]
    first, second = _choose_two(table, columns, codes)
    if path and not table.header:
        first.language, second.language = _from_name(path, columns)
    # Under a header English comes first, so that the order of columns or keys changes nothing.
    english_second = table.header and second.language == "en" and not first.role
    if english_second or first.role == TARGET or second.role == SOURCE:
        first, second = second, first
    if path and table.header and not (first.language or second.language):
        first.language, second.language = _from_name(path, columns)
    return _in_direction(table, first, second, codes) if codes else (first, second)


def _describe(table: Table) -> list[Column]:
    rows = table.rows[:: max(1, len(table.rows) // SAMPLE_ROWS)]
    width = max(len(row.cells) for row in [*rows, table.header or rows[0]])
    if width > MAX_COLUMNS:
        raise CourseError(f"{table.place}: over the limit of {MAX_COLUMNS:,} columns.")
    columns = []
    for index in range(width):
        label = table.header.cell(index) if table.header else ""
        sample = [row.cell(index) for row in rows if row.cell(index)]
        meaning = languages.meaning(label) or table.languages.get(index)
        columns.append(Column(index, label, sample, *_language_and_role(label, meaning)))
    return [column for column in columns if column.sample or column.label]


def _language_and_role(label: str, meaning: str | None) -> tuple[str | None, str | None]:
    """A label can give both, as "Source (German)" and "source_de" do."""
    if meaning in (SOURCE, TARGET):
        aside = re.search(r"\((.*)\)", label)
        return languages.language_code(aside[1]) if aside else None, meaning
    role = re.match(rf"({SOURCE}|{TARGET})[\s_]", label.casefold())
    return meaning, role[1] if meaning and role else None


def _look_up(table: Table, columns: list[Column], name: str) -> Column:
    found = [c for c in columns if name.casefold() in (c.label.casefold(), str(c.index + 1))]
    if len(found) != 1:
        raise CourseError(
            f"{table.place}: {'several columns are' if found else 'no column is'} called "
            f"{name!r}. Give {option('columns')} two of these numbers: {_listed(columns)}."
        )
    return found[0]


def _choose_two(table: Table, columns: list[Column], codes: list[str]) -> list[Column]:
    """Go by the pair, then by the header, and last by which columns hold sentences."""
    for column in columns:
        is_spare = len(columns) > 2 and column.language not in codes
        if column.label.casefold() in ALSO_NUMBERS and (is_spare or not column.is_text):
            column.language = None
    named = [column for column in columns if column.language]
    asked_for = [c for c in columns if (c.language or c.label.casefold()) in codes]
    with_roles = [column for column in columns if column.role]
    most = max((len(column.sample) for column in columns), default=0)
    with_text = [column for column in columns if _holds_sentences(column, most)]
    if len(named) > 2 and len(asked_for) != 2:
        remedy = option("pair", "-".join(str(column.language) for column in named[:2]))
        if len({column.language for column in named}) < len(named):
            remedy = _columns_option(*named[:2])
        raise CourseError(f"{table.place}: it has {_listed(named)}.\nChoose two, as in {remedy}.")
    translations = [column for column in with_text if column.role == TARGET]
    with_letters = [column for column in columns if column.is_text]
    for choice in (asked_for, named, with_roles, named + translations, with_letters, with_text):
        if len(choice) == 2:
            return choice
    if len(columns) < 2:
        raise CourseError(
            f"{table.place}: a pair needs two columns of text, and there are not two."
        )
    example = _columns_option(*(with_text if with_text[2:] else columns)[:2])
    raise CourseError(
        f"{table.place}: it is not clear which columns to use of {_listed(columns)}.\n"
        f"Name the source and the target, as in {example}."
    )


def _holds_sentences(column: Column, rows: int) -> bool:
    """A column of occasional notes does not, nor does one of a few repeated tags."""
    filled, different = len(column.sample), len(set(column.sample))
    is_tag = different <= filled // 10 or different == 1 < filled
    return column.is_text and filled > rows / 2 and not is_tag


def _from_name(path: Path, columns: list[Column]) -> tuple[str | None, str | None]:
    """The Anki files of Tatoeba's sentences have English first, and a name such as deu.txt."""
    named = languages.languages_of_table(path)
    if any(CREDIT.match(cell) and "tatoeba.org" in cell for c in columns[2:] for cell in c.sample):
        others = [code for code in named or [languages.language_of_file(path)] if code != "en"]
        if len(others) == 1 and others[0] not in (None, SOURCE, TARGET):
            return "en", others[0]
    return named or (None, None)


def _in_direction(
    table: Table, first: Column, second: Column, codes: list[str]
) -> tuple[Column, Column]:
    forward = _fit(first, codes[0]) + _fit(second, codes[1])
    backward = _fit(second, codes[0]) + _fit(first, codes[1])
    if max(forward, backward) < 0:
        raise CourseError(
            f"{table.place}: columns {first} and {second} don't seem to be {'-'.join(codes)}.\n"
            "Use the pair or a model that fits them, or insist with "
            f"{_columns_option(first, second)}."
        )
    return (second, first) if backward > forward else (first, second)


def _fit(column: Column, code: str) -> int:
    """1 if there is a sign that the column is in this language, and -2 if it can't be."""
    if code in (SOURCE, TARGET):
        return 0
    if column.language or column.label.casefold() == code:
        return 1 if column.language in (code, None) else -2
    share = languages.share_in_script_of(code, column.sample)
    # Latin letters are no sign either way: any language can be written in them.
    if share is None or script_share(column.sample, "Latin") >= 0.5:
        return 0
    return 1 if share > 0.25 else -2


def _columns_option(source: Column, target: Column) -> str:
    return option("columns", f"{source.index + 1},{target.index + 1}")


def _listed(columns: list[Column]) -> str:
    return ", ".join(map(str, columns[:8])) + ", ..." * (len(columns) > 8)
