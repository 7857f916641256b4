"""Stop an answer that would run for ever. Unlike a time limit, a count is the same everywhere."""

import inspect
import sys
from collections.abc import Mapping
from types import FrameType
from typing import Any

from course_lib.checks.engine.exercise import Answer, Results, Run
from course_lib.checks.engine.forms import WrongForm

MOST_LINES = 1_000_000


def bounded(run: Run) -> Run:
    """Run as before, counting the lines that are executed in the answer's own notebook."""

    def bounded_run(answer: Answer, arguments: Mapping[str, Any]) -> Results:
        notebook, lines = getattr(inspect.unwrap(answer), "__globals__", None), 0

        def count(frame: FrameType, event: str, _: object) -> Any:
            nonlocal lines
            lines += event == "line"
            if lines > MOST_LINES:
                raise WrongForm(
                    f"Your code was stopped in `{frame.f_code.co_name}` after running "
                    f"{MOST_LINES:,} lines. Look for an endless loop, or for work that is done "
                    "over and over."
                )
            return count

        previous = sys.gettrace()
        sys.settrace(lambda frame, *_: count if frame.f_globals is notebook else None)
        try:
            return run(answer, arguments)
        finally:
            sys.settrace(previous)

    return bounded_run
