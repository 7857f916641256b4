"""A whole run of the grader, from top to bottom: take in, run, score, hand back."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from tqdm import tqdm

from course_lib.files import write_atomically
from course_lib.grading.answer_key import find_solution, read_answer_key
from course_lib.grading.execution.sandbox_pool import SandboxPool, require_confinement
from course_lib.grading.handback.feedback import write_feedback
from course_lib.grading.handback.grades_csv import write_grades
from course_lib.grading.handback.pages import class_report
from course_lib.grading.handback.upload_sheet import replace_uploads
from course_lib.grading.intake.class_list import take_in
from course_lib.grading.intake.sheet import read_sheet
from course_lib.grading.scoring.lateness import LatePolicy, with_due_date
from course_lib.grading.scoring.marker import Marker
from course_lib.grading.scoring.totals import Grade, add_up
from course_lib.grading.store.gradebook import open_gradebook
from course_lib.grading.store.settings import Settings, describe, recall, remember
from course_lib.grading.store.workspace import open_workspace
from course_lib.grading.wording import one_line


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
    notices = require_confinement(Settings(**given))
    with (
        open_workspace(out, key.assignment, submissions) as workspace,
        open_gradebook(workspace, key) as marks,
    ):
        # Take in. No grade or setting changes until the download and the options are accepted.
        settings, sheet = recall(workspace, given), None
        if settings.sheet:
            sheet = read_sheet(settings.sheet, key.assignment, settings.column)
        everyone, about_intake = take_in(submissions, marks, settings, sheet)
        if sheet and "sheet" in given:
            sheet.require_any_of(each.student for each in everyone)
        settings = with_due_date(settings, marks, is_given="due" in given)
        remember(workspace, settings)
        late = LatePolicy(marks, settings, sheet)
        notices += [*workspace.notices, *late.notices(everyone), *about_intake]
        days_late = {each.student.id: each.arrival.days_late for each in everyone}
        for line in [describe(settings, days_late), *notices]:
            report(line)

        # Run what has changed, and enter its points.
        marker = Marker(marks, settings)
        queue = tqdm(everyone, desc="Grading", unit="student", disable=None)
        with queue, SandboxPool(key, settings, private=[out, submissions]) as pool:
            for job, runs in pool.run_all(filter(None, map(marker.prepare, queue))):
                marker.finish(job, runs)
        absent = sum(each.is_absent for each in everyone)
        if marker.unchanged:
            of_this_run = len(everyone) - absent
            report(f"{marker.unchanged} of the {of_this_run} had not changed since last time.")
        if absent:
            report(f"The results include {absent} more from earlier runs into this folder.")

        # Score everyone, since marks by hand and the deadline may have changed.
        totals = [add_up(record, marks, late, settings) for record in workspace.all_records()]
        totals.sort(key=lambda total: total.grade.student.casefold())
        grades = [total.grade for total in totals]

        # Hand back.
        notes = write_feedback(totals, key, workspace)
        write_grades(grades, out / "grades.csv")
        page = class_report(totals, key, workspace, notices, settings.book)
        write_atomically(out / "report.html", page)
        notes += [f"To review: {x.student}: {x.note}" for x in grades if x.score is None]
        for note in [*notes, *replace_uploads(totals, sheet, workspace, out)]:
            report(one_line(note))
    return grades
