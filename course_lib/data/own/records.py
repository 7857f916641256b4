"""A table from records with named fields, as JSON, Parquet and TMX hold them."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from course_lib.data.own.header import MAX_COLUMNS
from course_lib.data.own.table import Row, Table
from course_lib.data.text import clean
from course_lib.errors import CourseError


def table_of_records(
    path: Path, kind: str, records: Iterable[tuple[int, Mapping[str, Any]]]
) -> Table:
    """Each key becomes a column. A record with a `translation` record gives only that."""
    keys: dict[str, None] = {}
    rows = []
    for line, record in records:
        if isinstance(record.get("translation"), dict):
            record = record["translation"]
        texts = {clean(key): v for key, v in record.items() if isinstance(v, str)}
        keys |= dict.fromkeys(texts)
        if len(keys) > MAX_COLUMNS:
            raise CourseError(f"{path}, line {line}: over the limit of {MAX_COLUMNS:,} keys.")
        rows.append(Row.of(line, [texts.get(key, "") for key in keys]))
    return Table(str(path), kind, rows, Row(rows[0].line if rows else 1, list(keys)))
