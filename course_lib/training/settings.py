"""How a run is carried out. What it learns is in its `Recipe`."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from course_lib.errors import CourseError
from course_lib.notices import option
from course_lib.validation import require_positive, require_whole


@dataclass(frozen=True, kw_only=True)
class RunSettings:
    """The options that every kind of training takes, as keyword arguments.

    Args:
        out: The folder for the checkpoint and the results. None saves nothing.
        max_minutes: Fit the recipe's whole schedule into this time, instead of counting steps.
        resume: Go on with the run in `out`, if there is one.
        overwrite: Replace a run that is already in `out`.
        pass_tokens: The most tokens on the device at once. A larger batch takes several passes.
        tuned: False runs the blocks' own code, which is slower and gives the same gradients.
        keep_best: False ends with the last weights, even if earlier ones did better on val.
        on_progress: Called with the history each time that it grows.
    """

    out: str | Path | None = None
    max_minutes: float | None = None
    seed: int = 0
    resume: bool = False
    overwrite: bool = False
    device: str | torch.device = "auto"
    precision: str = "auto"
    pass_tokens: int | None = None
    tuned: bool = True
    keep_best: bool = True
    verbose: bool = True
    on_progress: Callable[[dict[str, Any]], None] | None = None

    def __post_init__(self) -> None:
        require_whole("seed", self.seed, minimum=0, maximum=2**63 - 1)
        if self.max_minutes is not None:
            require_positive("max_minutes", self.max_minutes)
        if self.pass_tokens is not None:
            require_whole("pass_tokens", self.pass_tokens)
        if self.resume and self.overwrite:
            raise CourseError(f"Choose either {option('resume')} or {option('overwrite')}.")
        if self.resume and self.out is None:
            raise CourseError("To resume a run, say which folder it is in.")
