"""Turn observations into points and feedback. The judge never sees the answer itself."""

from collections.abc import Iterable
from typing import Any

from course_lib.checks.engine.diagnosis import diagnose
from course_lib.checks.engine.display import show_all
from course_lib.checks.engine.exercise import Case, Exercise, Failure, Trial
from course_lib.checks.engine.failures import first_failure, is_stub
from course_lib.checks.engine.probe import observe
from course_lib.checks.engine.result import Exhibit, Feedback, Result
from course_lib.checks.engine.values import count_numbers


def judge(
    exercise: Exercise,
    trials: list[Trial],
    *,
    reveal: bool = True,
    helpers: Iterable[Result] = (),
) -> Result:
    """Give each part its points, and explain the first that fails. Hidden cases set no `reveal`.

    `helpers` are the verdicts on the earlier exercises that the answer calls. They are read only
    after a failure, so a generator saves the work otherwise.
    """
    facts = [trial.observation.facts for trial in trials]
    if called := sorted({name for each in facts for name in each["forbidden"]}):
        name = called[0].removesuffix(".forward").removesuffix(".__init__")
        reason = (
            f"Your answer calls the ready-made `{name}`, which does the work that this exercise "
            "asks of you. Build it from simpler operations."
        )
        return Result(exercise.name, "refused", 0, exercise.points, None, Feedback([reason]))
    if facts and all(is_stub(each.get("error", {})) for each in facts):
        stub = facts[0]["error"].get("function", exercise.name)
        advice = f"Put your code in place of `raise NotImplementedError()` in `{stub}`."
        return Result(exercise.name, "not attempted", 0, exercise.points, None, Feedback([advice]))

    by_part: dict[str, list[Trial]] = {key: [] for key in exercise.parts}
    for trial in sorted(trials, key=lambda trial: count_numbers(trial.case.arguments)):
        by_part[trial.case.part].append(trial)
    failures = {key: _smallest_failure(exercise, part) for key, part in by_part.items()}
    parts = [(*exercise.parts[key], not failure) for key, failure in failures.items()]
    points = sum(worth for _, worth, passed in parts if passed)
    first = next(filter(None, failures.values()), None)
    if first is None:
        return Result(exercise.name, "passed", points, exercise.points, None, Feedback([], parts))

    trial, failure = first
    pointer = point_to_helper(exercise, helpers)
    mistake = None if pointer else diagnose(exercise, by_part[trial.case.part])
    paragraphs = [mistake.explanation] if mistake else pointer
    if reveal:
        feedback = _with_example(exercise, paragraphs, parts, trial, failure)
    else:
        feedback = Feedback(paragraphs or [failure.statement], parts)
    known = mistake.name if mistake else None
    return Result(exercise.name, "failed", points, exercise.points, known, feedback)


def point_to_helper(exercise: Exercise, helpers: Iterable[Result]) -> list[str]:
    """A paragraph about the first of the helpers that fails, if any does."""
    for helper in helpers:
        if helper.status in ("failed", "not attempted"):
            return [
                f"Your `{exercise.name}` uses your `{helper.name}`, which does not pass its own "
                f"check. Mend `{helper.name}` first: there may be nothing wrong here."
            ]
    return []


def _smallest_failure(exercise: Exercise, trials: list[Trial]) -> tuple[Trial, Failure] | None:
    if not trials:
        raise RuntimeError(f"A part of {exercise.name} has no cases, so anything would pass it.")
    for trial in trials:
        if failure := first_failure(exercise, trial):
            return trial, failure
    return None


def _with_example(
    exercise: Exercise,
    paragraphs: list[str],
    parts: list[tuple[str, int, bool]],
    trial: Trial,
    failure: Failure,
) -> Feedback:
    case, facts = trial.case, trial.observation.facts
    statement = failure.statement
    if facts["random"] and failure.well_formed and _needs_no_chance(exercise, case):
        statement += " Your code also draws random numbers, as dropout or a new layer would."
    if case.arguments:
        statement = f"Smallest failing case: {case.description}. {statement}"
    inputs = show_all(case.arguments)
    outcome = show_all(failure.evidence)
    if "error" in facts:
        outcome.append(_point_at(facts["error"]))
    if facts["printed"].strip():
        outcome.append(Exhibit("your code printed", facts["printed"].rstrip()))
    return Feedback([*paragraphs, statement], parts, inputs, outcome)


def _needs_no_chance(exercise: Exercise, case: Case) -> bool:
    if exercise.reference is None or isinstance(exercise.reference, type):
        return False
    return not observe(exercise, exercise.reference, case).facts["random"]


def _point_at(error: dict[str, Any]) -> Exhibit:
    text = f"{error['type']}: {error['text']}"
    if "line" not in error:
        return Exhibit("while calling your code or finding its gradients", text)
    if error["shapes"]:
        text += f"\nShapes on that line: {error['shapes']}"
    return Exhibit(f"line {error['number']}, in {error['function']}", f"{error['line']}\n{text}")
