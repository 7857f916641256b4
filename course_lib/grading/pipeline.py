"""Grade a class. No submission can stop the others from being graded."""

import os
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from sqlalchemy.exc import SAWarning
from tqdm import tqdm

from course_lib.errors import CourseError
from course_lib.grading.answer_key import AnswerKey, find_solution, read_answer_key
from course_lib.grading.execution.confinement import Limits, Sandbox, why_unconfined
from course_lib.grading.execution.sandbox_pool import Runner
from course_lib.grading.handback.grades_csv import Grade, one_line
from course_lib.grading.handback.outputs import Publisher, publish_upload
from course_lib.grading.intake.class_list import Roll, some
from course_lib.grading.intake.file_names import Student
from course_lib.grading.intake.sheet import Sheet, read_sheet
from course_lib.grading.intake.submissions import IsStudent, Submission, open_submissions
from course_lib.grading.scoring.lateness import LatePolicy, with_due_date
from course_lib.grading.scoring.marker import Job, Marker
from course_lib.grading.settings import Settings, describe, recall, remember
from course_lib.grading.store.disk_errors import affects_everybody, disk_errors_named
from course_lib.grading.store.gradebook import open_gradebook
from course_lib.grading.store.workspace import CONFIG, Workspace
from course_lib.notices import option

MOST_JOBS = 8  # one judge cannot keep up with more
RISK = (
    "can read and change your files, the solutions, the gradebook and other students' work, and "
    "can reach the network"
)


def grade_class(
    assignment: str,
    submissions: Path,
    out: Path,
    *,
    report: Callable[[str], None] = print,
    **options: Any,
) -> list[Grade]:
    """Grade into `out`, as `course grade` does. A second run grades only what has changed.

    The options are the fields of `Settings`. One that affects grades is remembered for this
    assignment, until it is given again or is named in `forget`.
    """
    given = {name: value for name, value in options.items() if value is not None}
    key = read_answer_key(find_solution(assignment))
    notices = _about_confinement(Settings(**given))
    with disk_errors_named(out), ExitStack() as stack:
        _require_apart(submissions, out)
        workspace = Workspace(out, key.assignment)
        _lock(stack, workspace)
        settings = recall(workspace, given)
        path, column = settings.sheet, settings.column
        sheet = read_sheet(path, key.assignment, column) if path else None
        intake = stack.enter_context(
            open_submissions(submissions, key.assignment, _knows(workspace, sheet))
        )
        stack.enter_context(warnings.catch_warnings(action="ignore", category=SAWarning))
        marks = stack.enter_context(open_gradebook(workspace, key))
        roll = Roll(workspace, marks, sheet)
        roll.take_in(intake.submissions, submissions)
        if sheet and "sheet" in given and not any(map(sheet.ids_of, roll.students)):
            raise CourseError(
                f"None of these students is in {settings.sheet}, by both id and name. Is it this "
                "assignment's?"
            )
        settings = with_due_date(roll.with_days_late(settings), marks, is_given="due" in given)
        remember(workspace, settings)
        roll.save()

        late = LatePolicy(workspace, marks, settings, sheet)
        notices += [*workspace.notices, *late.notices(intake.submissions), *roll.notices]
        notices += roll.about_the_absent(key.fingerprint)
        if intake.strays:
            notices.append(f"Files that are nobody's were ignored: {some(intake.strays)}.")
        for line in [describe(settings), *notices]:
            report(line)

        current, limits = list(roll.to_grade.values()), Limits(settings.timeout, settings.memory)
        private = [key.course_folder, key.path, out, submissions]
        sandboxes = [
            Sandbox(limits, confined=not why_unconfined(), private=private, preload=_preload(key))
            for _ in range(settings.jobs or min(os.cpu_count() or 1, MOST_JOBS))
        ]
        runner = stack.enter_context(Runner(key, sandboxes, limits))
        if unchanged := _grade_all(current, Marker(key, workspace, marks, limits), runner, late):
            report(f"{unchanged} of the {len(current)} had not changed since last time.")

        grades = Publisher(key, marks, late, settings).publish(notices, report)
        if earlier := len(grades) - len(current):
            report(f"The results include {earlier} more from earlier runs into this folder.")
        for grade in grades.values():
            if grade.score is None:
                report(one_line(f"To review: {grade.student}: {grade.note}"))
        for note in publish_upload(workspace, sheet, grades, out):
            report(note)
    return list(grades.values())


def _grade_all(
    submissions: list[Submission], marker: Marker, runner: Runner, late: LatePolicy
) -> int:
    """Return how many needed no grading."""
    progress = tqdm(total=len(submissions), desc="Grading", unit="student", disable=None)
    unchanged = []

    @contextmanager
    def contained(submission: Submission) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if affects_everybody(error):
                raise
            marker.give_up(submission, error)
            progress.update()

    def jobs() -> Iterator[Job]:
        for submission in submissions:
            job = None
            with contained(submission):
                if not (job := marker.prepare(submission)):
                    late.copy_exchange_files(submission)
                    unchanged.append(submission)
                    progress.update()
            if job:
                yield job

    with progress:
        for job, future in runner.run_all(jobs()):
            with contained(job.submission):
                marker.finish(job, future.result())
                late.copy_exchange_files(job.submission)
                progress.update()
    return len(unchanged)


def _about_confinement(settings: Settings) -> list[str]:
    """Refuse to run students' code in the open, unless that was asked for."""
    if not (cause := why_unconfined()):
        return []
    if settings.unconfined and not settings.require_confinement:
        return [f"Students' code is not confined, because {cause}. It {RISK}."]
    remedy = (
        'Install bubblewrap, or mend it as the manual says under "Confinement".'
        if sys.platform == "linux"
        else "Grade on Linux with bubblewrap: in a virtual machine, or in WSL 2 on Windows."
    )
    raise CourseError(
        f"Students' code cannot be confined, because {cause}. {remedy}\n"
        f"With {option('unconfined', True)} it runs anyway, and {RISK}."
    )


def _knows(workspace: Workspace, sheet: Sheet | None) -> IsStudent:
    def is_student(name: str) -> bool:
        student = Student(name)
        return workspace.record(student).exists() or bool(sheet and sheet.ids_of(student))

    return is_student


def _require_apart(submissions: Path, out: Path) -> None:
    """An nbgrader course may hold its own submissions. Otherwise the two must not overlap."""
    if not submissions.exists():
        raise CourseError(f"{submissions} does not exist.")
    inner, outer = submissions.resolve(), out.resolve()
    if outer.is_relative_to(inner) or (inner.is_relative_to(outer) and not (out / CONFIG).exists()):
        raise CourseError("Keep --out and the submissions apart: neither may be inside the other.")


def _lock(stack: ExitStack, workspace: Workspace) -> None:
    try:
        stack.enter_context(FileLock(workspace.root / ".grading.lock", timeout=0))
    except Timeout as error:
        raise CourseError(f"Another run is grading into {workspace.root}. Wait for it.") from error


def _preload(key: AnswerKey) -> list[str]:
    """The first optimiser imports this, which takes longer than grading a whole notebook."""
    return ["torch._dynamo"] if any("torch.optim" in x.source for x in key.notebook.cells) else []
