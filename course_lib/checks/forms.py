"""The usual ways to run a function, and to insist on the form of what it returns."""

from collections.abc import Mapping, Sequence
from typing import Any, get_args, get_origin

import numpy as np
from torch import Tensor

from course_lib.checks.exercise import Answer, Results, Run, Tensors

NO_GRADIENT = "No gradient can flow back"  # how that complaint starts, for a mistake to match


class WrongForm(Exception):
    """Raised by an exercise's `run` when what the answer gave cannot be examined."""


def returns(*names: str) -> Run:
    """Call the answer once, and give these names to the tensors that it returns."""

    def run(answer: Answer, arguments: Mapping[str, Any]) -> Tensors:
        return name_tensors(names, answer(*arguments.values()))

    return run


def returns_data(name: str | Sequence[str], form: Any) -> Run:
    """Call the answer once, for plain data of a form such as `float` or `list[list[int]]`.

    With several names, the form is a tuple that has an item for each.
    """

    def run(answer: Answer, arguments: Mapping[str, Any]) -> Results:
        data = as_data(answer(*arguments.values()), form)
        return {name: data} if isinstance(name, str) else dict(zip(name, data, strict=True))

    return run


def name_tensors(names: Sequence[str], returned: object) -> Tensors:
    values = [returned] if len(names) == 1 else returned
    if (
        isinstance(values, tuple | list)
        and len(values) == len(names)
        and all(isinstance(value, Tensor) for value in values)
    ):
        return dict(zip(names, values, strict=True))
    wanted = "one tensor" if len(names) == 1 else f"{len(names)} tensors, ({', '.join(names)})"
    raise WrongForm(f"Your code should return {wanted}, but it returned {kind_of(returned)}.")


def as_data(value: object, form: Any) -> Any:
    """The value as JSON would hold it. A dict becomes a sorted list of [key, value] pairs.

    Lists, tuples, tensors and arrays may stand for each other, since the difference is no mistake.
    """
    try:
        return _convert(value, form)
    except WrongForm as part:
        wanted = form.__name__ if isinstance(form, type) else str(form)
        raise WrongForm(f"Your code should return {wanted}, but {part}.") from None


def _convert(value: Any, form: Any) -> Any:
    if isinstance(value, Tensor | np.ndarray | np.generic):
        value = value.tolist()
    outer, inner = get_origin(form), get_args(form)
    if outer is list and isinstance(value, list | tuple):
        return [_convert(item, inner[0]) for item in value]
    if outer is tuple and isinstance(value, list | tuple) and len(value) == len(inner):
        return [_convert(item, each) for item, each in zip(value, inner, strict=True)]
    if outer is dict and isinstance(value, Mapping):
        return sorted([_convert(k, inner[0]), _convert(v, inner[1])] for k, v in value.items())
    if form is int and isinstance(value, float) and value.is_integer():
        return int(value)
    if outer is None and isinstance(value, int | float if form is float else form):
        return form(value)
    place = (outer or form).__name__
    raise WrongForm(f"it gave {kind_of(value)} in place of {'an' if form is int else 'a'} {place}")


def kind_of(value: object) -> str:
    if value is None:
        return "None"
    if isinstance(value, Tensor):
        return "one tensor"
    if isinstance(value, tuple | list) and 0 < len(value) < 6:
        return f"a {type(value).__name__} of ({', '.join(type(item).__name__ for item in value)})"
    return f"a value of type {type(value).__name__}"
