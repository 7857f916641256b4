"""Write what a run hands over: grades.csv, the feedback and the report."""

import io
import os
import zipfile
from collections.abc import Callable
from pathlib import Path

from course_lib.files import write_atomically
from course_lib.grading.answer_key import AnswerKey
from course_lib.grading.export import Grade, write_grades
from course_lib.grading.pages import ClassReport, feedback_page
from course_lib.grading.platforms import Student
from course_lib.grading.records import Record, read_record
from course_lib.grading.totals import Total
from course_lib.grading.workspace import Workspace


def publish(
    workspace: Workspace,
    key: AnswerKey,
    add_up: Callable[[Record], Total],
    book: str | None,
    notices: list[str],
) -> dict[Student, Grade]:
    """Cover everyone who has a record, so that late work can be graded in a batch of its own."""
    grades, to_return, report = {}, {}, ClassReport(key, book)
    for record in map(read_record, workspace.all_records()):
        total, page = add_up(record), workspace.feedback(record.student)
        grades[record.student] = total.grade
        write_if_changed(page, feedback_page(record, total, key))
        report.add(record, total.grade, Path(os.path.relpath(page, workspace.root)).as_posix())
        if record.return_prefix and total.grade.score is not None:
            to_return[f"{record.return_prefix}feedback.html"] = page
    grades = dict(sorted(grades.items(), key=lambda each: each[0].name.casefold()))
    write_grades(list(grades.values()), workspace.root / "grades.csv")
    write_atomically(workspace.root / "report.html", report.page(notices))
    _zip(to_return, workspace.root / "feedback.zip")
    return grades


def write_if_changed(path: Path, content: bytes) -> None:
    if not path.exists() or path.read_bytes() != content:
        write_atomically(path, content)


def _zip(pages: dict[str, Path], path: Path) -> None:
    """Named as the platform named the submissions, which is how it knows whose each page is."""
    if not pages:
        path.unlink(missing_ok=True)
        return
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, page in pages.items():
            archive.write(page, name)
    write_atomically(path, content.getvalue())
