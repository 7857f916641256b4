"""Estimate how much of a text a model has learned from, without keeping its training text."""

import hashlib
import heapq
from collections.abc import Collection, Iterable, Iterator

KEPT = 2000
MIN_CHARACTERS = 30  # shorter lines recur by chance
MIN_COMPARED = 5


def seen_lines(documents: Iterable[str]) -> tuple[int, ...]:
    """The lowest hashes of the lines. Those are a fair sample, and the same one in any text."""
    return tuple(heapq.nsmallest(KEPT, set(_hashes(documents))))


def share_seen(documents: Iterable[str], seen: Collection[int]) -> float | None:
    """None if too few of the lines fall into the sample to tell."""
    if not seen:
        return None
    seen, highest = set(seen), max(seen) if len(seen) == KEPT else 2**48
    compared = [each in seen for each in _hashes(documents) if each <= highest]
    return sum(compared) / len(compared) if len(compared) >= MIN_COMPARED else None


def _hashes(documents: Iterable[str]) -> Iterator[int]:
    for document in documents:
        for line in map(str.strip, document.splitlines()):
            if len(line) >= MIN_CHARACTERS:
                yield int.from_bytes(hashlib.blake2b(line.encode(), digest_size=6).digest())
