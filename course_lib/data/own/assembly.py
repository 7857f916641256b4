"""From files to a table, from the table to pairs, and from the pairs to three splits."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from course_lib.data.corpus import Corpus, Pair
from course_lib.data.own.aligned import read_aligned
from course_lib.data.own.binary import is_workbook, read_parquet, read_workbook
from course_lib.data.own.columns import Column, choose_columns
from course_lib.data.own.delimited import read_delimited
from course_lib.data.own.finding import files_at
from course_lib.data.own.json_lines import is_json, read_json_lines
from course_lib.data.own.languages import SOURCE, TARGET
from course_lib.data.own.table import Row, Table
from course_lib.data.own.tmx import is_markup, read_tmx
from course_lib.data.report import Reading
from course_lib.data.splitting import split_pairs
from course_lib.data.text import text_of
from course_lib.data.unpacking import PARQUET, read_bytes
from course_lib.errors import CourseError
from course_lib.notices import option

SHOWN_PAIRS = 3
HALF_A_CHARACTER = re.compile("[\0\ud800-\udfff]")  # JSON's \u escapes can spell these


def load_files(
    paths: Sequence[Path], pair: tuple[str, str] | None, columns: str | None, encoding: str | None
) -> Corpus:
    """Read one table or two aligned files, and split the pairs."""
    paths = paths if len(paths) == 2 else files_at(paths[0], pair)
    languages, pairs, reading = read_files(paths, pair, columns, encoding)
    name = " + ".join(path.name for path in paths)
    return Corpus(name, *languages, *split_pairs(pairs), reading=reading)


def read_files(
    paths: Sequence[Path],
    pair: tuple[str, str] | None,
    columns: str | None,
    encoding: str | None,
    keep_line_breaks: bool = False,
) -> tuple[tuple[str, str], list[Pair], Reading]:
    """The languages and the pairs of one table or two aligned files, and how they were read."""
    wanted = _parse_columns(columns)
    labels = [name for name in wanted or () if not name.isdecimal()] or list(pair or ())
    reading = Reading()
    if len(paths) == 2:
        table = read_aligned(paths[0], paths[1], encoding, labels)
    else:
        table = read_table(paths[0], encoding, labels, wanted is not None, reading)
    if not table.rows:
        raise CourseError(f"There are no sentence pairs in {table.origin}.")
    source, target = choose_columns(table, paths[0] if len(paths) == 1 else None, pair, wanted)
    languages = source.language or SOURCE, target.language or TARGET
    if languages[0] == languages[1]:  # such as en-GB and en-US
        languages = SOURCE, TARGET
    reading.notes += _notes(table, source, target, pair, wanted)
    pairs = _pairs(table, source, target, Row.written if keep_line_breaks else Row.cell, reading)
    if not pairs:
        raise CourseError(f"{table.place}: no row has text in both {source} and {target}.")
    return pair or languages, pairs, reading


def _parse_columns(columns: str | None) -> list[str] | None:
    if columns is None:
        return None
    names = [name.strip() for name in columns.split(",")] if isinstance(columns, str) else []
    if len(names) != 2 or not all(names):
        raise CourseError(
            f"Name the source and the target, as in {option('columns', '2,1')} or "
            f"{option('columns', 'Front,Back')}, not {columns!r}."
        )
    return names


def read_table(
    path: Path, encoding: str | None, labels: list[str], columns_given: bool, reading: Reading
) -> Table:
    content = read_bytes(path)
    if is_workbook(content):
        return read_workbook(path, content, labels, reading)
    if re.match(PARQUET, content):
        return read_parquet(path, content)
    text = re.sub(r"\r+\n|\r", "\n", text_of(path, content, encoding))
    if not text.strip():
        raise CourseError(f"{path} is empty.")
    if is_markup(text):
        return read_tmx(path, text)
    if is_json(path, text):
        return read_json_lines(path, text)
    return read_delimited(path, text, labels, columns_given, reading)


def _pairs(
    table: Table, source: Column, target: Column, text: Callable[[Row, int], str], reading: Reading
) -> list[Pair]:
    lines: dict[Pair, int] = {}
    for row in table.rows:
        pair = Pair(text(row, source.index), text(row, target.index))
        if not all(pair):
            reading.drop(row.line, "with an empty side")
        elif pair == (source.label, target.label):
            reading.drop(row.line, "repeating the header")
        elif any(map(HALF_A_CHARACTER.search, pair)):
            reading.drop(row.line, "with a broken character")
        elif pair in lines:
            reading.drop(row.line, "repeating an earlier pair")
        else:
            lines[pair] = row.line
            if len(lines) <= SHOWN_PAIRS:
                reading.first_pairs.append((row.line, *pair))
    return list(lines)


def _notes(table: Table, source: Column, target: Column, pair: object, wanted: object) -> list[str]:
    header = f"the names on line {table.header.line}" if table.header else "no header"
    notes = [
        f"Read {table.origin}: {table.kind}, with {header}.",
        f"The source is column {source}, and the target is column {target}.",
    ]
    if not (wanted or source.language or target.language):
        turned_round = option("columns", f"{target.index + 1},{source.index + 1}")
        notes.append(f"For the other direction, add {turned_round}.")
    if not (pair or (source.language and target.language)):
        notes.append(f"To name the languages, add an option such as {option('pair', 'en-de')}.")
    return notes
