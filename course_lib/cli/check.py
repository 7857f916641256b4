"""course check"""

import re
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from course_lib.errors import CourseError

if TYPE_CHECKING:
    from course_lib.checks.notebooks.runner import Report
    from course_lib.checks.notebooks.session import StartSession

STUDENTS_FOLDERS = {"submitted", "autograded", "mended"}  # in an nbgrader course


@click.command()
@click.argument("notebook", type=click.Path(path_type=Path))
@click.option(
    "--timeout",
    type=click.IntRange(1, 86_400),
    default=60,
    show_default=True,
    help="Seconds allowed for each cell.",
)
@click.option(
    "--confined/--unconfined",
    default=None,
    help="Insist on the grader's sandbox, as for a student's notebook, or do without it.",
)
def check(notebook: Path, timeout: int, confined: bool | None) -> None:
    """Run an assignment's NOTEBOOK and its public checks.

    The exit status is 0 only if every exercise passes, and the file is not changed. Where the
    grader is installed and bubblewrap works, the code is confined as it is in grading. Elsewhere it
    runs with your permissions.
    """
    from course_lib.checks.notebooks.runner import check_notebook

    with _sandbox(notebook, confined) as start:
        report = check_notebook(notebook, timeout, start)
    if start and report.notes:
        report.notes.append(
            "As in grading, the code could not see your files or the network. If the notebook is "
            "your own, --unconfined lets it."
        )
    for note in report.notes:
        click.echo(f"Note: {_printable(note)}\n", err=True)
    for each in report.results:
        if each.status not in ("passed", "not attempted"):
            click.echo(f"{_printable(each.message)}\n")

    click.echo(_printable(_table(report)))
    click.echo("\nGrading adds hidden cases, and marks for the written answers.")
    for name, points in report.unchecked.items():
        click.echo(
            f"It also adds {_printable(name)}, worth {points:g}, whose test is wholly hidden or "
            "was deleted from this copy."
        )
    sys.exit(0 if all(report.results) else 1)


def _table(report: "Report") -> str:
    rows = [(x.name, x.points, x.max_points, str(x.status)) for x in report.results]
    rows.append(("total", sum(row[1] for row in rows), sum(row[2] for row in rows), ""))
    width = max(len(report.assignment), *(len(row[0]) for row in rows))
    digits = max(2, *(len(f"{number:g}") for row in rows for number in row[1:3]))
    lines = [f"{report.assignment:<{width}}  {'points':>{2 * digits + 3}}  status"]
    for name, earned, most, status in rows:
        lines.append(f"{name:<{width}}  {earned:>{digits}g} / {most:>{digits}g}  {status}".rstrip())
    return "\n".join(lines)


@contextmanager
def _sandbox(notebook: Path, confined: bool | None) -> Iterator["StartSession | None"]:
    """None where the notebook is to run unconfined, as it does in a student's light install."""
    if confined is False:
        yield None
    elif obstacle := _why_unconfined():
        if confined or _is_handed_in(notebook):
            raise CourseError(
                f"The notebook was not run: its code cannot be confined, because {obstacle}. "
                "If you trust it with your files, give --unconfined."
            )
        yield None
    else:
        from course_lib.grading.execution.confinement import Limits, Sandbox

        private = [Path.cwd(), notebook.parent]
        with closing(Sandbox(Limits(), confined=True, private=private)) as sandbox:
            yield sandbox.session


def _why_unconfined() -> str | None:
    try:
        from course_lib.grading.execution.confinement import why_unconfined
    except ImportError:
        return 'the grader is not installed (pip install ".[grading]")'
    return why_unconfined()


def _is_handed_in(notebook: Path) -> bool:
    return any(
        folder.name in STUDENTS_FOLDERS and (folder.parent / "nbgrader_config.py").is_file()
        for folder in notebook.resolve().parents
    )


def _printable(text: str) -> str:
    """A notebook's error messages must not be able to send commands to the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", " ", text)
