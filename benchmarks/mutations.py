"""Do the checks notice small mechanical changes to the solutions?

    python benchmarks/mutations.py                  a seeded sample of 200, which is recorded
    python benchmarks/mutations.py 04-feed-forward  every mutant of one assignment

A mutant that passes is either a hole in the checks or still a right answer. The right ones are
listed, each with the reason, in solutions/tests/*/harmless.toml. Any other fails the run.
Find-the-bug answers are left out: they are inputs, and the check itself defines which are right.
"""

import ast
import json
import multiprocessing
import random
import sys
import tomllib
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

import click
import torch
from mutants import Mutant, mutants
from records import record

from course_lib.checks.checking import check_cases
from course_lib.checks.exercises import ASSIGNMENTS
from course_lib.checks.hidden import HiddenTest

SOLUTIONS = Path(__file__).parent.parent / "solutions"
SAMPLE, SEED = 200, 0
SECONDS = 10  # after which a mutant counts as hanging, and so as caught


class Trial(NamedTuple):
    assignment: str
    test: HiddenTest
    namespace: dict[str, Any]  # the solution notebook's
    mutant: Mutant

    def __str__(self) -> str:
        return f"{self.test.exercise.name}: {self.mutant.change}"


@click.command(help=__doc__)
@click.argument("assignment", required=False, type=click.Choice(list(ASSIGNMENTS)))
def main(assignment: str | None) -> None:
    torch.set_num_threads(1)  # threads do not survive a fork
    everything = [
        each for name in ([assignment] if assignment else ASSIGNMENTS) for each in trials(name)
    ]
    chosen = everything if assignment else random.Random(SEED).sample(everything, SAMPLE)
    counts = Counter(dict.fromkeys(["caught", "caught_by_hidden_cases", "harmless", "missed"], 0))
    for trial in chosen:
        outcome = try_in_a_fork(trial)
        if outcome == "passed":
            outcome = "harmless" if str(trial) in harmless(trial.assignment) else "missed"
        if outcome in ("missed", "caught_by_hidden_cases"):
            print(f"{outcome}: {json.dumps(str(trial), ensure_ascii=False)}")
        counts[outcome] += 1
    print(dict(counts))
    if not assignment:
        figures = {"seed": SEED, "mutants": len(everything), "sample": SAMPLE, **counts}
        record("mutations", "python benchmarks/mutations.py", figures)
    sys.exit(bool(counts["missed"]))


def trials(assignment: str) -> list[Trial]:
    """Run the solution as far as its find-the-bug part, and mutate each answer on the way."""
    cells = json.loads((SOLUTIONS / assignment / f"{assignment}.ipynb").read_bytes())["cells"]
    namespace: dict[str, Any] = {"__name__": "__main__"}
    found, answer = [], ""
    for cell in cells[: [cell["id"] for cell in cells].index("find-the-bug")]:
        source = "".join(cell["source"])
        if "HiddenTest(" in source:
            _, definition, _ = ast.parse(source).body
            exec(ast.unparse(definition), namespace)
            test = namespace["hidden_test"]()
            if not check_cases(test.exercise, namespace[test.exercise.name], test.cases):
                raise click.ClickException(f"The solution itself fails {test.exercise.name}.")
            changes = mutants(answer, solution_lines(answer))
            found += [Trial(assignment, test, namespace, mutant) for mutant in changes]
        elif cell["cell_type"] == "code":
            exec(source, namespace)
            answer = source if cell["id"].startswith("answer-") else answer
    return found


def solution_lines(source: str) -> set[int]:
    numbers, inside = set(), False
    for number, line in enumerate(source.splitlines(), start=1):
        inside = "BEGIN SOLUTION" in line or (inside and "END SOLUTION" not in line)
        if inside:
            numbers.add(number)
    return numbers


def try_in_a_fork(trial: Trial) -> str:
    outcomes = {10: "passed", 11: "caught", 12: "caught_by_hidden_cases", None: "caught"}

    def work() -> None:
        exec(trial.mutant.source, trial.namespace)
        exercise = trial.test.exercise
        answer = trial.namespace[exercise.name]
        if not check_cases(exercise, answer, trial.test.public_cases):
            sys.exit(11)
        sys.exit(10 if check_cases(exercise, answer, trial.test.cases) else 12)

    process = multiprocessing.get_context("fork").Process(target=work)
    process.start()
    process.join(SECONDS)
    status = process.exitcode
    process.kill()
    if status not in outcomes:
        raise click.ClickException(f"The check itself failed on {trial}")
    return outcomes[status]


def harmless(assignment: str) -> dict[str, str]:
    path = SOLUTIONS / "tests" / assignment[3:].replace("-", "_") / "harmless.toml"
    return tomllib.loads(path.read_text(encoding="utf-8")) if path.exists() else {}


if __name__ == "__main__":
    main()
