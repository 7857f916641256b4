"""What every kind of run in a lab shares: how its folder is found, and how it is stopped."""

import hashlib
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import TypeVar

from course_lib.training.folder import OtherRun
from course_lib.training.loop import Diverged

Result = TypeVar("Result")


class Stopped(KeyboardInterrupt):
    """The student pressed the stop button."""

    def _render_traceback_(self) -> list[str]:
        return [str(self)]  # a notebook shows this, where a traceback would bury the advice


@contextmanager
def stoppable() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        raise Stopped("Stopped. Run this cell again to go on from the last save.") from None


def folder_name(name: str, choices: object) -> str:
    """Other choices give another name, so that changing one never costs an earlier run."""
    fit_for_a_path = re.sub(r"[^\w-]+", "-", name)[:40]
    return f"{fit_for_a_path}-{hashlib.sha256(repr(choices).encode()).hexdigest()[:8]}"


def in_its_own_folder(name: str, first: Path, train_in: Callable[[Path], Result]) -> Result:
    """Train in the first of FOLDER, FOLDER-2 and so on that holds this very run, or none."""
    numbered = (first.with_name(f"{first.name}-{number}") for number in count(2))
    folder = first
    try:
        while True:
            with suppress(OtherRun), stoppable():
                return train_in(folder)
            folder = next(numbered)
    except Diverged:
        raise Diverged(
            f"{name} diverged: its loss or its weights are no longer finite.\n"
            "Try a lower peak_rate, more warmup_steps or another seed."
        ) from None
