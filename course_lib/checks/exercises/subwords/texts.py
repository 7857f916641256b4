"""Seeded words and sentences, and the notation that the exercises share."""

from torch import Generator

from course_lib.checks.engine.inputs import numbers

MARK = "▁"
Pair = tuple[str, str]
Words = dict[tuple[str, ...], int]  # each word's pieces, and how often it occurs


def spell(word: str) -> list[str]:
    return [MARK, *word]


def pairs(*written: str) -> list[Pair]:
    """Each is written with a space between its two pieces."""
    return [(left, right) for left, right in map(str.split, written)]


def random_word(generator: Generator, length: int, alphabet: str = "abc") -> str:
    """With so few letters, pairs repeat, overlap and compete."""
    return "".join(alphabet[index] for index in numbers(generator, length, 0, len(alphabet) - 1))


def random_text(generator: Generator, words: int, commonest: int) -> dict[str, int]:
    lengths, counts = numbers(generator, words, 1, 8), numbers(generator, words, 1, commonest)
    return {random_word(generator, n): count for n, count in zip(lengths, counts, strict=True)}
