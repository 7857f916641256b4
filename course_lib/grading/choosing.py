"""Pick the one notebook to grade from a student's files, or say why that would be a guess."""

import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from course_lib.checks.exercises import ASSIGNMENTS
from course_lib.checks.notebook import Notebook, UnknownAssignment, parse_notebook
from course_lib.checks.plan import make_plan
from course_lib.errors import CourseError
from course_lib.grading import archives
from course_lib.grading.archives import Open
from course_lib.grading.intake import Submission
from course_lib.grading.platforms import Upload

MOST_CANDIDATES = 20


class Choice(NamedTuple):
    notebook: Notebook
    repairs: list[str]  # what had to be done to find it
    other_files: list[str]  # which are not graded, but may hold some of the work


def choose_notebook(submission: Submission, assignment: str) -> Choice:
    repairs: list[str] = []
    files = dict(_unzipped(_latest(submission.files, repairs), repairs))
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
        raise CourseError(" ".join(others.values()))
    exercises = [each.name for each in ASSIGNMENTS[assignment]]
    worked = {name: x for name, x in notebooks.items() if make_plan(x, exercises).attempted}
    distinct = {_content(x): name for name, x in reversed((worked or notebooks).items())}
    if len(distinct) > 1:
        raise CourseError(
            f"More than one notebook was submitted: {listed(list(distinct.values()))}."
        )
    [chosen] = distinct.values()
    if passed_over := [name for name in names if name != chosen]:
        reason = "a copy, untouched, or not this assignment"
        repairs.append(f"{chosen} was graded, and not {listed(passed_over)} ({reason}).")
    return Choice(notebooks[chosen], repairs, sorted(files.keys() - {chosen}))


def choose_mended(mended: Path, submission: Submission, assignment: str) -> Choice:
    """The copy stands in for one notebook. Any other files may still hold written answers."""
    student, files = submission.student, _latest(submission.files, [])
    with suppress(CourseError):  # a damaged zip may be why the copy was needed
        files = dict(_unzipped(files, []))
    notebooks = _notebooks_among(files, [])
    others = sorted(name for name in files if [name] != notebooks)
    instead = Submission(student, {Upload(student, mended.name): lambda: mended.open("rb")})
    return choose_notebook(instead, assignment)._replace(other_files=others)


def _notebooks_among(files: dict[str, Open], repairs: list[str]) -> list[str]:
    names = [name for name in files if name.lower().endswith(".ipynb")]
    for name in [name for name in files if name not in names][:MOST_CANDIDATES]:
        if _looks_right(files[name]):
            names.append(name)
            repairs.append(f"{name} was read as a notebook.")
    return names


def _latest(files: dict[Upload, Open], repairs: list[str]) -> dict[str, Open]:
    """Canvas adds -1 or -2 to a name that the student has uploaded before."""
    newest: dict[str, Upload] = {}
    for upload in sorted(files, key=lambda each: each.order):
        name = re.sub(r"-\d+(\.\w+)$", r"\1", upload.file) if upload.order else upload.file
        if name in newest:
            repairs.append(f"{upload.file} replaces the earlier {newest[name].file}.")
        newest[name] = upload
    return {upload.file: files[upload] for upload in newest.values()}


def _unzipped(files: dict[str, Open], repairs: list[str]) -> Iterator[tuple[str, Open]]:
    for name, open_file in files.items():
        if PurePosixPath(name).suffix.lower() != ".zip":
            yield name, open_file
            continue
        try:
            archive = zipfile.ZipFile(io.BytesIO(archives.read(name, open_file)))
        except zipfile.BadZipFile as error:
            raise CourseError(f"{name} is a damaged zip, or is too large.") from error
        repairs.append(f"{name} was opened.")
        yield from ((f"{name}/{path}", x) for path, x in archives.in_zip(archive, name).items())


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
