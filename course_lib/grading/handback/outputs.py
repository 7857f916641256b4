"""Write what a run hands over: grades.csv, the feedback, the report and the platform's sheet."""

import os
from collections.abc import Callable
from pathlib import Path

from course_lib.files import write_atomically
from course_lib.grading.answer_key import AnswerKey
from course_lib.grading.handback.feedback_zip import returned_file, zipped
from course_lib.grading.handback.grades_csv import Grade, write_grades
from course_lib.grading.handback.pages import ClassReport, feedback_page
from course_lib.grading.handback.upload_sheet import write_upload
from course_lib.grading.intake.file_names import Student
from course_lib.grading.intake.sheet import Sheet
from course_lib.grading.scoring.lateness import LatePolicy
from course_lib.grading.scoring.totals import Total, add_up
from course_lib.grading.settings import Settings
from course_lib.grading.store.gradebook import Marks
from course_lib.grading.store.records import Record, read_record
from course_lib.grading.store.workspace import Workspace
from course_lib.notices import option

UPLOADS = {"canvas": "canvas-upload.csv", "moodle": "moodle-upload.csv"}


class Publisher:
    def __init__(self, key: AnswerKey, marks: Marks, late: LatePolicy, settings: Settings) -> None:
        self.key, self.marks, self.late, self.settings = key, marks, late, settings
        self.workspace = late.workspace
        self.schemes = self.workspace.settings()["schemes"]

    def publish(self, notices: list[str], report: Callable[[str], None]) -> dict[Student, Grade]:
        """Cover everyone who has a record, so that late work can be a batch of its own."""
        root, class_report = self.workspace.root, ClassReport(self.key, self.settings.book)
        grades, to_return = {}, {}
        for record in map(read_record, self.workspace.all_records()):
            total, path = self._total(record), self.workspace.feedback(record.student)
            grades[record.student], page = total.grade, feedback_page(record, total, self.key)
            if not path.exists() or path.read_bytes() != page:
                write_atomically(path, page)
            address = Path(os.path.relpath(path, root)).as_posix()
            class_report.add(record, total.grade, address)
            if record.arrival.prefix and total.grade.score is not None:
                if returned := returned_file(record, page):
                    to_return[returned[0]] = returned[1]
                else:
                    report(
                        f"Send {address} to {record.student.name!r} yourself: Canvas would call it "
                        f"{record.arrival.file!r}, so it is not in feedback.zip."
                    )
        grades = dict(sorted(grades.items(), key=lambda each: each[0].name.casefold()))
        write_grades(list(grades.values()), root / "grades.csv")
        write_atomically(root / "report.html", class_report.page(notices))
        if to_return:
            write_atomically(root / "feedback.zip", zipped(to_return))
        else:
            (root / "feedback.zip").unlink(missing_ok=True)
        return grades

    def _total(self, record: Record) -> Total:
        held_back = self.late.enter_time(record)
        total = add_up(record, self.key, self.schemes, self.marks, self.late, self.settings.written)
        if held_back and total.grade.score is not None:
            grade = total.grade
            return Total(Grade(grade.student, "needs review", None, grade.max_score, held_back), {})
        return total


def publish_upload(
    workspace: Workspace, sheet: Sheet | None, grades: dict[Student, Grade], out: Path
) -> list[str]:
    """An upload that this run does not write would hold old grades, or another assignment's."""
    notes = []
    for platform, name in UPLOADS.items():
        if sheet and sheet.platform == platform:
            dates = workspace.settings().get("dates", {})
            notes += write_upload(sheet, grades, out / name, dates)
            workspace.remember(dates=dates)
        elif (out / name).exists():
            (out / name).unlink()
            notes.append(
                f"{name} was out of date, and is deleted. {option('sheet')} makes a new one."
            )
    return notes
