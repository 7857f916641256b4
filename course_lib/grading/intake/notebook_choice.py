"""Pick the one notebook to grade from a student's files, or say why that would be a guess."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from course_lib.checks.exercises import ASSIGNMENTS
from course_lib.checks.notebooks.plan import make_plan
from course_lib.checks.notebooks.reading import Notebook, UnknownAssignment, parse_notebook
from course_lib.errors import CourseError
from course_lib.grading.intake import archives
from course_lib.grading.intake.archives import Open
from course_lib.grading.intake.file_names import Upload
from course_lib.grading.intake.submissions import Submission

MOST_CANDIDATES = 20


class OtherAssignment(CourseError):
    """Every notebook is sound, and none of them is this assignment's."""


class Choice(NamedTuple):
    notebook: Notebook
    repairs: list[str]  # what had to be done to find it
    other_files: list[str]  # which are not graded, but may hold some of the work


def choose_notebook(submission: Submission, assignment: str) -> Choice:
    repairs: list[str] = []
    files = dict(_unpacked(_by_name(submission), repairs))
    names = _notebooks_among(files, repairs)
    if not names:
        raise CourseError(f"No .ipynb notebook was submitted: {listed(list(files)) or 'no files'}.")
    if len(names) > MOST_CANDIDATES:
        raise CourseError(f"More than {MOST_CANDIDATES} notebooks were submitted.")

    notebooks, others = {}, {}
    for name in names:
        try:
            notebook = parse_notebook(archives.read(name, files[name]), name)
        except UnknownAssignment as error:
            others[name] = str(error)
            continue
        if notebook.assignment == assignment:
            notebooks[name] = notebook
        else:
            others[name] = f"{name} is for {notebook.assignment}."
    if not notebooks:
        raise OtherAssignment(" ".join(others.values()))
    exercises = [each.name for each in ASSIGNMENTS[assignment]]
    attempted = {name: make_plan(x, exercises).attempted for name, x in notebooks.items()}
    replaced = _replaced(attempted, submission)
    worked = {name: x for name, x in notebooks.items() if attempted[name] and name not in replaced}
    distinct = {_content(x): name for name, x in reversed((worked or notebooks).items())}
    if len(distinct) > 1:
        raise CourseError(
            f"More than one notebook was submitted: {listed(list(distinct.values()))}."
        )
    [chosen] = distinct.values()
    if passed_over := [name for name in names if name != chosen]:
        reason = "a copy, an earlier upload, untouched, or not this assignment"
        repairs.append(f"{chosen} was graded, and not {listed(passed_over)} ({reason}).")
    return Choice(notebooks[chosen], repairs, sorted(files.keys() - {chosen}))


def choose_mended(mended: Path, submission: Submission, assignment: str) -> Choice:
    """The copy stands in for one notebook. Any other files may still hold written answers."""
    student = submission.student
    instead = Submission(student, {Upload(student, mended.name): lambda: mended.open("rb")})
    return choose_notebook(instead, assignment)._replace(other_files=submission.arrival.other_files)


def other_files(submission: Submission) -> list[str]:
    """All of the student's files, but for their notebook if there is just one."""
    files = _by_name(submission)
    with suppress(CourseError):  # a damaged zip is itself such a file
        files = dict(_unpacked(files, []))
    notebooks = _notebooks_among(files, [])
    return sorted(name for name in files if [name] != notebooks)


def _by_name(submission: Submission) -> dict[str, Open]:
    """Two of Canvas's uploads can have one name, and either could be the work."""
    files: dict[str, Open] = {}
    for upload in sorted(submission.files, key=lambda each: each.order):
        name = f"({upload.order}) {upload.file}" if upload.file in files else upload.file
        files[name] = submission.files[upload]
    return files


def _notebooks_among(files: dict[str, Open], repairs: list[str]) -> list[str]:
    names = [name for name in files if name.lower().endswith(".ipynb")]
    for name in [name for name in files if name not in names][:MOST_CANDIDATES]:
        if _looks_right(files[name]):
            names.append(name)
            repairs.append(f"{name} was read as a notebook.")
    return names


def _replaced(attempted: dict[str, set[str]], submission: Submission) -> set[str]:
    """Canvas adds -1 or -2 to a name that the student has uploaded before.

    A student's own names may end so too. So this needs the first name to be there, without a
    number, and the later notebook to attempt all that the earlier one does.
    """
    order = {upload.file: upload.order for upload in submission.files if upload.order}
    replaced = set()
    for first in order:
        versions = sorted((x for x in order if first in _without_number(x)), key=order.__getitem__)
        if versions and order[first] < order[versions[0]]:
            *earlier, last = first, *versions
            latest = [done for name, done in attempted.items() if name.partition("/")[0] == last]
            replaced |= {
                name
                for name, done in attempted.items()
                if name.partition("/")[0] in earlier and any(done <= each for each in latest)
            }
    return replaced


def _without_number(name: str) -> set[str]:
    """Canvas's versions differ in which dot they put the number before."""
    return {name[: x.start()] + name[x.end() :] for x in re.finditer(r"-\d+(?=\.)", name)}


def _unpacked(files: dict[str, Open], repairs: list[str]) -> Iterator[tuple[str, Open]]:
    for name, open_file in files.items():
        inner = archives.in_archive(name, open_file)
        if inner is None:
            yield name, open_file
        else:
            repairs.append(f"{name} was opened.")
            yield from ((f"{name}/{path}", file) for path, file in inner.items())


def _looks_right(open_file: Open) -> bool:
    """Browsers save a notebook as .json or .txt at times."""
    try:
        with open_file() as file:
            start = file.read(200)
    except Exception:  # each kind of damage to a zip raises something different
        return False
    return bool(re.match(rb'\W*\{\s*"(cells|nbformat|metadata)', start))


def _content(notebook: Notebook) -> tuple[str, ...]:
    return tuple(cell.source.strip() for cell in notebook.cells if cell.source.strip())


def listed(names: list[str]) -> str:
    return ", ".join(sorted(names)[:5]) + (" and more" if len(names) > 5 else "")
