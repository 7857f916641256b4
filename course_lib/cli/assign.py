"""course assign"""

import os

import click

from course_lib.errors import CourseError


@click.command()
@click.argument("assignments", nargs=-1, required=True)
def assign(assignments: tuple[str, ...]) -> None:
    """Make the students' copy of ASSIGNMENTS, such as 01-attention, from the solution.

    Run it in the course's folder after each edit. It first brings the solution's own numbers and
    table of points up to date, and runs its tests with your permissions.
    """
    try:
        from course_lib.grading.answer_key import find_solution
        from course_lib.grading.students_copy import assign as make_copy
    except ImportError as error:
        raise CourseError('This needs the grader: pip install ".[grading]"') from error

    for name in assignments:
        key, copy, notes = make_copy(find_solution(name))
        for note in notes:
            click.echo(f"Note: {note}", err=True)
        for cell, points in key.points.items():
            how = " (marked by hand)" if cell in key.questions else ""
            click.echo(f"{points:>6g}  {key.titles[cell]}{how}")
        total = sum(key.points.values())
        automatic = sum(key.points[cell] for cell in key.test_cells.values())
        click.echo(f"{total:>6g}  in all, of which {automatic:g} are automatic")
        click.echo(f"Wrote {os.path.relpath(copy)}")
