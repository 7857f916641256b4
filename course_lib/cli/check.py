"""course check"""

import sys
from pathlib import Path

import click


@click.command()
@click.argument("notebook", type=click.Path(path_type=Path))
@click.option(
    "--timeout",
    type=click.IntRange(1, 86_400),
    default=60,
    show_default=True,
    help="Seconds allowed for each cell.",
)
def check(notebook: Path, timeout: int) -> None:
    """Run an assignment's NOTEBOOK and its public checks.

    The exit status is 0 only if every exercise passes. The notebook's code runs on this computer
    with your permissions, and the file is not changed.
    """
    from course_lib.checks.runner import check_notebook

    report = check_notebook(notebook, timeout)
    for note in report.notes:
        click.echo(f"Note: {note}\n", err=True)
    for each in report.results:
        if each.status not in ("passed", "not attempted"):
            click.echo(f"{each.message}\n")

    earned = sum(each.points for each in report.results)
    possible = sum(each.max_points for each in report.results)
    width = max(len(each.name) for each in report.results)
    click.echo(f"{report.assignment:<{width}}   points  status")
    for each in report.results:
        click.echo(f"{each.name:<{width}}  {each.points:>2} / {each.max_points:>2}  {each.status}")
    click.echo(f"{'total':<{width}}  {earned:>2} / {possible:>2}")
    click.echo("\nGrading adds hidden cases, and marks for the written answers.")
    sys.exit(0 if earned == possible else 1)
