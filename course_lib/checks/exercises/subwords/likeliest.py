"""Extend: the segmentation with the highest score, as in the unigram model of Kudo (2018).

The answer must not be in the package, so nothing here searches. The small cases are worked out
by hand, and the large ones are built so that their best score is known.
"""

from collections.abc import Mapping
from typing import Any

from torch import Generator

from course_lib.checks.exercise import Answer, Case, Exercise, Failure, Mistake, Part, Results
from course_lib.checks.exercises.subwords.texts import random_word
from course_lib.checks.forms import as_data
from course_lib.checks.inputs import numbers
from course_lib.checks.line_limit import bounded


def to_cut(
    part: str, description: str, scores: dict[str, float], best: str, **mistakes: str
) -> Case:
    """`best`, and what each known mistake gives instead, have spaces between their pieces."""
    arguments = {"text": best.replace(" ", ""), "scores": scores}
    return Case(part, description, arguments, context={"best": best.split(), **mistakes})


def impossible(description: str, text: str, scores: dict[str, float]) -> Case:
    return Case("edges", description, {"text": text, "scores": scores}, context={"best": None})


def planted(generator: Generator, lengths: list[int]) -> Case:
    """Each letter has a price. The planted pieces cost just their letters, and all others more."""
    prices = dict(zip("abcd", numbers(generator, 4, 1, 9), strict=True))
    best = [random_word(generator, length, "abcd") for length in lengths]
    text = "".join(best)
    rivals = sorted({text[i : i + n] for i in range(len(text)) for n in (1, 2, 3, 6)})
    extra = dict(zip(rivals, numbers(generator, len(rivals), 1, 12), strict=True))
    scores = {
        piece: -sum(map(prices.__getitem__, piece)) - surcharge / 4
        for piece, surcharge in (extra | dict.fromkeys(best, 0)).items()
    }
    return to_cut("long", f"a text of {len(text)} characters", scores, " ".join(best))


LETTERS = dict.fromkeys("abcde", -2.0)
WHOLE = {"longest": "ab", "fewest": "ab", "lowest": "ab"}
SHORT = [
    to_cut("short", "two likely letters", {"a": -1.0, "b": -1.0, "ab": -3.0}, "a b", **WHOLE),
    to_cut("short", "a score of 0", {"a": 0.0, "b": -1.0, "ab": -1.5}, "a b", zero="ab", **WHOLE),
    to_cut(
        "short",
        "a piece that beats its two letters",
        {"a": -2.0, "b": -2.0, "ab": -3.0},
        "ab",
        greedy="a b",
        lowest="a b",
    ),
    to_cut(
        "short",
        "a long piece at the end that is best left",
        LETTERS | {"abc": -3.0, "de": -3.0, "cde": -4.0},
        "abc de",
        greedy="a b c d e",
        lowest="a b c d e",
    ),
    to_cut(
        "short",
        "many ways to cut",
        LETTERS | {"a": -1.0, "ab": -7.0, "bc": -3.0, "abc": -6.0, "cde": -5.5},
        "a bc d e",
        longest="abc d e",
        fewest="ab cde",
        greedy="a b c d e",
        lowest="ab c d e",
    ),
]


def cases(generator: Generator) -> list[Case]:
    runs = {"a": -1.0, "aa": -1.5, "aaa": -2.5}
    blocked = "a" * 39 + "x" + "a" * 39
    # As floats, the probabilities of all this text's segmentations are 0.
    unlikely = dict.fromkeys("abcd", -400.0) | {"ab": -900.0, "cd": -700.0}
    return [
        *SHORT,
        to_cut("edges", "a tie, where either is right", {"a": -1.0, "b": -1.0, "ab": -2.0}, "ab"),
        to_cut("edges", "a piece that leads nowhere", {"ab": -1.0, "a": -5.0, "bc": -5.0}, "a bc"),
        to_cut("edges", "very unlikely pieces", unlikely, "a b cd"),
        to_cut("long", "the lowest total that there can be", {"a": -1000.0}, "a " * 80),
        impossible("two pieces that overlap", "abc", {"ab": -1.0, "bc": -1.0}),
        impossible("an unknown first letter", "xa", {"a": -1.0}),
        impossible("an unknown letter in the middle", "axa", {"a": -1.0}),
        to_cut("long", "one letter, 60 times", runs, "aa " * 30),
        to_cut("long", "a text that is full of dead ends", runs | {blocked: -90.0}, blocked),
        planted(generator, numbers(generator, 5, 1, 4)),
        planted(generator, [*numbers(generator, 11, 2, 5), 25]),
    ]


def run(answer: Answer, arguments: Mapping[str, Any]) -> Results:
    pieces = answer(*arguments.values())
    return {"pieces": None if pieces is None else as_data(pieces, list[str])}


def is_the_best(case: Case, results: Results) -> Failure | None:
    (text, scores), best, pieces = case.arguments.values(), case.context["best"], results["pieces"]
    evidence = {"a best answer": best, "your answer": pieces}
    if best is None:
        statement = "These pieces cannot spell the text, so the answer is None."
        return None if pieces is None else Failure(statement, evidence)
    if pieces is None or "".join(pieces) != text:
        return Failure("The text can be spelled, and your pieces should spell it.", evidence)
    if not all(piece in scores for piece in pieces):
        return Failure("Every piece should be one of those in `scores`.", evidence)
    yours, highest = (sum(scores[piece] for piece in each) for each in (pieces, best))
    if yours < highest - 1e-6:
        return Failure(
            f"Your pieces score {yours:g} in all, and the best is {highest:g}.", evidence
        )
    return None


def as_listed(mistake: str) -> Answer:
    """A model that knows only the short cases, where the mistake's answers are written out."""

    def model(text: str, scores: dict[str, float]) -> list[str]:
        [listed] = [
            case.context for case in SHORT if case.arguments == {"text": text, "scores": scores}
        ]
        return listed[mistake].split() if mistake in listed else listed["best"]

    return model


def is_backwards(case: Case, results: Results) -> bool:
    pieces = results["pieces"]
    return bool(pieces) and not is_the_best(case, {"pieces": pieces[::-1]})


MISTAKES = [
    Mistake(
        "pieces-backwards",
        "These are the best pieces, from the last to the first. Joined in order, they have to "
        "give the text back.",
        "subwords-bpe",
        sign=is_backwards,
    ),
    Mistake(
        "longest-piece-first",
        "You take the longest piece that fits, whatever it scores and whatever it leaves. That is "
        "how WordPiece cuts, a different convention.",
        "subwords-breaking",
        models=[as_listed("longest")],
    ),
    Mistake(
        "fewest-pieces",
        "You use as few pieces as possible. It is their total score that counts, and several "
        "common pieces can be likelier than one rare one.",
        "subwords-breaking",
        models=[as_listed("fewest")],
    ),
    Mistake(
        "best-next-piece",
        "You take the piece with the best score at each step. A piece that scores less may cover "
        "more of the text, or leave an easier rest, so no choice can be judged by itself.",
        "subwords-breaking",
        models=[as_listed("greedy")],
    ),
    Mistake(
        "lowest-score",
        "You find the lowest total. The scores are logarithms of probabilities, so the likeliest "
        "segmentation has the highest, the one nearest to 0.",
        "training-cross-entropy",
        models=[as_listed("lowest")],
    ),
    Mistake(
        "zero-passed-over",
        "You pass over a score of 0, as if there were no score. It is the logarithm of 1, and so "
        "the best that there is, although Python treats it as false.",
        "training-cross-entropy",
        models=[as_listed("zero")],
    ),
]

EXERCISE = Exercise(
    name="likeliest_pieces",
    parts={
        "short": Part("short texts", 6),
        "edges": Part("ties, missing letters and very low scores", 4),
        "long": Part("long texts, without trying every cut", 8),
    },
    cases=cases,
    run=bounded(run),
    properties=[is_the_best],
    mistakes=MISTAKES,
)
