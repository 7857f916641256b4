"""Rebuild: count the adjacent pairs of pieces in a text."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain, combinations, pairwise
from typing import Any

from torch import Generator

from course_lib.checks.engine.exercise import Answer, Case, Exercise, Failure, Part, Results, Sign
from course_lib.checks.engine.forms import returns_data
from course_lib.checks.engine.line_limit import bounded
from course_lib.checks.engine.mistakes import Mistakes
from course_lib.checks.exercises.subwords.texts import Pair, Words, random_text


def cases(generator: Generator) -> list[Case]:
    def case(part: str, description: str, words: Mapping[str, int]) -> Case:
        return Case(part, description, {"words": {tuple(w.split()): n for w, n in words.items()}})

    text = {" ".join(word): count for word, count in random_text(generator, 12, 9).items()}
    return [
        case("once", "a word of three pieces", {"a b c": 1}),
        case("once", "a word that has a pair twice", {"a b c a b": 1}),
        case("once", "a run of one piece", {"a a a a": 1}),
        case("once", "two words that share a pair", {"a b": 1, "c a b": 1}),
        case("once", "pieces of several characters", {"a bc": 1, "ab c": 1, "abc": 1}),
        case("once", "a word that is a single piece", {"abc": 1}),
        case("once", "a longer text", dict.fromkeys(text, 1)),
        case("counts", "a word that occurs three times", {"a b": 3}),
        case("counts", "two words that share a pair", {"a b": 3, "a b c a b": 2}),
        case("counts", "a longer text", text),
    ]


def count(
    words: Words, pairs_in: Callable[[Sequence[str]], Iterable[Any]] = pairwise
) -> Counter[Pair]:
    counts: Counter[Pair] = Counter()
    for pieces, occurrences in words.items():
        for pair in pairs_in(pieces):
            counts[pair] += occurrences
    return counts


def has_the_right_counts(case: Case, results: Results) -> Failure | None:
    """Results hold a dict as a list of lists, so this turns it back for the student to read."""
    expected = dict(sorted(count(case.arguments["words"]).items()))
    yours = {tuple(pair): n for pair, n in results["counts"]}
    evidence = {"expected counts": expected, "your counts": yours}
    return None if yours == expected else Failure("Your counts are not those expected.", evidence)


def count_each_word_once(words: Words) -> Counter[Pair]:
    return count(dict.fromkeys(words, 1))


def overwriting_word_by_word(words: Words) -> dict[Pair, int]:
    return {pair: total for word, n in words.items() for pair, total in count({word: n}).items()}


def without_overlaps(pieces: Sequence[str]) -> Iterable[Pair]:
    previous = None
    for pair in pairwise(pieces):
        previous = None if pair == previous else pair
        if previous:
            yield pair


def starting_from(first: Callable[[int], int]) -> Answer:
    """`first` turns what a pair's first place should add into what it does add."""

    def model(words: Words) -> dict[Pair, int]:
        counts: dict[Pair, int] = {}
        for pieces, n in words.items():
            for pair in pairwise(pieces):
                counts[pair] = counts[pair] + n if pair in counts else first(n)
        return counts

    return model


# Exercise 3 meets the same dicts, and the same errors.
DICT_MISTAKES = Mistakes("subwords-bpe")
DICT_MISTAKES.add(
    "unpacked-wrongly",
    "You unpack something into the wrong number of names. Looping over a dict gives its keys "
    "alone, and `items()` gives each key with its value.",
    error=r"values to unpack|for \+=?: 'int' and 'str'",
)
DICT_MISTAKES.add(
    "list-as-key",
    "You use a list as the key of a dict. A key must never change, so it has to be a tuple.",
    error="unhashable type: 'list'",
)

COUNTS_IGNORED = (
    "Each different word is counted once, however often it occurs. A merge saves a token at "
    "every occurrence, so a common word has to weigh more than a rare one."
)


def finds(compare: Callable[[set[Pair], set[Pair]], bool]) -> Sign:
    """`compare` takes the pairs that the answer found and those that are there."""
    return lambda case, results: compare(
        {tuple(pair) for pair, _ in results["counts"]}, set(count(case.arguments["words"]))
    )


MISTAKES = Mistakes("subwords-bpe")
wrong_pairs = MISTAKES.varying(count, "pairs_in")

MISTAKES.add("word-counts-ignored", COUNTS_IGNORED, count_each_word_once)
MISTAKES.add(
    "count-overwritten",
    "When a pair turns up again, its new count replaces the old one. The counts from all its "
    "places, in all the words, have to add up.",
    lambda words: {pair: n for word, n in words.items() for pair in pairwise(word)},
    overwriting_word_by_word,
)
wrong_pairs(
    "once-in-each-word",
    "A pair that is in a word twice is counted once. Merging it would save two tokens there.",
    lambda pieces: set(pairwise(pieces)),
)
wrong_pairs(
    "every-other-pair",
    "You step through a word two pieces at a time, and miss every other pair. A piece in the "
    "middle of a word belongs to two pairs, one with each neighbour.",
    lambda pieces: list(pairwise(pieces))[::2],
)
wrong_pairs(
    "last-pair-missed",
    "The last pair of each word is missing. A word of n pieces has n - 1 pairs.",
    lambda pieces: pairwise(pieces[:-1]),
)
wrong_pairs(
    "first-pair-missed",
    "The first pair of each word is missing. It starts at the piece with index 0.",
    lambda pieces: pairwise(pieces[1:]),
)
MISTAKES.add(
    "past-the-end",
    "You look for a piece beyond the end of the word. The last piece starts no pair, so a word of "
    "n pieces has n - 1 pairs.",
    error="IndexError: tuple index",
)
wrong_pairs(
    "not-neighbours",
    "You pair pieces that do not stand side by side. Each piece makes a pair with the one straight "
    "after it, and the last piece with none.",
    lambda pieces: pairwise([*pieces, pieces[0]]),
    lambda pieces: combinations(pieces, 2),
    lambda pieces: zip(pieces, pieces, strict=True),
    lambda pieces: zip(pieces, pieces[2:], strict=False),
    lambda pieces: pairwise([pieces[-1], *pieces[:-1]]),
    sign=finds(lambda yours, there: bool(yours - there)),
)
wrong_pairs(
    "pair-backwards",
    "You change the order of a pair's two pieces. `a b` and `b a` are different pairs, and each "
    "keeps the order that it has in the word.",
    lambda pieces: pairwise(pieces[::-1]),
    lambda pieces: (tuple(sorted(p)) for p in pairwise(pieces)),
)
wrong_pairs(
    "characters-paired",
    "You pair characters and not pieces. After the first merges, a piece can have several.",
    lambda pieces: pairwise("".join(pieces)),
)
wrong_pairs(
    "overlaps-left-out",
    "In a run such as `a a a`, you count only the pairs that could all be merged. That is a sound "
    "convention, but a different one: here every adjacent pair counts.",
    without_overlaps,
)
MISTAKES.add(
    "across-words",
    "You pair the last piece of one word with the first piece of the next. Merges never cross from "
    "one word to another.",
    lambda words: count({tuple(chain(*words)): 1}),
)
MISTAKES.add(
    "pair-as-string",
    "Your keys are strings, and a pair should stay a tuple of two pieces. Once joined, `a bc` and "
    "`ab c` cannot be told apart.",
    error="type str in place of a tuple",
)
MISTAKES.add(
    "one-word-only",
    "Only one word is counted. Look for a `return`, or a new dict of counts, inside the loop over "
    "the words.",
    lambda words: count(dict([*words.items()][:1])),
    lambda words: count(dict([*words.items()][-1:])),
)
MISTAKES.add(
    "count-starts-wrongly",
    "A pair's count is wrong from the first time that you meet it. That place adds the word's "
    "count, like any other, to a total that starts at 0.",
    models=[starting_from(way) for way in (lambda n: 0, lambda n: n + 1, lambda n: 1)],
)
MISTAKES.add(
    "wrong-amount",
    "You find the right pairs, but not their totals. Each place where a pair stands adds the "
    "word's count to that pair's total.",
    sign=finds(lambda yours, there: yours == there),
)
MISTAKES.add(
    "missing-key",
    "You read a pair's count from a dict that does not hold that pair. A plain dict has no count "
    "to add to the first time, where a `Counter` gives 0.",
    error=r"KeyError: \('",
)
MISTAKES.extend(DICT_MISTAKES)

EXERCISE = Exercise(
    name="count_pairs",
    parts={"once": Part("words that occur once", 2), "counts": Part("commoner words", 2)},
    cases=cases,
    run=bounded(returns_data("counts", dict[tuple[str, str], int])),
    properties=[has_the_right_counts],
    mistakes=MISTAKES,
)
