"""Prepare the site, the wheel and the notebooks for GitHub Pages. It pushes nothing.

`make publish` runs this. book/trainers-guide/adopting.md has the steps around it.
"""

import shutil
import subprocess
from pathlib import Path

import click
from _ext.paths import BUILD_COMMAND, ROOT
from _ext.publishing import publish
from _ext.publishing.folder import written_before
from _ext.publishing.freshness import require_fresh
from _ext.publishing.releases import require_current_releases
from _ext.publishing.repository import Repository, configured_repository

from course_lib.errors import CourseError
from course_lib.shell import command_line

FOLDER = click.Path(path_type=Path)


@click.command(help=__doc__)
@click.option("--out", type=FOLDER, default="public", show_default=True, help="Where to write.")
@click.option("--site", type=FOLDER, help="Use this built site, if it is up to date.")
def main(out: Path, site: Path | None) -> None:
    try:
        repository = configured_repository(ROOT)
        written_before(out)  # a wrong folder is refused now, and not after the build
        if site:
            require_fresh(site, ROOT)
        require_current_releases(ROOT)
        publish(site or build_site(), out, repository)
    except (CourseError, OSError) as error:
        raise click.ClickException(str(error)) from error
    click.echo(f"\n{out} is ready. The scan found nothing from solutions/ in it.")
    click.echo(next_steps(out, repository))


def build_site() -> Path:
    site = ROOT / "_build" / "html"
    shutil.rmtree(site, ignore_errors=True)  # Sphinx never deletes a file that is no longer wanted
    if subprocess.run(BUILD_COMMAND, cwd=ROOT).returncode:
        raise CourseError("The book did not build. Mend the warnings above, and publish again.")
    return site


def next_steps(folder: Path, repository: Repository | None) -> str:
    if repository is None:
        return (
            "_config.yml names no repository, so the pages offer downloads and no Colab links.\n"
            "Any web server can serve the folder."
        )
    push = f"push {repository.push_url} HEAD:{repository.branch}"
    steps = ["add --all", 'commit -m "Publish the course"', push]
    if not (folder / ".git").exists():
        steps.insert(0, f"init -b {repository.branch}")
    commands = "\n".join(f"    {command_line('git', '-C', folder)} {step}" for step in steps)
    return (
        f"To put it online, run:\n\n{commands}\n\n"
        f"With GitHub Pages set to the branch {repository.branch}, it will be at "
        f"{repository.site_url}"
    )


if __name__ == "__main__":
    main()
