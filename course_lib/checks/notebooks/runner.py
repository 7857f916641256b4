"""`course check`: run a notebook in a process of its own, and judge its public cases."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from course_lib.checks.checking import PUBLIC_SEED, drawn_cases
from course_lib.checks.engine.exercise import Exercise, Trial
from course_lib.checks.engine.judge import judge
from course_lib.checks.engine.result import Feedback, Result
from course_lib.checks.exercises import ASSIGNMENTS, exercises_before
from course_lib.checks.notebooks.plan import make_plan
from course_lib.checks.notebooks.reading import read_notebook
from course_lib.checks.notebooks.session import (
    Outcome,
    StartSession,
    pack,
    plain_session,
    run_steps,
)


@dataclass
class Report:
    assignment: str
    results: list[Result]
    notes: list[str]  # about repairs, and statements that did not run to their end


def check_notebook(path: Path, timeout: float, start: StartSession | None = None) -> Report:
    """Without `start`, the code runs in the notebook's folder with the user's permissions."""
    notebook = read_notebook(path)
    exercises = ASSIGNMENTS[notebook.assignment]
    plan = make_plan(notebook, [each.name for each in exercises])
    cases = {each.name: pack(drawn_cases(each, PUBLIC_SEED)) for each in exercises}
    start = start or partial(plain_session, path.resolve().parent)
    outcome = run_steps(plan.steps, cases, start, timeout)
    results = [public_result(each, outcome) for each in exercises]
    return Report(notebook.assignment, results, outcome.notes() + plan.repairs)


def public_result(exercise: Exercise, outcome: Outcome) -> Result:
    """The verdict on an exercise, from a run of its public cases."""
    if exercise.name not in outcome.observations:
        return without_a_run(exercise, outcome)
    pairs = zip(
        drawn_cases(exercise, PUBLIC_SEED), outcome.observations[exercise.name], strict=True
    )
    helpers = (public_result(each, outcome) for each in exercises_used(exercise, outcome))
    return judge(exercise, [Trial(*pair) for pair in pairs], helpers=helpers)


def exercises_used(exercise: Exercise, outcome: Outcome) -> list[Exercise]:
    """The earlier exercises whose answers this one's answer calls."""
    names = outcome.observations[exercise.name][0].facts["helpers"]
    return [each for each in exercises_before(exercise.name) if each.name in names]


def without_a_run(exercise: Exercise, outcome: Outcome) -> Result:
    name = exercise.name
    if name in outcome.stopped:
        feedback = Feedback([f"`{name}` {outcome.stopped[name]}"])
        return Result(name, "stopped", 0, exercise.points, None, feedback)
    reason = f"`{name}` is not defined. Its cell was deleted or renamed, or has an error."
    return Result(name, "missing", 0, exercise.points, None, Feedback([reason]))
