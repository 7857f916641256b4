"""Recognise a reshape of the keys or values that uses the queries' length.

There are too many ways to write one for each to have a model. But all of them raise an error
that gives the size of the tensor and the shape that was asked for.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from torch import Tensor

from course_lib.checks.engine.exercise import Mistake

NOTE = "That is the size of the context, and the shape has the length of x."


@contextmanager
def noting_the_wrong_length(x: Tensor, context: Tensor) -> Iterator[None]:
    """Add to the error's text, and leave it pointing at the student's line."""
    try:
        yield
    except RuntimeError as error:
        pattern = rf"shape '.*\b{x.size(1)}\b.*' is invalid for input of size {context.numel()}"
        if x.shape != context.shape and re.fullmatch(pattern, str(error)):
            error.args = (f"{error}. {NOTE}",)
        raise


MISTAKE = Mistake(
    "keys-with-query-length",
    "You split the keys or values with the queries' length. That works in self-attention, but "
    "the context can have a length of its own.",
    "multi-head-uses",
    error=NOTE,
)
