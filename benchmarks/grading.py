"""How fast is `course grade`, beside stock nbgrader, and how does it grow with the class?

Run it on an idle machine, from the repository's root: python benchmarks/grading.py
"""

import csv
import json
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import click
import psutil
from nbgrader.api import Gradebook
from records import record

from course_lib.grading.demonstration import ASSIGNMENT, MISHAPS, invent_notebook
from course_lib.grading.execution.confinement import why_unconfined

ROOT = Path(__file__).parent.parent
SOLUTION = ROOT / "solutions" / ASSIGNMENT / f"{ASSIGNMENT}.ipynb"
# A duplicated cell would abort stock nbgrader's whole batch, so neither side gets one.
SURVIVABLE = {place: name for place, name in MISHAPS.items() if name != "duplicated cell"}


@click.command(help=__doc__)
@click.option("--compared", default=200, help="The size of the class that both sides grade.")
@click.option("--sizes", default=[50, 500], multiple=True, help="Further sizes, for ours alone.")
@click.option("--record", "keep", is_flag=True, help="Write book/results/grading.json.")
def main(compared: int, sizes: list[int], keep: bool) -> None:
    if reason := why_unconfined():
        raise click.ClickException(f"This measures confined grading, but {reason}.")
    runs = {}
    with tempfile.TemporaryDirectory() as temporary:
        for size in sorted({compared, *sizes}):
            course = make_course(Path(temporary, str(size)), size)
            ours = ["course_lib", "grade", str(SOLUTION), "submitted", "--out", "graded"]
            runs[f"class_{size}"] = measure(ours, course)
            runs[f"class_{size}"]["seconds_unchanged"] = measure(ours, course)["seconds"]
            print(size, runs[f"class_{size}"], flush=True)
        course = Path(temporary, str(compared))
        measure(["nbgrader", "generate_assignment", ASSIGNMENT], course)
        autograde = ["nbgrader", "autograde", ASSIGNMENT, "--AutogradeGuard.unconfined=True"]
        stock = measure(autograde, course)
        clean, equal = compare_scores(course, compared)
    figures = {
        "compared": compared,
        "ours": runs,
        "stock": stock,
        "ratio": stock["seconds"] / runs[f"class_{compared}"]["seconds"],
        "clean": clean,
        "clean_with_equal_scores": equal,
    }
    print(json.dumps(figures, indent=2))
    if keep:
        record("grading", "python benchmarks/grading.py --record", figures, "nbgrader")
    sys.exit(equal != clean)


def make_course(folder: Path, size: int) -> Path:
    solution = json.loads(SOLUTION.read_bytes())
    for number in range(1, size + 1):
        path = folder / "submitted" / f"student{number}" / ASSIGNMENT / SOLUTION.name
        path.parent.mkdir(parents=True)
        path.write_bytes(invent_notebook(solution, number, SURVIVABLE.get(number % 12)))
    shutil.copytree(SOLUTION.parent, folder / "solutions" / ASSIGNMENT)
    shutil.copy(ROOT / "nbgrader_config.py", folder)
    return folder


def measure(module: list[str], folder: Path) -> dict[str, float]:
    """The memory is that of all the command's processes, with shared pages counted once."""
    start, peak = time.perf_counter(), 0
    quiet = subprocess.DEVNULL
    with psutil.Popen(
        [sys.executable, "-m", *module], cwd=folder, stdout=quiet, stderr=quiet
    ) as run:
        while run.poll() is None:
            with suppress(psutil.Error):
                family = [run, *run.children(recursive=True)]
                peak = max(peak, sum(each.memory_full_info().pss for each in family))
                run.wait(1)
    if run.returncode and module[1] != "autograde":  # which fails whenever a submission does
        raise click.ClickException(f"This failed: {' '.join(module)}")
    return {"seconds": time.perf_counter() - start, "megabytes": peak / 1e6}


def compare_scores(course: Path, size: int) -> tuple[int, int]:
    with (course / "graded" / "grades.csv").open(encoding="utf-8-sig") as file:
        ours = {row["student"]: row["score"] for row in csv.DictReader(file)}
    clean = [f"student{number}" for number in range(1, size + 1) if number % 12 not in SURVIVABLE]
    with Gradebook(f"sqlite:///{course}/gradebook.db") as gradebook:
        theirs = {name: gradebook.find_submission(ASSIGNMENT, name).score for name in clean}
    return len(clean), sum(float(ours[name]) == theirs[name] for name in clean)


if __name__ == "__main__":
    main()
