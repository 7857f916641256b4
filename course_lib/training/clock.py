"""How much of a run is done, and when it has time to validate and to save."""

import time
from collections.abc import Callable

from course_lib.training.run import Run
from course_lib.training.state import Position

MAX_OVERHEAD = 0.1  # the share of a time limit that validating and saving may take
SAVE_EVERY_SECONDS = 30  # as well as at each checkpoint
SAVE_AT_LEAST_EVERY_SECONDS = 300  # however slow it is


class Clock:
    """Every process goes by the leader's time, so that all make the same decisions."""

    def __init__(self, run: Run, position: Position) -> None:
        self.run, self.position = run, position
        self.timed = run.settings.max_minutes is not None
        self._started, self._overhead = time.monotonic() - position.seconds, 0.0
        self._next_save = position.seconds + SAVE_EVERY_SECONDS

    @property
    def progress(self) -> float:
        return self.run.progress(self.position)

    @property
    def steps_done(self) -> float:
        """With a time limit, the recipe's whole schedule is stretched or squeezed to fit it."""
        return self.progress * self.run.recipe.steps if self.timed else self.position.step

    @property
    def can_validate(self) -> bool:
        is_cheap = self._overhead <= MAX_OVERHEAD * self.position.seconds
        return is_cheap or not self.timed or self.progress == 1

    @property
    def save_is_due(self) -> bool:
        return self.position.seconds > self._next_save

    def tick(self, interrupted: bool) -> bool:
        """Read the time. Return whether any process was asked to stop."""
        seconds = time.monotonic() - self._started if self.run.processes.leads else 0.0
        self.position.seconds, requests = self.run.processes.total(seconds, interrupted)
        return requests > 0

    def time_overhead(self, action: Callable[[], None]) -> float:
        """Do something that is not training, and count the seconds that it takes."""
        start = time.monotonic()
        action()
        took = self.run.processes.on_leader(lambda: time.monotonic() - start)
        self._overhead += took
        return took

    def time_save(self, save: Callable[[], None]) -> None:
        # A run with a time limit is usually short, and has less to lose by saving than by a crash.
        affordable = self.time_overhead(save) / (MAX_OVERHEAD if self.timed else MAX_OVERHEAD / 10)
        wait = min(max(affordable, SAVE_EVERY_SECONDS), SAVE_AT_LEAST_EVERY_SECONDS)
        self._next_save = self.position.seconds + wait
