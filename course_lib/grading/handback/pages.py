"""A student's feedback and the class report, each one HTML file that needs nothing else."""

import re
import statistics
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import jinja2
from markupsafe import Markup

from course_lib.checks.engine.result import prose
from course_lib.checks.engine.sections import SECTIONS
from course_lib.grading.answer_key import TEST_PREFIX, AnswerKey
from course_lib.grading.handback.grades_csv import Grade, number
from course_lib.grading.scoring.totals import Total
from course_lib.grading.store.gradebook import Mark
from course_lib.grading.store.records import Record, Verdict

BANDS = 10
MOST_MISTAKES = 12

TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("course_lib.grading.handback"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.filters |= {"number": number, "prose": lambda text: Markup(prose(text))}


def feedback_page(record: Record, total: Total, key: AnswerKey) -> bytes:
    findings = {
        name: _finding(verdict, total.marks[TEST_PREFIX + name], key, name)
        for name, verdict in record.verdicts.items()
        if TEST_PREFIX + name in total.marks
    }
    page = TEMPLATES.get_template("feedback.html").render(
        record=record, total=total, key=key, prefix=TEST_PREFIX, findings=findings
    )
    return page.encode(errors="replace")


def _finding(verdict: Verdict, mark: Mark, key: AnswerKey, name: str) -> Markup:
    """The checker's feedback without its score: the page gives the gradebook's, which may differ.

    The judge made this HTML, and escaped whatever came from the student.
    """
    heading = f"Automatic check: {verdict.status}"
    html = re.sub(r"<strong>.*?</strong>", heading, verdict.html, count=1)
    is_scaled = key.points[TEST_PREFIX + name] != key.tests[name].exercise.points
    if mark.by_hand or is_scaled:  # the points of the parts no longer add up to the score
        html = re.sub(r"(<div>[✓✗] [^<]*) \(\d+\)</div>", r"\1</div>", html)
    return Markup(html)


class Lesson(NamedTuple):
    """A mistake that is worth teaching again."""

    students: int
    exercise: str
    explanation: str
    section: str
    link: str | None


class ClassReport:
    """It keeps counts and grades, and not the students' feedback, so that it stays small."""

    def __init__(self, key: AnswerKey, book: str | None) -> None:
        self.key, self.book = key, book
        self.students: list[tuple[Grade, str, str]] = []  # with their id, and their page's address
        self.statuses = {name: Counter[str]() for name in key.tests}
        self.mistakes = Counter[tuple[str, str]]()

    def add(self, record: Record, grade: Grade, page: str) -> None:
        self.students.append((grade, record.student.id, page))
        for name, verdict in record.verdicts.items() if grade.score is not None else ():
            self.statuses[name][verdict.status] += 1
            # A record from an earlier release may name a mistake that has since been dropped.
            known = [each.name for each in self.key.tests[name].exercise.mistakes]
            if verdict.mistake and verdict.mistake in known:
                self.mistakes[name, verdict.mistake] += 1

    def page(self, notices: list[str]) -> bytes:
        grades = [grade for grade, _, _ in self.students]
        scores = [grade.score for grade in grades if grade.score is not None]
        most = grades[0].max_score
        bands = Counter(max(0, min(int(BANDS * score / most), BANDS - 1)) for score in scores)
        page = TEMPLATES.get_template("report.html").render(
            assignment=self.key.assignment,
            notices=notices,
            students=sorted(self.students, key=lambda each: each[0].student.casefold()),
            counts=Counter(grade.status for grade in grades),
            pending=sum(bool(grade.pending) for grade in grades),
            scored=len(scores),
            median=statistics.median(scores) if scores else None,
            most=most,
            bands=[(most * index / BANDS, bands[index]) for index in range(BANDS)],
            statuses=self.statuses,
            lessons=[
                self._lesson(*x, count) for x, count in self.mistakes.most_common(MOST_MISTAKES)
            ],
        )
        return page.encode(errors="replace")

    def _lesson(self, exercise: str, name: str, students: int) -> Lesson:
        mistake = next(x for x in self.key.tests[exercise].exercise.mistakes if x.name == name)
        chapter, title = SECTIONS[mistake.section]
        section = f"{title}, in chapter {int(chapter[:2])}"
        link = self._link(chapter, mistake.section)
        return Lesson(students, exercise, mistake.explanation, section, link)

    def _link(self, chapter: str, label: str) -> str | None:
        """To the book at the given address, or as built here, or else to its source."""
        page = f"book/chapters/{chapter}.html"
        if self.book and self.book.startswith(("http://", "https://", "file://")):
            return f"{self.book.removesuffix('index.html').rstrip('/')}/{page}#{label}"
        site = Path(self.book) if self.book else self.key.course_folder / "_build" / "html"
        source = self.key.course_folder / "book" / "chapters" / f"{chapter}.md"
        found = next((path for path in (site / page, source) if path.is_file()), None)
        return f"{found.resolve().as_uri()}#{label}" if found else None
