"""Random toy models in which rounding cannot change what a search chooses."""

from collections.abc import Iterable, Iterator
from itertools import pairwise

from torch import Generator

from course_lib.checks.engine.inputs import shuffled
from course_lib.checks.exercises.decoding.toy import STRAY, Table, ToyModel
from course_lib.decoding import length_penalty

SMALLEST_GAP = 1e-3


def clearly_ordered(scores: Iterable[float]) -> bool:
    return all(high - low > SMALLEST_GAP for low, high in pairwise(sorted(scores)))


def random_model(
    generator: Generator, depth: int, max_length: int, alpha: float = 0, *, ends: bool = True
) -> ToyModel:
    """A tree of `depth` choices, and then a certain end. With `ends`, a branch may stop sooner."""
    start_id, end_id, *words = shuffled(generator, range(STRAY))

    def branches(prefix: tuple[int, ...]) -> Iterator[tuple[tuple[int, ...], dict[int, float]]]:
        tokens = shuffled(generator, words)[:3]
        if ends and prefix:
            tokens = shuffled(generator, [*tokens[:2], end_id, end_id])[:3]
        tokens = list(dict.fromkeys(tokens))
        cuts = sorted(shuffled(generator, range(5, 96, 3))[: len(tokens) - 1])
        shares = [(high - low) / 100 for low, high in pairwise([0, *cuts, 100])]
        yield prefix, dict(zip(tokens, shares, strict=True))
        for token in tokens:
            if token != end_id and len(prefix) + 1 < depth:
                yield from branches((*prefix, token))

    while True:
        table: Table = dict(branches(()))
        model = ToyModel(table, start_id=start_id, end_id=end_id)
        if _has_no_near_tie(model, max_length, alpha):
            return model


def _has_no_near_tie(model: ToyModel, max_length: int, alpha: float) -> bool:
    [table] = model.tables
    paths = [(*prefix, token) for prefix, row in table.items() for token in row]
    totals = {path: model.log_probability(path) for path in paths}
    scores = [
        total / length_penalty(min(len(path) + (path[-1] != model.end_id), max_length), alpha)
        for path, total in totals.items()
        if path not in table
    ]
    return clearly_ordered(totals.values()) and clearly_ordered(scores)
