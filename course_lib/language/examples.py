"""From the rows of a file to conversations, and which of them to hold out."""

import hashlib
import json
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

from course_lib.data.report import name_lines
from course_lib.errors import CourseError
from course_lib.language.chat_template import Messages, as_messages
from course_lib.language.records import (
    AFTER_PROMPT,
    ANSWER,
    CONVERSATION,
    PROMPT,
    Numbered,
    Records,
)

Item = TypeVar("Item")
OTHER_ROLES = {"human": "user", "gpt": "assistant"}  # as ShareGPT's files have them
MIN_TO_HOLD_OUT = 50  # with fewer, each example is needed, and a score would be noise
VAL_SHARE, MIN_VAL, MAX_VAL = 0.05, 5, 48


class LeftOut(Exception):
    """An example that is well formed but can't be learned from. It ends the words "3 examples"."""


class Examples(NamedTuple, Generic[Item]):
    train: list[Item]
    val: list[Item]


def conversation_of(record: Any) -> Messages:
    """A list of messages, or a row in any of the known forms."""
    if isinstance(record, list | tuple):
        return _messages(record)
    if not isinstance(record, Mapping):
        raise CourseError('expected fields such as {"prompt": "…", "completion": "…"}.')
    if name := _first(CONVERSATION, record):
        return _with_system(record, _messages(_from_json(record[name])))
    if not record.keys() & set(ANSWER):
        raise CourseError("there is no field named messages, completion or output.")
    return [*prompt_of(record), *answer_of(record.get(_first(ANSWER, record)))]


def prompt_of(record: Any) -> Messages:
    if isinstance(record, str | list | tuple):
        return _messages(record)
    if not isinstance(record, Mapping) or not record.keys() & set(PROMPT):
        raise CourseError("there is no field named prompt or instruction.")
    if isinstance(record.get("prompt"), list):
        return _with_system(record, _messages(record["prompt"]))
    parts = [_text(record.get(name)) for name in (_first(PROMPT, record), *AFTER_PROMPT)]
    if not any(map(str.strip, parts)):
        raise LeftOut("with an empty prompt")
    return _with_system(record, _messages("\n\n".join(filter(None, parts))))


def answer_of(value: Any) -> Messages:
    if isinstance(value, list) and value and isinstance(value[0], Mapping) and "role" in value[0]:
        return _messages(value)
    return _messages([{"role": "assistant", "content": _text(value)}])


def _first(names: Sequence[str], record: Mapping[str, Any]) -> str | None:
    return next((name for name in names if record.get(name) is not None), None)


def _with_system(record: Mapping[str, Any], messages: Messages) -> Messages:
    system = _text(record.get("system"))
    if not system or messages[0]["role"] == "system":
        return messages
    return _messages([{"role": "system", "content": system}, *messages])


def _text(value: Any) -> str:
    """A number or an object, such as the fields to be extracted, is written as JSON."""
    if value is None or (isinstance(value, float) and math.isnan(value)):  # pandas's empty cell
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def _from_json(turns: Any) -> Any:
    """A table's cell can hold a conversation only as text."""
    try:
        return json.loads(turns) if isinstance(turns, str) else turns
    except (ValueError, RecursionError) as error:
        raise CourseError("the messages are text, and not a list in JSON.") from error


def _messages(turns: Any) -> Messages:
    return as_messages([_tidy(x) for x in turns] if isinstance(turns, list | tuple) else turns)


def _tidy(turn: Any) -> Any:
    if not isinstance(turn, Mapping):
        return turn
    if {"from", "value"} <= turn.keys():
        role = OTHER_ROLES.get(str(turn["from"]), turn["from"])
        kept = {"weight": turn["weight"]} if "weight" in turn else {}
        return {"role": role, "content": turn["value"], **kept}
    parts = turn.get("content")
    if isinstance(parts, list) and all(isinstance(x, Mapping) and "text" in x for x in parts):
        return {**turn, "content": "".join(_text(part["text"]) for part in parts)}
    return turn


def prepare(
    records: Records,
    val: Records | None,
    convert: Callable[[Any], Item],
    question: Callable[[Item], Any],
    say: Callable[[str], None],
) -> Examples[Item]:
    """Convert every row. Examples with the same `question` stay on one side of the split."""
    train = _convert(records, records.rows, convert, say)
    if val or records.val:
        source, rows = (val, val.rows) if val else (records, records.val[:MAX_VAL])
        return Examples(train, _convert(source, rows, convert, say))
    keys = [hashlib.sha256(repr(question(each)).encode()).digest() for each in train]
    if len(distinct := sorted(set(keys))) < MIN_TO_HOLD_OUT:
        return Examples(train, [])
    held_out = set(distinct[: min(max(int(VAL_SHARE * len(distinct)), MIN_VAL), MAX_VAL)])
    return Examples(
        [each for each, key in zip(train, keys, strict=True) if key not in held_out],
        [each for each, key in zip(train, keys, strict=True) if key in held_out],
    )


def _convert(
    records: Records, rows: Numbered, convert: Callable[[Any], Item], say: Callable[[str], None]
) -> list[Item]:
    items, left_out = [], dict[str, list[int]]()
    for number, record in rows:
        try:
            items.append(convert(record))
        except LeftOut as reason:
            left_out.setdefault(str(reason), []).append(number)
        except CourseError as error:
            raise CourseError(f"{records.label}, {records.noun} {number}: {error}") from error
    told = [f"{len(x):,} {why} ({name_lines(x, records.noun)})" for why, x in left_out.items()]
    if not items:
        reasons = f": it has only {' and '.join(told)}" if told else ""
        raise CourseError(f"There is nothing to learn from in {records.label}{reasons}.")
    if told:
        say(f"Left out of {records.label}: {'; '.join(told)}.")
    return items
