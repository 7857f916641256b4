"""From a notebook to a verdict on each exercise. Its code runs in a sandbox, and is judged here."""

from dataclasses import replace
from typing import NamedTuple

from course_lib.checks.engine.exercise import Observation, Trial
from course_lib.checks.engine.judge import judge, point_to_helper
from course_lib.checks.engine.result import Feedback, Result
from course_lib.checks.engine.sections import where_to_read
from course_lib.checks.hidden import HiddenTest
from course_lib.checks.notebooks.plan import Plan
from course_lib.checks.notebooks.runner import exercises_used, public_result, without_a_run
from course_lib.checks.notebooks.session import Outcome, run_steps
from course_lib.grading.answer_key import AnswerKey
from course_lib.grading.execution.confinement import Sandbox

HIDDEN_FAILURE = (
    "A part that passes the cases in your notebook fails on one of the further cases used in "
    "grading. Those ask only for what the exercise states, so read its contract again."
)


class Runs(NamedTuple):
    public: Outcome
    hidden: Outcome


def run_notebook(plan: Plan, key: AnswerKey, sandbox: Sandbox, seconds: float) -> Runs:
    """Run it twice. All that a student is shown comes from the run that never saw a hidden case."""
    steps = [*key.imports, *plan.steps]
    public = run_steps(steps, key.public_cases, sandbox.session, seconds)
    steps = [step for step in steps if step not in public.stopped]
    return Runs(public, run_steps(steps, key.hidden_cases, sandbox.session, seconds))


def assess(runs: Runs, key: AnswerKey) -> list[Result]:
    verdicts: dict[str, Result] = {}
    for name, test in key.tests.items():
        verdicts[name] = _verdict(test, runs, verdicts)
    return list(verdicts.values())


def _verdict(test: HiddenTest, runs: Runs, earlier: dict[str, Result]) -> Result:
    exercise, name = test.exercise, test.exercise.name
    public = public_result(exercise, runs.public)
    if not public.points:
        return public
    if name not in runs.hidden.observations:
        return without_a_run(exercise, runs.hidden)
    hidden = [_without_text(each, test) for each in runs.hidden.observations[name]]
    pairs = zip(test.cases, [*runs.public.observations[name], *hidden], strict=True)
    used = [earlier[x.name] for x in exercises_used(exercise, runs.public) if x.name in earlier]
    final = judge(exercise, [Trial(*pair) for pair in pairs], reveal=False, helpers=used)
    if final.points == public.points:
        return public
    if final.status == "refused":
        return final
    if not public.passed:
        paragraphs = [HIDDEN_FAILURE, *public.feedback.paragraphs]
        feedback = public.feedback._replace(paragraphs=paragraphs, parts=final.feedback.parts)
        return replace(public, points=final.points, feedback=feedback)
    reasons = point_to_helper(exercise, used) or [
        f"{mistake.explanation} {where_to_read(mistake.section)}"
        for mistake in exercise.mistakes
        if mistake.name == final.mistake
    ]
    return replace(final, feedback=Feedback([HIDDEN_FAILURE, *reasons], final.feedback.parts))


def _without_text(observation: Observation, test: HiddenTest) -> Observation:
    """A refusal quotes the forbidden name, so let through only the names that the exercise has."""
    called = [name for name in test.exercise.forbidden if name in observation.facts["forbidden"]]
    return Observation(observation.results, observation.facts | {"forbidden": called})
