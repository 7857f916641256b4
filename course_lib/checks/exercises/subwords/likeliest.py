"""Extend: the segmentation with the highest score, as in the unigram model of Kudo (2018).

The answer must not be in the package, so nothing here searches. The small cases are worked out
by hand, and the large ones are built so that their best score is known.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from torch import Generator

from course_lib.checks.engine.exercise import Answer, Case, Exercise, Failure, Part, Results, Sign
from course_lib.checks.engine.forms import as_data
from course_lib.checks.engine.inputs import numbers
from course_lib.checks.engine.line_limit import bounded
from course_lib.checks.engine.mistakes import Mistakes
from course_lib.checks.exercises.subwords.texts import random_word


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
WHOLE = {"longest": "ab", "longest_last": "ab", "fewest": "ab", "lowest": "ab"}
GREEDY = ["greedy", "greedy_last"]
short = partial(to_cut, "short")
SHORT = [
    short("two likely letters", {"a": -1.0, "b": -1.0, "ab": -3.0}, "a b", **WHOLE),
    short("a score of 0", {"a": 0.0, "b": -1.0, "ab": -1.5}, "a b", zero="ab", **WHOLE),
    short(
        "a piece that beats its two letters",
        {"a": -2.0, "b": -2.0, "ab": -3.0},
        "ab",
        **dict.fromkeys([*GREEDY, "kept_by_text", "kept_by_place", "lowest"], "a b"),
    ),
    short(
        "a long piece at the end that is best left",
        LETTERS | {"abc": -3.0, "de": -3.0, "cde": -4.0},
        "abc de",
        longest_last="a b cde",
        stops="a b c de",
        kept_by_place="a b",
        **dict.fromkeys([*GREEDY, "lowest"], "a b c d e"),
    ),
    short(
        "many ways to cut",
        LETTERS | {"a": -1.0, "ab": -7.0, "bc": -3.0, "abc": -6.0, "cde": -5.5},
        "a bc d e",
        longest="abc d e",
        fewest="ab cde",
        longest_last="ab cde",
        lowest="ab c d e",
        kept_by_text="abc de",
        kept_by_place="a b",
        **dict.fromkeys(GREEDY, "a b c d e"),
    ),
    short(
        "a likely first piece that is best left",
        {"x": -3.0, "y": -3.0, "z": -9.0, "xy": -1.0, "yz": -2.0, "xyz": -20.0},
        "x yz",
        greedy="xy z",
        kept_by_place="a b",
        **dict.fromkeys(WHOLE, "xyz"),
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


def gives_up_on(is_hard: Callable[[list[str], dict[str, float]], bool]) -> Sign:
    """`is_hard` takes the best pieces and the scores."""

    def sign(case: Case, results: Results) -> bool:
        best = case.context["best"]
        return bool(best) and not results["pieces"] and is_hard(best, case.arguments["scores"])

    return sign


MISTAKES = Mistakes("subwords-breaking")


@MISTAKES.sign("pieces-backwards", section="subwords-bpe")
def is_backwards(case: Case, results: Results) -> bool:
    """These are the best pieces, from the last to the first. Joined in order, they have to give the
    text back."""
    pieces = results["pieces"]
    return bool(pieces) and not is_the_best(case, {"pieces": pieces[::-1]})


MISTAKES.add(
    "longest-piece-first",
    "You take the longest piece that fits, whatever it scores and whatever it leaves. That is how "
    "WordPiece cuts, a different convention.",
    as_listed("longest"),
    as_listed("longest_last"),
)
MISTAKES.add(
    "fewest-pieces",
    "You use as few pieces as possible. It is their total score that counts, and several common "
    "pieces can be likelier than one rare one.",
    as_listed("fewest"),
)
MISTAKES.add(
    "best-next-piece",
    "You take the piece with the best score at each step. A piece that scores less may cover more "
    "of the text, or leave an easier rest, so no choice can be judged by itself.",
    as_listed("greedy"),
    as_listed("greedy_last"),
)
MISTAKES.add(
    "stops-at-a-non-piece",
    "You stop lengthening a candidate as soon as it is not a piece. A longer one may still be: "
    "`abc` can be a piece when `ab` is not.",
    as_listed("stops"),
)
MISTAKES.add(
    "lowest-score",
    "You find the lowest total. The scores are logarithms of probabilities, so the likeliest "
    "segmentation has the highest, the one nearest to 0.",
    as_listed("lowest"),
    section="training-cross-entropy",
)
MISTAKES.add(
    "zero-passed-over",
    "You pass over a score of 0, as if there were no score. It is the logarithm of 1, and so the "
    "best that there is, although Python treats it as false.",
    as_listed("zero"),
    section="training-cross-entropy",
)
MISTAKES.add(
    "nothing-beats-the-start",
    "No cut is ever recorded for the whole text. If the best score starts at 0, nothing can beat "
    "it, since no score is positive. If that is not it, check that the empty beginning does score "
    "0, and that your loops reach both ends of the text.",
    lambda text, scores: None,
    lambda text, scores: [],
    lambda text, scores: [text],
)
MISTAKES.add(
    "single-characters",
    "You always cut the text into single characters. Check that you try longer pieces, and that a "
    "candidate replaces the best so far only when its total is higher.",
    lambda text, scores: list(text),
)
MISTAKES.add(
    "answers-outlive-the-call",
    "You return what was best in an earlier call. A default argument or a global dict lasts from "
    "one call to the next, which has other scores.",
    as_listed("kept_by_text"),
    as_listed("kept_by_place"),
)
MISTAKES.add(
    "whole-text-passed-over",
    "You find no answer when the whole text is one piece. That piece starts at index 0, which "
    "Python treats as false, and it leaves an empty list of other pieces, which is false too.",
    sign=gives_up_on(lambda best, scores: len(best) == 1 and len(best[0]) < 20),
)
MISTAKES.add(
    "low-scores-lost",
    "You find no answer when the total is very low. Only -inf is below every possible total, and "
    "as a probability such a total would round to 0.",
    section="training-cross-entropy",
    sign=gives_up_on(lambda best, scores: sum(map(scores.__getitem__, best)) < -900),
)


@MISTAKES.sign("long-pieces-missed")
def misses_long_pieces(case: Case, results: Results) -> bool:
    """You never try the longest pieces. A piece can be of any length, up to that of the whole
    text."""
    longest = max(map(len, case.context["best"] or [""]))
    return longest > 20 and all(len(piece) < longest for piece in results["pieces"] or [])


MISTAKES.add(
    "impossible-text-cut",
    "You return a list for a text that cannot be spelled. That has to give None, so a beginning "
    "that no pieces reach must stay marked as impossible.",
    sign=lambda case, results: case.context["best"] is None,
)


@MISTAKES.sign("pieces-lost-or-repeated")
def misspells(case: Case, results: Results) -> bool:
    """Your pieces lose or repeat some of the text. Check where each slice starts and ends, and that
    you collect pieces all the way from one end of the text to the other."""
    best, pieces = case.context["best"], results["pieces"]
    return bool(best and pieces) and "".join(pieces) != case.arguments["text"]


MISTAKES.add(
    "not-a-piece",
    "You look up the score of a string that is not a piece. Most parts of the text are not, and "
    "even a single character need not be.",
    error="KeyError: '",
)
MISTAKES.add(
    "none-used-as-a-value",
    "You calculate with None. If it marks a part of the text that has no cut, test for it before "
    "you build on that part or walk back through it.",
    error="TypeError: .*NoneType",
)
MISTAKES.add(
    "score-returned",
    "You return the score, alone or with the pieces. Only the list of pieces is asked for.",
    error=r"float.* in place of a (list|str)",
)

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
