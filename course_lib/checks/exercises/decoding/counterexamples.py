"""Find the bug: write a model on which a beam search with a plausible short cut goes wrong."""

import math

from course_lib.checks.engine.counterexample import counterexample
from course_lib.checks.engine.forms import returns_data

MOST_TOKENS = 64
MOST_STEPS = 4
WIDEST = 4

Table = list[list[float]]
Beam = tuple[float, list[int]]


# `course assign` copies these three functions into the notebook.
def children_of(beam: Beam, table: Table) -> list[Beam]:
    chance, tokens = beam
    return [(chance * p, [*tokens, token]) for token, p in enumerate(table[tokens[-1]]) if p]


def plain_search(table: Table, steps: int, width: int) -> float:
    beams = [(1.0, [0])]
    for _ in range(steps):
        extended = [child for beam in beams for child in children_of(beam, table)]
        beams = sorted(extended, reverse=True)[:width]
    return beams[0][0]


def straggler_suspect(table: Table, steps: int, width: int) -> float:
    beams = [(1.0, [0])]
    for _ in range(steps):
        extended = [child for beam in beams for child in children_of(beam, table)]
        beams = sorted(extended, reverse=True)[:width]
        beams = [beam for beam in beams if beam[0] > beams[0][0] / 25]
    return beams[0][0]


def broken_rule(table: Table, steps: int, width: int) -> str | None:
    if not 1 <= len(table) <= MOST_TOKENS or any(len(row) != len(table) for row in table):
        return f"The table should be square, with from 1 to {MOST_TOKENS} rows."
    for index, row in enumerate(table):
        if not all(0 <= p <= 1 for p in row) or not math.isclose(sum(row), 1, abs_tol=1e-4):
            return f"Row {index} should hold probabilities that add up to 1."
    if not (1 <= steps <= MOST_STEPS and 1 <= width <= WIDEST):
        return f"There should be from 1 to {MOST_STEPS} steps, and a width from 1 to {WIDEST}."
    return None


STRAGGLER = counterexample(
    "straggler_counterexample",
    10,
    run=returns_data(("table", "steps", "width"), tuple[Table, int, int], any_container=True),
    broken_rule=broken_rule,
    correct=plain_search,
    suspect=straggler_suspect,
)
