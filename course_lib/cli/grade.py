"""course grade, and course demo-class"""

import importlib.util
import shlex
from collections import Counter
from pathlib import Path
from typing import Any

import click
import torch

from course_lib.errors import CourseError

PATH = click.Path(path_type=Path)
DUE_FORMATS = ["%Y-%m-%d %H:%M", "%Y-%m-%d %H:%M%z", "%Y-%m-%dT%H:%M", "%Y-%m-%dT%H:%M%z"]


@click.command(context_settings={"show_default": True})
@click.argument("assignment")
@click.argument("submissions", type=PATH)
@click.option("--out", type=PATH, required=True, help="A folder for the grades and the feedback.")
@click.option("--sheet", type=PATH, help="Your Canvas gradebook or Moodle worksheet, to fill in.")
@click.option("--column", help="The sheet's column for the grade, if it cannot be told.")
@click.option("--without-written", is_flag=True, help="Leave the written answers out of the total.")
@click.option(
    "--due",
    type=click.DateTime(DUE_FORMATS),
    metavar='"YYYY-MM-DD HH:MM"',
    help="The deadline, in this computer's time zone unless it ends in one such as +01:00.",
)
@click.option(
    "--late-penalty",
    type=click.FloatRange(0, 100),
    help="The percentage of a score lost for each day, or part of one, after the deadline.",
)
@click.option("--book", help="The address or the folder of the book, for the report's links.")
@click.option(
    "--timeout",
    type=click.IntRange(1, 86_400),
    default=60,
    help="Seconds allowed for each statement, and for each exercise.",
)
@click.option(
    "--memory", type=click.IntRange(100, 10**6), default=2000, help="Megabytes for each notebook."
)
@click.option(
    "--jobs", type=click.IntRange(1, 64), help="Notebooks at a time: one for each core, up to 8."
)
@click.option("--require-confinement", is_flag=True, help="Stop if bubblewrap cannot be used.")
def grade(
    assignment: str,
    submissions: Path,
    out: Path,
    without_written: bool,
    **options: Any,
) -> None:
    """Grade a class's notebooks.

    ASSIGNMENT is a name in the solutions folder, such as 01-attention, or the path of a solution
    notebook. SUBMISSIONS is a zip from Canvas or Moodle, or a folder or a zip with a notebook or a
    subfolder for each student.

    Run it again at any time. It grades only what has changed, and keeps marks given by hand.
    """
    _require_nbgrader()
    from course_lib.grading import grade_class

    torch.set_num_threads(1)  # the judge's tensors are tiny, and the sandboxes need the cores
    grades = grade_class(
        assignment,
        submissions,
        out,
        written=not without_written,
        report=lambda line: click.echo(line, err=True),
        **options,
    )
    counts = Counter(each.status for each in grades)
    click.echo(
        f"{counts['graded']} graded, {counts['repaired']} repaired, "
        f"{counts['needs review']} to review: {out / 'grades.csv'}"
    )
    if pending := sum(bool(each.pending) for each in grades):
        click.echo(
            f"{pending} have marks pending. Give them in formgrader and run this again, or leave "
            "the written answers out with --without-written."
        )
    click.echo(f"Class report: {out / 'report.html'}")


@click.command("demo-class", context_settings={"show_default": True})
@click.argument("folder", type=PATH)
@click.option("--students", type=click.IntRange(1, 5000), default=24, help="How many to invent.")
@click.option(
    "--platform", type=click.Choice(["canvas", "moodle"]), default="canvas", help="Whose files."
)
def demo_class(folder: Path, students: int, platform: str) -> None:
    """Invent a class for 01-attention in FOLDER, to try grading on."""
    _require_nbgrader()
    from course_lib.grading import make_demonstration

    make_demonstration(folder, students=students, platform=platform)
    work, sheet, out = (
        shlex.quote(str(folder / name)) for name in ("submissions.zip", "gradebook.csv", "graded")
    )
    click.echo("Made an invented class. To grade it:")
    click.echo(f"course grade 01-attention {work} --sheet {sheet} --out {out}")


def _require_nbgrader() -> None:
    if importlib.util.find_spec("nbgrader") is None:
        raise CourseError(
            "Grading needs nbgrader, which is not installed. "
            'In the course\'s folder, run: pip install ".[grading]"'
        )
