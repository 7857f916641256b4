"""Write what a run hands back. Each function returns what the instructor should be told."""

from pathlib import Path

from course_lib.files import write_atomically
from course_lib.grading.answer_key import AnswerKey
from course_lib.grading.handback.feedback_zip import returned_file, zipped
from course_lib.grading.handback.pages import feedback_page
from course_lib.grading.handback.upload_sheet import write_upload
from course_lib.grading.intake.sheet import Sheet
from course_lib.grading.scoring.totals import Total
from course_lib.grading.store.workspace import Workspace
from course_lib.notices import option

UPLOADS = {"canvas": "canvas-upload.csv", "moodle": "moodle-upload.csv"}


def write_feedback(totals: list[Total], key: AnswerKey, workspace: Workspace) -> list[str]:
    to_return, notes = {}, []
    for total in totals:
        record, page = total.record, feedback_page(total, key)
        path = workspace.feedback(record.student)
        if not path.exists() or path.read_bytes() != page:
            write_atomically(path, page)
        if record.arrival.prefix and total.grade.score is not None:
            if returned := returned_file(record, page):
                to_return[returned[0]] = returned[1]
            else:
                notes.append(
                    f"Send {path} to {record.student.name!r} yourself: Canvas would call it "
                    f"{record.arrival.file!r}, so it is not in feedback.zip."
                )
    if to_return:
        write_atomically(workspace.root / "feedback.zip", zipped(to_return))
    else:
        (workspace.root / "feedback.zip").unlink(missing_ok=True)
    return notes


def replace_uploads(
    totals: list[Total], sheet: Sheet | None, workspace: Workspace, out: Path
) -> list[str]:
    """An upload that this run does not write would hold old grades, or another assignment's."""
    notes = []
    for platform, name in UPLOADS.items():
        if sheet and sheet.platform == platform:
            grades = {total.record.student: total.grade for total in totals}
            dates = workspace.state().get("dates", {})
            notes += write_upload(sheet, grades, out / name, dates)
            workspace.update_state(dates=dates)
        elif (out / name).exists():
            (out / name).unlink()
            notes.append(
                f"{name} was out of date, and is deleted. {option('sheet')} makes a new one."
            )
    return notes
