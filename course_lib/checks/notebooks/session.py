"""The judge's side of a notebook's run: send the steps to another process, and gather replies."""

import multiprocessing
import os
import pickle
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from course_lib.checks.engine.exercise import Case, Observation
from course_lib.checks.notebooks.observation_bytes import MOST_BYTES, decode
from course_lib.checks.notebooks.plan import Statement
from course_lib.checks.notebooks.worker import serve
from course_lib.errors import CourseError

START_SECONDS = 300  # for a new process to import torch on a slow machine
MOST_STOPS = 20


class Session(NamedTuple):
    """A process that is running `worker.serve`."""

    connection: Any
    kill: Callable[[], None]  # which also ends any wait on the connection


StartSession = Callable[[], AbstractContextManager[Session]]


@dataclass
class Outcome:
    """What came of a notebook's steps. An exercise in neither of the first two is not defined."""

    observations: dict[str, list[Observation]] = field(default_factory=dict)
    stopped: dict[Statement | str, str] = field(default_factory=dict)  # each step, and why
    errors: dict[Statement, str] = field(default_factory=dict)

    def notes(self) -> list[str]:
        """About the statements that did not run to their end."""
        raised = [f"{step} raised {cause}" for step, cause in self.errors.items()]
        stopped = [
            f"{step} {why}" for step, why in self.stopped.items() if not isinstance(step, str)
        ]
        return list(dict.fromkeys(raised + stopped))


def pack(test: Iterable[Case] | str) -> bytes:
    """What the student's process is told: a cell of asserts, or cases without their results."""
    if isinstance(test, str):
        return pickle.dumps(test)
    return pickle.dumps([(dict(case.arguments), case.gradients) for case in test])


def run_steps(
    steps: Iterable[Statement | str],
    cases: Mapping[str, bytes],
    start: StartSession,
    timeout: float,
) -> Outcome:
    """A step that hangs or kills Python is dropped, and the others start again without it."""
    outcome, remaining = Outcome(), list(steps)
    while any(isinstance(step, str) for step in remaining):
        if len(outcome.stopped) >= MOST_STOPS:
            raise CourseError(f"The notebook hung or crashed {MOST_STOPS} times, and was given up.")
        with start() as session:
            _run_until_stopped(session, remaining, cases, timeout, outcome)
    return outcome


def _run_until_stopped(
    session: Session,
    remaining: list[Statement | str],
    cases: Mapping[str, bytes],
    timeout: float,
    outcome: Outcome,
) -> None:
    steps = [(step, cases[step]) if isinstance(step, str) else step for step in remaining]
    try:
        with _deadline(session, START_SECONDS):
            session.connection.recv_bytes(MOST_BYTES)
            session.connection.send_bytes(pickle.dumps(steps))
    except (EOFError, OSError) as error:
        raise CourseError(
            "The Python process for the notebook did not start. Free some memory, and try again."
        ) from error
    for step in list(remaining):
        try:
            with _deadline(session, timeout) as expired:
                report, observations = decode(session.connection.recv_bytes(MOST_BYTES))
        except Exception:  # the process has gone, or has written nonsense in place of a reply
            hung = f"was still running after {timeout:g} seconds. Look for an endless loop."
            outcome.stopped[step] = hung if expired.is_set() else "made Python exit or crash."
            remaining.remove(step)
            return
        if isinstance(step, str):
            remaining.remove(step)
            if not report.get("missing"):
                outcome.observations[step] = observations
        elif "error" in report:
            outcome.errors[step] = str(report["error"])[:300]


@contextmanager
def _deadline(session: Session, seconds: float) -> Iterator[threading.Event]:
    expired = threading.Event()

    def expire() -> None:
        expired.set()
        session.kill()

    timer = threading.Timer(seconds, expire)
    timer.daemon = True
    timer.start()
    try:
        yield expired
    finally:
        timer.cancel()


@contextmanager
def plain_session(folder: Path) -> Iterator[Session]:
    """A new Python process with no limits, which works on any system."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve_in, args=(folder, theirs))
    process.start()
    theirs.close()
    try:
        yield Session(ours, process.kill)
    finally:
        process.kill()
        process.join()
        ours.close()


def _serve_in(folder: Path, connection: Any) -> None:
    os.chdir(folder)
    with suppress(EOFError, BrokenPipeError):
        serve(connection)
