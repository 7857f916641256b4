"""Due dates and late penalties, through nbgrader's time stamps and its penalty plug-in."""

import math
from copy import deepcopy
from datetime import datetime, timedelta

from nbformat import v4
from nbgrader.plugins import LateSubmissionPlugin
from nbgrader.preprocessors import AssignLatePenalties
from traitlets import Float

from course_lib.errors import CourseError
from course_lib.files import write_atomically
from course_lib.grading.gradebook import SILENT, Marks
from course_lib.grading.intake import EXCHANGE_FILES, Submission
from course_lib.grading.platforms import Student
from course_lib.grading.sheets import Sheet
from course_lib.grading.times import in_utc, read_stamp, read_worksheet_time
from course_lib.grading.workspace import Workspace

DAY = 24 * 60 * 60

Times = dict[Student, datetime]


class PercentPerDay(LateSubmissionPlugin):
    """Take a share of the score for each day, or part of a day, that a notebook is late."""

    percent = Float(0).tag(config=True)

    def late_submission_penalty(
        self, student_id: str, score: float, total_seconds_late: float
    ) -> float:
        return score * self.percent / 100 * math.ceil(total_seconds_late / DAY)


class LatePolicy:
    """The due date and the penalty. Once given, each holds for later runs until it is replaced."""

    def __init__(
        self, workspace: Workspace, marks: Marks, due: datetime | None, percent: float | None
    ) -> None:
        self.workspace, self.marks, self.config = workspace, marks, deepcopy(workspace.config)
        assignment = marks.gradebook.find_assignment(marks.assignment)
        self.due: datetime | None = in_utc(due) if due else assignment.duedate
        if percent and self.due is None:
            raise CourseError("A late penalty needs the due date. Give it with --due.")
        assignment.duedate = self.due
        marks.gradebook.db.commit()
        if percent is not None:
            workspace.remember(late_percent=percent)
        self.percent = workspace.settings().get("late_percent")
        if self.percent is not None:
            self.config.AssignLatePenalties.plugin_class = PercentPerDay
            self.config.PercentPerDay.percent = self.percent

    def moodle_times(self, submissions: list[Submission], sheet: Sheet | None) -> Times:
        """From this run's worksheet, or else from an earlier run's."""
        times = {}
        for student in (each.student for each in submissions):
            time = read_worksheet_time(sheet.time_of(student)) if sheet and self.due else None
            if not time and student.platform == "moodle" and (old := self.marks.notebook(student)):
                time = old.assignment.timestamp
            if time:
                times[student] = time
        return times

    def notices(self, submissions: list[Submission], listed: Times) -> list[str]:
        marked = sum(each.marked_late for each in submissions)
        if self.due is None:
            advice = "They lose nothing unless you give --due and --late-penalty."
            return [f"Canvas marked {marked} as late. {advice}"] if marked else []
        cost = (
            f"{self.percent:g}% of the score a day"
            if self.percent is not None
            else "what nbgrader is set to take"
        )
        notices = [f"Work after {self.due:%Y-%m-%d %H:%M} UTC is late, and loses {cost}."]
        if unknown := sum(not _has_a_time(each, listed) for each in submissions):
            notices.append(
                f"{unknown} have no known time, and count as on time. Times come from Canvas's "
                "late marks, a Moodle worksheet in English (--sheet), or timestamp.txt."
            )
        return notices

    def stamp(self, submission: Submission, listed: Times) -> None:
        """Put the time in the gradebook, and in the files where nbgrader's commands look for it."""
        student, time = submission.student, self._time_of(submission, listed)
        notebook = self.marks.notebook(student)
        assert notebook is not None
        if notebook.assignment.timestamp != time:
            notebook.assignment.timestamp = time
            self.marks.gradebook.db.commit()
        files = {name: submission.exchange_text(name) for name in EXCHANGE_FILES}
        files["timestamp.txt"] = files["timestamp.txt"] or (f"{time} UTC" if time else "")
        places = [self.workspace.claim_submitted(student), self.workspace.feedback(student)]
        for path in filter(None, places):
            for name, text in files.items():
                if text:
                    write_atomically(path.with_name(name), text.encode())
                else:
                    path.with_name(name).unlink(missing_ok=True)

    def _time_of(self, submission: Submission, listed: Times) -> datetime | None:
        """In UTC. Canvas says only that work was late, which counts as the least lateness."""
        if stamp := submission.exchange_text("timestamp.txt").strip():
            try:
                return read_stamp(stamp)
            except CourseError:
                if self.due:  # without one, no score depends on the time
                    raise
        if self.due and submission.marked_late:
            return self.due + timedelta(seconds=1)
        return listed.get(submission.student)

    def apply(self, student: Student) -> tuple[int, float]:
        """Return the days late and the share of the score that is lost.

        It is worked out at each run, so that it follows marks and extensions given since.
        """
        notebook, name = self.marks.notebook(student), self.marks.assignment
        assert notebook is not None
        seconds = notebook.assignment.total_seconds_late if self.due else 0
        if seconds or notebook.late_submission_penalty:
            url = self.workspace.course.db_url
            about = {"notebook": name, "assignment": name, "student": student.id}
            self.marks.gradebook.db.commit()
            step = AssignLatePenalties(config=self.config, log=SILENT)
            step.preprocess(v4.new_notebook(), {"nbgrader": about | {"db_url": url}})
            self.marks.gradebook.db.expire_all()
        penalty = notebook.late_submission_penalty
        return math.ceil(seconds / DAY), penalty / notebook.score if penalty else 0


def _has_a_time(submission: Submission, listed: Times) -> bool:
    is_stamped = "timestamp.txt" in submission.exchange_files
    return is_stamped or submission.student in listed or submission.student.platform == "canvas"
