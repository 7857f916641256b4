"""Rebuild: apply one merge to one word."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from operator import eq

from torch import Generator

from course_lib.checks.engine.exercise import Case, Exercise, Failure, Part, Results
from course_lib.checks.engine.forms import returns_data
from course_lib.checks.engine.inputs import numbers
from course_lib.checks.engine.line_limit import bounded
from course_lib.checks.engine.mistakes import Mistakes, varying
from course_lib.checks.exercises.subwords.texts import Pair, pairs, random_word

Merge = Callable[[Sequence[str], Pair], list[str]]


def cases(generator: Generator) -> list[Case]:
    def case(part: str, description: str, pieces: Sequence[str], pair: str) -> Case:
        return Case(part, description, {"pieces": list(pieces), "pair": pairs(pair)[0]})

    mixed = [random_word(generator, length, "ab") for length in numbers(generator, 30, 1, 2)]
    return [
        case("plain", "a pair in the middle", "cabd", "a b"),
        case("plain", "a pair at each end", "abcab", "a b"),
        case("plain", "a word with the pair's pieces in the other order", "cbcba", "a b"),
        case("plain", "two places that touch", "cababc", "a b"),
        case("plain", "a longer word", random_word(generator, 20) + "abab", "a b"),
        case("runs", "a run of three", "aaa", "a a"),
        case("runs", "a run of four", "aaaa", "a a"),
        case("runs", "a longer word", random_word(generator, 30, "aab"), "a a"),
        case("pieces", "a word that is a single piece", ["ab"], "a b"),
        case("pieces", "a piece that ends like the pair's first", ["ca", "b"], "a b"),
        case("pieces", "a piece that starts like the pair's second", ["a", "bc"], "a b"),
        case("pieces", "the same letters, cut in two ways", ["a", "bc", "ab", "c"], "ab c"),
        case("pieces", "a piece that is a full stop", ["2", ".", "2", "5", "1"], "2 ."),
        case("pieces", "a piece that is a backslash", ["\\", "n", "(", "n"], "\\ n"),
        case("pieces", "a longer word", mixed, "ab a"),
    ]


def merge(
    pieces: Sequence[str],
    pair: Pair,
    *,
    matches: Callable[[Pair, Pair], bool] = eq,
    join: Callable[[Pair], str] = "".join,
    most: int = -1,
) -> list[str]:
    """The options are for the models of mistakes."""
    merged, rest = [], list(pieces)
    while rest:
        piece = rest.pop(0)
        if most and rest and matches((piece, rest[0]), (pair[0], pair[1])):
            piece, most = join((piece, rest.pop(0))), most - 1
        merged.append(piece)
    return merged


def by_replacing_text(pieces: Sequence[str], pair: Pair) -> list[str]:
    return " ".join(pieces).replace(" ".join(pair), "".join(pair)).split()


def by_pattern(pieces: Sequence[str], pair: Pair, escape: Callable[[str], str]) -> list[str]:
    """Even when the pattern is escaped, the replacement is not."""
    pattern = rf"(?<!\S){escape(' '.join(pair))}(?!\S)"
    return re.sub(pattern, "".join(pair), " ".join(pieces)).split()


def spells_the_same(case: Case, results: Results) -> Failure | None:
    if "".join(results["pieces"]) != "".join(case.arguments["pieces"]):
        return Failure("A merge only joins pieces, so they should still spell the same word.")
    return None


first_only = partial(merge, most=1)

# Later exercises make these two mistakes as well, with their own models.
FIRST_ONLY = "A merge is made only at its first place in the word. It applies at every place."
TEXT_REPLACED = (
    "You search for the pair in a string, where it also matches the end of one piece and the "
    "start of the next: `a b` is found in `ca b`. A pair is two whole pieces."
)


def extra_characters(case: Case, results: Results) -> int:
    return len("".join(results["pieces"])) - len("".join(case.arguments["pieces"]))


MISTAKES = Mistakes("subwords-bpe")
MISTAKES.add(
    "nothing-merged",
    "The pieces come back as they were. Check that you return the new list, and that your test can "
    "ever be true: a list is never equal to a tuple, even with the same items. Note too that `+=` "
    "and `extend` add a string to a list one character at a time.",
    lambda pieces, pair: pieces,
)
MISTAKES.add("first-place-only", FIRST_ONLY, first_only)


@MISTAKES.model("second-piece-kept")
def keeping_the_second(pieces: Sequence[str], pair: Pair) -> list[str]:
    """After a merge, the pair's second piece appears again by itself. A merge uses up both. If you
    try to skip it by changing the variable of a `for` loop, the loop takes no notice."""
    return [a + b if (a, b) == pair else a for a, b in pairwise([*pieces, ""])]


@MISTAKES.model("first-piece-kept")
def keeping_the_first(pieces: Sequence[str], pair: Pair) -> list[str]:
    """After a merge, the pair's first piece is still there by itself. The new piece takes the place
    of both."""
    return " ".join(merge(pieces, pair, join=lambda p: f"{p[0]} {p[0]}{p[1]}")).split()


@MISTAKES.model("next-place-skipped")
def skipping_the_next(pieces: Sequence[str], pair: Pair) -> list[str]:
    """After a merge you move on too far, and miss a place that starts at the very next piece."""
    return f" {' '.join(pieces)} ".replace(f" {' '.join(pair)} ", f" {''.join(pair)} ").split()


@MISTAKES.model("last-piece-lost")
def losing_the_last(pieces: Sequence[str], pair: Pair) -> list[str]:
    """The word's last piece is lost unless it is merged. It starts no pair, but it still belongs in
    the result."""
    merged = merge(pieces, pair)
    return merged[:-1] if merged[-1] == pieces[-1] else merged


@MISTAKES.model("last-piece-repeated")
def repeating_the_last(pieces: Sequence[str], pair: Pair) -> list[str]:
    """You add the word's last piece even when a merge has just used it up."""
    return [*losing_the_last(pieces, pair), pieces[-1]]


@MISTAKES.model("past-the-end", error="IndexError: (list|pop) (assignment )?index")
def reading_past_the_end(pieces: Sequence[str], pair: Pair) -> list[str]:
    """You look for a piece beyond the end of the list. The last piece has no neighbour on its
    right, and a list that you merge in place gets shorter as you go."""
    if merge(pieces, pair)[-1] == pair[0]:
        raise IndexError("list index out of range")
    return merge(pieces, pair)


MISTAKES.add(
    "end-of-word-missed",
    "You miss the pair when it is at the very start or the very end of the word. Check the first "
    "and the last index that you test.",
    lambda pieces, pair: [*merge(pieces[:-1], pair), pieces[-1]],
    lambda pieces, pair: [pieces[0], *merge(pieces[1:], pair)],
)
MISTAKES.add(
    "loose-match",
    "You merge neighbours that are not the pair. The first piece and the second both have to "
    "match, each in its own place.",
    partial(merge, matches=lambda found, pair: found[0] == pair[0]),
    partial(merge, matches=lambda found, pair: found[0] == pair[0] or found[1] == pair[1]),
    partial(merge, matches=lambda found, pair: set(found) == set(pair)),
    partial(merge, matches=lambda found, pair: set(found) <= set(pair)),
    lambda pieces, pair: merge(merge(pieces, pair), (pair[1], pair[0])),
)
MISTAKES.add(
    "pair-backwards",
    "You look for the pair's pieces in the opposite order. Its first piece is the one on the left.",
    lambda pieces, pair: merge(pieces, (pair[1], pair[0])),
)
MISTAKES.add(
    "joined-wrongly",
    "You find the right places, but put the wrong thing there. The new piece is one string: the "
    "first piece and then the second, with nothing between them.",
    models=varying(merge, "join", " ".join, min, lambda pair: pair[1] + pair[0]),
    error=r"\(str, str\) in place of a str",
)
MISTAKES.add(
    "other-pieces-lost",
    "Only the merged pieces are in your result. Those that are not part of the pair stay in the "
    "word too.",
    lambda pieces, pair: [p for p in merge(pieces, pair) if p == "".join(pair)],
)


@MISTAKES.model("overlapping-merges")
def with_overlaps(pieces: Sequence[str], pair: Pair) -> list[str]:
    """In a run such as `a a a`, you merge both pairs, so the middle piece is used twice and the
    word grows. A piece that has been merged is gone."""
    before = pairwise(["", *pieces])
    started = zip(before, keeping_the_second(pieces, pair), strict=True)
    return [piece for previous, piece in started if previous != pair or piece == "".join(pair)]


@MISTAKES.model("right-to-left")
def from_the_right(pieces: Sequence[str], pair: Pair) -> list[str]:
    """In a run such as `a a a`, you merge from the right. That would work if everyone did it, but
    the convention is to start from the left."""
    mirrored = merge([piece[::-1] for piece in reversed(pieces)], (pair[1][::-1], pair[0][::-1]))
    return [piece[::-1] for piece in reversed(mirrored)]


MISTAKES.add("text-replaced", TEXT_REPLACED, by_replacing_text)
MISTAKES.add(
    "pattern-not-escaped",
    "The pair goes into a regular expression, or into its replacement, as it is. A full stop or a "
    "backslash then takes on its special meaning, and real text has both.",
    models=[partial(by_pattern, escape=escape) for escape in (str, re.escape)],
)
MISTAKES.add(
    "joined-before-comparing",
    "You merge any two pieces that spell the same as the pair. But `a bc` and `ab c` are different "
    "pairs, with different counts.",
    partial(merge, matches=lambda found, pair: "".join(found) == "".join(pair)),
)


@MISTAKES.sign("stops-after-a-merge")
def stops_after_a_merge(case: Case, results: Results) -> bool:
    """Your result ends at the first merge, and the rest of the word is lost. Look for a `break` or
    a `return`, or a flag that is never cleared."""
    right = merge(*case.arguments.values())
    joined = "".join(case.arguments["pair"])
    return joined in right and results["pieces"] == right[: right.index(joined) + 1] != right


MISTAKES.add(
    "pieces-lost",
    "Your result is shorter than the word, so you step over pieces without keeping them. Move on "
    "by two after a merge, and otherwise keep the piece and move on by one.",
    sign=lambda case, results: extra_characters(case, results) < 0,
)
MISTAKES.add(
    "pieces-repeated",
    "Your result is longer than the word, so some piece goes in twice. Each goes in either as part "
    "of a merge or by itself, and never both.",
    sign=lambda case, results: extra_characters(case, results) > 0,
)

EXERCISE = Exercise(
    name="merge_pair",
    parts={
        "plain": Part("two different letters", 2),
        "runs": Part("pairs that overlap", 2),
        "pieces": Part("any pieces", 2),
    },
    cases=cases,
    run=bounded(returns_data("pieces", list[str])),
    reference=merge,
    properties=[spells_the_same],
    mistakes=MISTAKES,
)
