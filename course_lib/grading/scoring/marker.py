"""Grade one submission, in the two halves that come before and after its code is run."""

import hashlib
import json
from dataclasses import dataclass

from course_lib.checks.engine.result import Result
from course_lib.checks.notebooks.plan import Plan, make_plan
from course_lib.checks.notebooks.reading import read_notebook
from course_lib.errors import CourseError
from course_lib.files import write_atomically
from course_lib.grading.answer_key import TEST_PREFIX, AnswerKey
from course_lib.grading.execution.confinement import Limits
from course_lib.grading.execution.verdicts import Runs, assess
from course_lib.grading.handback.grades_csv import number
from course_lib.grading.intake.file_names import Student
from course_lib.grading.intake.mended_copies import require_up_to_date
from course_lib.grading.intake.notebook_choice import Choice, choose_mended, choose_notebook, listed
from course_lib.grading.intake.submissions import Submission
from course_lib.grading.scoring.formgrader_notebook import Json, assemble, changed_exercises, damage
from course_lib.grading.scoring.review_reasons import doubts, earned_more_when_saved
from course_lib.grading.scoring.written_answers import Written, find_written
from course_lib.grading.store.gradebook import Marks
from course_lib.grading.store.records import Record, Verdict, read_record, write_record
from course_lib.grading.store.workspace import Workspace


@dataclass
class Job:
    submission: Submission
    choice: Choice
    plan: Plan
    repairs: list[str]
    fingerprint: str


class Marker:
    def __init__(self, key: AnswerKey, workspace: Workspace, marks: Marks, limits: Limits) -> None:
        self.key, self.workspace, self.marks, self.limits = key, workspace, marks, limits
        release = workspace.records / "release.ipynb"
        self.release, self.release_json = read_notebook(release), json.loads(release.read_bytes())
        self.questions = [name for name in key.points if not name.startswith(TEST_PREFIX)]

    def prepare(self, submission: Submission) -> Job | None:
        """Return None if this very notebook has been graded by these very checks."""
        student = submission.student
        if mended := submission.mended:
            require_up_to_date(mended, submission.arrival)
            choice = choose_mended(mended, submission, self.key.assignment)
            repairs = ["The instructor's mended copy was graded in place of the submission."]
        else:
            choice = choose_notebook(submission, self.key.assignment)
            repairs = list(choice.repairs)
        notebook = choice.notebook
        repairs += damage(notebook, self.release)
        content = [[x.kind, x.source, x.had_magics, sorted(x.labels)] for x in notebook.cells]
        clues = [notebook.saved_points, choice.other_files]
        described = json.dumps([student, content, clues, repairs, self.limits])
        fingerprint = hashlib.sha256(described.encode()).hexdigest()
        if (record := self._record(student)) and self._is_graded(record, fingerprint):
            if record.arrival != submission.arrival:
                record.arrival = submission.arrival
                write_record(record, self.workspace.record(student))
            return None
        plan = make_plan(notebook, list(self.key.tests))
        if not plan.defined:
            raise CourseError("This notebook defines none of the assignment's functions.")
        return Job(submission, choice, plan, repairs + plan.repairs, fingerprint)

    def finish(self, job: Job, runs: Runs) -> None:
        """The record is written last, so a run that is killed before then does this one again."""
        student, results = job.submission.student, assess(runs, self.key)
        verdicts = {each.name: (each, self._points(each)) for each in results}
        in_doubt = doubts(job.choice, job.plan, runs.public, results)
        if in_doubt and not job.submission.mended:  # a mended copy is the instructor's last word
            total = number(sum(points for _, points in verdicts.values()))
            raise CourseError(
                " ".join([*in_doubt[:3], f"As it is, the code earns {total} points."])
            )

        notebook, other_files = job.choice.notebook, listed(job.choice.other_files)
        written = find_written(notebook, self.release, self.questions, other_files)
        graded = assemble(notebook, self.release_json, written, verdicts)
        scores: dict[str, float | None] = {TEST_PREFIX + x: p for x, (_, p) in verdicts.items()}
        scores |= {name: None if answer.text else 0.0 for name, answer in written.items()}
        changed = self._changed_answers(student, written, graded)
        self.marks.enter(student, scores, changed)

        for path in (self.workspace.autograded(student), self.workspace.claim_submitted(student)):
            if path:
                write_atomically(path, json.dumps(graded, indent=1).encode())
        repairs = job.repairs + [answer.note for answer in written.values() if answer.note]
        blank = [f"{name} is blank, which scores 0." for name in written if not written[name].text]
        replaced = ["This replaces different work that was graded before."] if changed else []
        record = Record(
            student,
            "repaired" if repairs else "graded",
            [*repairs, *in_doubt, *_remarks(results, runs, job.choice), *blank, *replaced],
            checks=self.key.fingerprint,
            submission=job.fingerprint,
            verdicts={
                name: Verdict(result.status, points, result.mistake, result._repr_html_())
                for name, (result, points) in verdicts.items()
            },
            written={name: answer.text for name, answer in written.items()},
            cell_errors=runs.public.notes()[:10],
            arrival=job.submission.arrival,
        )
        write_record(record, self.workspace.record(student))

    def give_up(self, submission: Submission, error: Exception) -> None:
        """Marks from an earlier submission stay in the gradebook, but no score is exported."""
        student, earlier = submission.student, self._record(submission.student)
        reason = str(error) if isinstance(error, CourseError) else f"Grading failed with {error!r}."
        record = Record(student, "needs review", [reason[:1000]], arrival=submission.arrival)
        record.written = earlier.written if earlier else {}
        write_record(record, self.workspace.record(student))

    def _changed_answers(
        self, student: Student, written: dict[str, Written], graded: Json
    ) -> set[str]:
        """The graded cells whose answer is not the one that a marker may have seen."""
        before = earlier.written if (earlier := self._record(student)) else {}
        changed = {name for name in before if before[name].split() != written[name].text.split()}
        if (shown := self.workspace.autograded(student)).exists():
            changed |= changed_exercises(json.loads(shown.read_bytes()), graded)
        return changed

    def _points(self, result: Result) -> float:
        """The instructor may have given the test cell other points than the exercise has."""
        return self.key.points[TEST_PREFIX + result.name] * result.points / result.max_points

    def _record(self, student: Student) -> Record | None:
        path = self.workspace.record(student)
        return read_record(path) if path.exists() else None

    def _is_graded(self, record: Record, fingerprint: str) -> bool:
        if (record.checks, record.submission) != (self.key.fingerprint, fingerprint):
            return False
        return self.workspace.autograded(record.student).exists() and self.marks.agree_with(record)


def _remarks(results: list[Result], runs: Runs, choice: Choice) -> list[str]:
    """The zeros that a student is likely to ask about."""
    if all(each.status == "not attempted" for each in results):
        return ["No exercise was attempted, so this may be the wrong copy."]
    remarks = [
        f"{each.name} calls a ready-made version, and scores 0."
        if each.status == "refused"
        else each.feedback.paragraphs[0].replace("`", "")
        for each in results
        if each.status in ("refused", "stopped", "missing")
    ]
    if worse := [x.name for x in results if earned_more_when_saved(x, choice, runs.public)]:
        remarks.append(f"The saved outputs show more points than the code earns: {listed(worse)}.")
    stopped = [step for step in runs.public.stopped if not isinstance(step, str)]
    return remarks + [
        f"A line of cell {x.cell} hung or crashed, and was left out." for x in stopped
    ]
