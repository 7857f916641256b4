"""Rebuild: cut a word into pieces with merges that have been learned.

Every list of merges here could have been learned from some text. On such lists, replaying them
and always making the earliest possible merge agree, so both styles pass.
"""

from collections.abc import Callable
from functools import partial
from itertools import pairwise

from torch import Generator

from course_lib.checks.engine.exercise import Case, Exercise, Failure, Part, Results
from course_lib.checks.engine.forms import returns_data
from course_lib.checks.engine.inputs import case_with
from course_lib.checks.engine.line_limit import bounded
from course_lib.checks.engine.mistakes import Mistakes
from course_lib.checks.exercises.subwords import learning, marks, merging, texts
from course_lib.checks.exercises.subwords.texts import MARK, Pair, pairs, spell


def cases(generator: Generator) -> list[Case]:
    case = case_with("word", "merges")
    learned = learning.learn(texts.random_text(generator, 20, 9), 15)
    long_words = [texts.random_word(generator, length) for length in (9, 16, 30)]
    return [
        case("replay", "one merge", "abc", pairs("a b")),
        case("replay", "a merge that builds on another", "abc", pairs("a b", "▁ ab")),
        case("replay", "a piece that grows to the right", "abcd", pairs("a b", "ab c")),
        case("replay", "a merge that this word has no use for", "ab", pairs("c d", "a b")),
        case("replay", "two merges in different places", "abcd", pairs("a b", "c d")),
        case("replay", "a merge with two places", "abcab", pairs("a b")),
        case("replay", "a capital, an umlaut and a full stop", "Öl.", pairs("l e", "▁ Ö")),
        case("order", "no merges", "ab", []),
        case("order", "two merges that want the same letter", "abc", pairs("b c", "a b")),
        case("order", "the same two merges, the other way round", "abc", pairs("a b", "b c")),
        case("order", "a third merge that needs the first", "abc", pairs("b c", "a b", "a bc")),
        case("order", "a run of one letter", "aaaaa", pairs("a a", "aa a")),
        *(case("order", "a longer word", word, learned) for word in long_words),
    ]


def encode(
    word: str,
    merges: list[Pair],
    *,
    spell: Callable[[str], list[str]] = spell,
    merge: merging.Merge = merging.merge,
) -> list[str]:
    """The options are for the models of mistakes."""
    pieces = spell(word)
    for pair in merges:
        pieces = merge(pieces, pair)
    return pieces


def spells_the_word(case: Case, results: Results) -> Failure | None:
    if "".join(results["pieces"]) != "".join(spell(case.arguments["word"])):
        return Failure("Joined together, the pieces should spell ▁ and then the word.")
    return None


def until_one_is_made(word: str, merges: list[Pair]) -> list[str]:
    return encode(word, [pair for pair in merges if pair in pairwise(spell(word))][:1])


MISTAKES = Mistakes("subwords-bpe")
MISTAKES.extend(marks.mark_mistakes(encode))
MISTAKES.add(
    "merges-forgotten",
    "The result shows no merges, or only the last. Each merge has to start from the pieces that "
    "the one before it left, and `merge_pair` returns those as a new list.",
    lambda word, merges: encode(word, merges[-1:]),
    lambda word, merges: spell(word),
)
MISTAKES.add(
    "stops-after-one-merge",
    "You stop after one merge. Look for a `return` or a `break` inside the loop: every merge in "
    "the list gets its turn.",
    lambda word, merges: encode(word, merges[:1]),
    until_one_is_made,
)
MISTAKES.add(
    "one-merge-skipped",
    "You leave out the first merge of the list, or the last. Check where your loop starts and "
    "ends.",
    lambda word, merges: encode(word, merges[1:]),
    lambda word, merges: encode(word, merges[:-1]),
)
MISTAKES.add(
    "mark-removed",
    "You take ▁ off again at the end. It stays in the pieces, so that the spaces can be put back.",
    lambda word, merges: encode(word, merges)[1:],
)
MISTAKES.add(
    "latest-merge-first",
    "You apply the merges from the last to the first. Later merges are made of pieces that only "
    "the earlier ones can supply.",
    lambda word, merges: encode(word, merges[::-1]),
)
MISTAKES.add(
    "merges-sorted",
    "You apply the merges in alphabetical order. The order in which they were learned is part of "
    "the vocabulary: it decides between merges that want the same piece.",
    lambda word, merges: encode(word, sorted(merges)),
)


@MISTAKES.model("stops-at-unused-merge")
def until_one_is_missing(word: str, merges: list[Pair]) -> list[str]:
    """You stop at the first merge that has no place in the word. Most merges have none, and the
    later ones may still apply."""
    pieces = spell(word)
    for pair in merges:
        if pair not in pairwise(pieces):
            break
        pieces = merging.merge(pieces, pair)
    return pieces


@MISTAKES.model("leftmost-first")
def leftmost_first(word: str, merges: list[Pair]) -> list[str]:
    """You go along the word and make whichever merge you meet first. It is the order of the merges
    that decides, and not their places in the word."""
    pieces = spell(word)
    while possible := [pair for pair in pairwise(pieces) if pair in merges]:
        pieces = merging.first_only(pieces, possible[0])
    return pieces


@MISTAKES.model("one-pass")
def in_one_pass(word: str, merges: list[Pair]) -> list[str]:
    """You go along the word once, so a new piece is never joined to the piece on its left. Each
    merge in turn has to see the whole word, as the earlier ones have left it."""
    pieces: list[str] = []
    for character in spell(word):
        joins = pieces and (pieces[-1], character) in merges
        pieces.append(pieces.pop() + character if joins else character)
    return pieces


@MISTAKES.model("longest-piece-first", section="subwords-breaking")
def longest_first(word: str, merges: list[Pair]) -> list[str]:
    """You take the longest known piece from the front of the word, again and again. That is how
    WordPiece cuts, a different convention. It can give pieces that a model trained with these
    merges never saw together."""
    rest, pieces = "".join(spell(word)), []
    while rest:
        pieces.append(max(filter(rest.startswith, [rest[0], *map("".join, merges)]), key=len))
        rest = rest.removeprefix(pieces[-1])
    return pieces


MISTAKES.add("first-place-only", merging.FIRST_ONLY, partial(encode, merge=merging.first_only))
MISTAKES.add(
    "text-replaced", merging.TEXT_REPLACED, partial(encode, merge=merging.by_replacing_text)
)
MISTAKES.add(
    "string-for-pieces",
    "You treat a string as if it were a list of pieces. The word has to become a list, with ▁ and "
    "each character as an item, and stay one even if no merge applies.",
    error=r'type str in place of a list|can only concatenate (str|list) \(not "(list|str)"\)',
)
MISTAKES.add(
    "arguments-swapped",
    "You get a merge back in place of the word's pieces. `merge_pair` takes the pieces first and "
    "then the pair.",
    sign=lambda case, results: tuple(results["pieces"]) in case.arguments["merges"],
)
MISTAKES.add(
    "pieces-pile-up",
    "Your result spells the word more than once. Each merge's result takes the place of the pieces "
    "before it, and is not added to them.",
    sign=lambda case, results: "".join(results["pieces"]).count(MARK) > 1,
)

EXERCISE = Exercise(
    name="encode_word",
    parts={"replay": Part("merges that do not compete", 3), "order": Part("any merges", 3)},
    cases=cases,
    run=bounded(returns_data("pieces", list[str])),
    reference=encode,
    properties=[spells_the_word],
    mistakes=MISTAKES,
    forbidden=["Vocabulary.encode"],
)
