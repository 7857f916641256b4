"""Refuse to publish a students' copy that was not generated again after its solution changed."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import nbformat

from course_lib.errors import CourseError
from course_lib.files import reading


def require_current_releases(root: Path) -> None:
    names = [path.name for path in root.glob("assignments/*/") if not path.name.startswith(".")]
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(root / "nbgrader_config.py", folder)
        for name in names:
            shutil.copytree(root / "solutions" / name, Path(folder, "solutions", name))
        # A solution that nbgrader fails on gives no copy, and the advice below then shows why.
        command = [sys.executable, "-m", "nbgrader", "generate_assignment", "*", "--no-db"]
        subprocess.run(command, cwd=folder, capture_output=True)
        for name in sorted(names):
            release = Path("assignments", name, f"{name}.ipynb")
            fresh = Path(folder, release)
            if not fresh.is_file() or _cells(fresh) != _cells(root / release):
                raise CourseError(
                    f"{release.as_posix()} is not what its solution gives. "
                    f"Run: nbgrader generate_assignment {name} --no-db"
                )


def _cells(notebook: Path) -> list[tuple[str, object]]:
    with reading(notebook):
        cells = nbformat.read(notebook, as_version=4).cells
    return [(cell.source, cell.metadata.get("nbgrader")) for cell in cells]
