"""Rows from JSON objects: one on each line, or all in one array."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from course_lib.data.own.records import table_of_records
from course_lib.data.own.table import Table
from course_lib.data.unpacking import unpacked_name
from course_lib.errors import CourseError

BETWEEN_OBJECTS = re.compile(r"[\s,\[\]\ufeff]*")


def is_json(path: Path, text: str) -> bool:
    by_name = re.search(r"\.(jsonl?|ndjson)$", unpacked_name(path).lower())
    return bool(by_name or re.match(r'\s*(\[\s*)?\{\s*"', text))


def read_json_lines(path: Path, text: str) -> Table:
    return table_of_records(path, "JSON Lines", json_objects(path, text))


def json_objects(path: Path, text: str) -> Iterator[tuple[int, dict[str, Any]]]:
    decoder, line, start, end = json.JSONDecoder(), 1, 0, 0
    while (gap := BETWEEN_OBJECTS.match(text, end)) and gap.end() < len(text):
        line += text.count("\n", start, gap.end())
        start = gap.end()
        try:
            record, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", "too large or too deep").removesuffix(" at")
            raise CourseError(f"{path}, line {line}: not valid JSON ({cause}).") from error
        if not isinstance(record, dict):
            example = '{"en": "Yes.", "de": "Ja."}'
            raise CourseError(f"{path}, line {line}: expected an object, such as {example}.")
        yield line, record
