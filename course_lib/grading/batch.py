"""Grade a class. No submission can stop the others from being graded."""

import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import datetime
from functools import partial
from pathlib import Path

from filelock import FileLock, Timeout
from sqlalchemy.exc import DatabaseError, SAWarning
from tqdm import tqdm

from course_lib.errors import CourseError
from course_lib.grading.answer_key import AnswerKey, find_solution, read_answer_key
from course_lib.grading.confinement import Limits, Sandbox, why_unconfined
from course_lib.grading.export import Grade
from course_lib.grading.gradebook import open_gradebook
from course_lib.grading.intake import Submission, open_submissions
from course_lib.grading.lateness import LatePolicy
from course_lib.grading.marking import Job, Marker
from course_lib.grading.publishing import publish
from course_lib.grading.records import read_record
from course_lib.grading.running import Runner
from course_lib.grading.sheets import fill_sheet, read_sheet
from course_lib.grading.totals import add_up
from course_lib.grading.workspace import CONFIG, Workspace

MOST_JOBS = 8  # one judge cannot keep up with more
MOST_NAMES = 10  # in one notice
NOT_CONFINED = (
    "Students' code is not confined, because {}. It runs with your permissions: code that is "
    "written to do so can read and change your files, the solutions, the gradebook and other "
    "students' work, and can reach the network."
)


def grade_class(
    assignment: str,
    submissions: Path,
    out: Path,
    *,
    written: bool = True,
    timeout: float = 60,
    memory: int = 2000,
    jobs: int | None = None,
    sheet: Path | None = None,
    column: str | None = None,
    due: datetime | None = None,
    late_penalty: float | None = None,
    book: str | None = None,
    require_confinement: bool = False,
    report: Callable[[str], None] = print,
) -> list[Grade]:
    """Grade into `out`, as `course grade` does. A second run grades only what has changed."""
    key, limits = read_answer_key(find_solution(assignment)), Limits(timeout, memory)
    _require_apart(submissions, out)
    table = read_sheet(sheet, key.assignment, column) if sheet else None
    unconfined = why_unconfined()
    if unconfined and require_confinement:
        raise CourseError(f"Students' code cannot be confined, because {unconfined}.")
    with ExitStack() as stack:
        intake = stack.enter_context(open_submissions(submissions, key.assignment))
        if table and not any(table.row_of(each.student) for each in intake.submissions):
            raise CourseError(f"None of these students is in {sheet}. Is it this assignment's?")
        workspace = Workspace(out, key.assignment)
        _lock(stack, workspace)
        stack.enter_context(warnings.catch_warnings(action="ignore", category=SAWarning))
        marks = stack.enter_context(open_gradebook(workspace, key))
        late = LatePolicy(workspace, marks, due, late_penalty)
        listed = late.moodle_times(intake.submissions, table)
        notices = [NOT_CONFINED.format(unconfined)] if unconfined else []
        notices += late.notices(intake.submissions, listed)
        if intake.strays:
            notices.append(f"Files that are nobody's were ignored: {_some(intake.strays)}.")
        marker = Marker(key, workspace, marks, limits)
        older = [each.student.name for each in intake.submissions if marker.is_superseded(each)]
        if older:
            notices.append(f"A later upload was graded before, and still counts: {_some(older)}.")
        current = [each for each in intake.submissions if each.student.name not in older]
        notices += _about_earlier_runs(workspace, key, current, has_sheet=table is not None)
        for notice in notices:
            report(notice)

        private = [key.course_folder, key.path, out, submissions]
        sandboxes = [
            Sandbox(limits, confined=not unconfined, private=private, preload=_preload(key))
            for _ in range(jobs or min(os.cpu_count() or 1, MOST_JOBS))
        ]
        runner = stack.enter_context(Runner(key, sandboxes, limits))
        unchanged = _grade_all(current, marker, runner, partial(late.stamp, listed=listed))
        if unchanged:
            report(f"{unchanged} of the {len(intake.submissions)} had not changed since last time.")

        schemes = workspace.settings()["schemes"]
        total = partial(add_up, key=key, schemes=schemes, marks=marks, late=late, written=written)
        grades = publish(workspace, key, total, book, notices)
        if earlier := len(grades) - len(intake.submissions):
            report(f"The results include {earlier} more from earlier runs into this folder.")
        for note in (
            fill_sheet(table, grades, out / f"{table.platform}-upload.csv") if table else []
        ):
            report(note)
    return list(grades.values())


def _grade_all(
    submissions: list[Submission],
    marker: Marker,
    runner: Runner,
    stamp: Callable[[Submission], None],
) -> int:
    """Return how many needed no grading."""
    progress = tqdm(total=len(submissions), desc="Grading", unit="student", disable=None)
    unchanged = []

    @contextmanager
    def contained(submission: Submission) -> Iterator[None]:
        try:
            yield
        except DatabaseError:
            raise  # the gradebook is everybody's, so there is no use in going on
        except Exception as error:
            marker.give_up(submission, error)
            progress.update()

    def jobs() -> Iterator[Job]:
        for submission in submissions:
            job = None
            with contained(submission):
                if not (job := marker.prepare(submission)):
                    stamp(submission)
                    unchanged.append(submission)
                    progress.update()
            if job:
                yield job

    with progress:
        for job, future in runner.run_all(jobs()):
            with contained(job.submission):
                marker.finish(job, future.result())
                stamp(job.submission)
                progress.update()
    return len(unchanged)


def _about_earlier_runs(
    workspace: Workspace, key: AnswerKey, submissions: list[Submission], has_sheet: bool
) -> list[str]:
    """What this run leaves as it was, though it may be out of date."""
    in_this_run = {workspace.record(each.student) for each in submissions}
    records = (read_record(path) for path in workspace.all_records() if path not in in_this_run)
    notices = []
    if names := [x.student.name for x in records if x.checks not in ("", key.fingerprint)]:
        notices.append(
            f"Not in this run, and graded by an earlier version of the course or of torch: "
            f"{_some(names)}. Grade their files again to hold everyone to the same checks."
        )
    for path in [] if has_sheet else sorted(workspace.root.glob("*-upload.csv")):
        notices.append(f"{path.name} is from an earlier run. Give --sheet to bring it up to date.")
    return notices


def _some(names: list[str]) -> str:
    more = f" and {len(names) - MOST_NAMES} more" if len(names) > MOST_NAMES else ""
    return ", ".join(map(repr, names[:MOST_NAMES])) + more


def _require_apart(submissions: Path, out: Path) -> None:
    """An nbgrader course may hold its own submissions. Otherwise the two must not overlap."""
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
