"""Find the bug: write an input on which a short cut for byte-pair encoding goes wrong."""

from collections import Counter
from itertools import pairwise

from course_lib.checks.engine.counterexample import counterexample
from course_lib.checks.engine.forms import returns_data
from course_lib.checks.exercises.subwords.encoding import encode
from course_lib.checks.exercises.subwords.merging import merge
from course_lib.checks.exercises.subwords.texts import Pair

MOST = 30


# `course assign` copies both suspects into the notebook.
def recount_suspect(pieces: list[str], pair: Pair) -> dict[Pair, int]:
    left, right = pair
    counts = Counter(pairwise(pieces))
    for i in range(len(pieces) - 1):
        if pieces[i] == left and pieces[i + 1] == right:
            counts[left, right] -= 1
            if i > 0:
                counts[pieces[i - 1], left] -= 1
                counts[pieces[i - 1], left + right] += 1
            if i + 2 < len(pieces):
                counts[right, pieces[i + 2]] -= 1
                counts[left + right, pieces[i + 2]] += 1
    return {key: count for key, count in counts.items() if count > 0}


def ranking_suspect(word: str, merges: list[Pair]) -> list[str]:
    rank = {left + right: number for number, (left, right) in enumerate(merges)}
    pieces = ["▁", *word]
    while True:
        options = [(rank[a + b], i) for i, (a, b) in enumerate(pairwise(pieces)) if a + b in rank]
        if not options:
            return pieces
        _, i = min(options)
        pieces[i : i + 2] = [pieces[i] + pieces[i + 1]]


def broken_recount_rule(pieces: list[str], pair: list[str]) -> str | None:
    if not 1 <= len(pieces) <= MOST:
        return f"The word should have from 1 to {MOST} pieces."
    if not all(1 <= len(piece) <= MOST for piece in [*pieces, *pair]):
        return f"Each piece should have from 1 to {MOST} characters."
    if pair[0] == pair[1]:
        return "The two pieces of the pair should differ."
    return None


def broken_ranking_rule(word: str, merges: list[list[str]]) -> str | None:
    if not (word.isalpha() and len(word) <= MOST and len(merges) <= MOST):
        return f"The word should be 1 to {MOST} letters, with at most {MOST} merges."
    made: set[str] = set()
    for left, right in merges:
        if not all(len(piece) == 1 or piece in made for piece in (left, right)):
            return "Each side of a merge should be one character, or come from an earlier merge."
        if left + right in made:
            return "No two merges should make the same piece."
        made.add(left + right)
    return None


RECOUNT = counterexample(
    "recount_counterexample",
    4,
    run=returns_data(("pieces", "pair"), tuple[list[str], tuple[str, str]], any_container=True),
    broken_rule=broken_recount_rule,
    correct=lambda pieces, pair: dict(Counter(pairwise(merge(pieces, pair)))),
    suspect=recount_suspect,
)
RANKING = counterexample(
    "ranking_counterexample",
    6,
    run=returns_data(("word", "merges"), tuple[str, list[tuple[str, str]]], any_container=True),
    broken_rule=broken_ranking_rule,
    correct=encode,
    suspect=ranking_suspect,
)
