"""Extend: BPE-dropout (Provilkov, Emelianenko and Voita, 2020).

The answer must not be in the package, so each case lists the chances of its few outcomes, and
the chances that known mistakes give instead.
"""

import random
from collections import Counter
from collections.abc import Mapping
from typing import Any

from torch import Generator

from course_lib.checks.engine.exercise import (
    Answer,
    Case,
    Exercise,
    Failure,
    Mistake,
    Part,
    Results,
    Sign,
)
from course_lib.checks.engine.forms import as_data
from course_lib.checks.engine.inputs import numbers
from course_lib.checks.engine.line_limit import bounded
from course_lib.checks.exercises.subwords.marks import NO_MARK
from course_lib.checks.exercises.subwords.texts import MARK, pairs

CALLS, REPEATED_CALLS = 1000, 40
MARGIN = 0.075  # nearly five standard errors of a share of so many calls
Chances = dict[str, float]  # by segmentation, written with spaces between the pieces


def sample(
    part: str,
    description: str,
    word: str,
    merges: list[str],
    dropout: float,
    chances: Chances,
    **mistakes: list[Chances],
) -> Case:
    arguments = {"word": word, "merges": pairs(*merges), "dropout": dropout}
    return Case(part, description, arguments, context={"chances": chances, **mistakes})


def cases(generator: Generator) -> list[Case]:
    p = numbers(generator, 1, 30, 40)[0] / 100
    return [*one_place(0.0), *one_place(p), *one_place(1.0), *several(p), *repeated(p)]


def one_place(p: float) -> list[Case]:
    words: list[tuple[str, str, str, str, dict[str, list[Chances]]]] = [
        ("ab", "a b", "▁ ab", "▁ a b", {}),
        ("cd", "▁ c", "▁c d", "▁ c d", {"mark_skipped": [{"▁ c d": 1}]}),
    ]
    return [
        sample(
            "one",
            "one possible merge",
            word,
            [merge],
            p,
            {whole: 1 - p, apart: p},
            inverted=[{whole: p, apart: 1 - p}],
            ignored=[{whole: 1}],
            never=[{apart: 1}],
            two_draws=[{whole: x, apart: 1 - x} for x in ((1 - p) ** 2, 1 - p * p)],
            **mistakes,
        )
        for word, merge, whole, apart, mistakes in words
    ]


def several(p: float) -> list[Case]:
    q = 1 - p
    both, first, second, neither = "▁ ab cd", "▁ ab c d", "▁ a b cd", "▁ a b c d"
    return [
        sample(
            "several",
            "a merge that builds on another",
            "ab",
            ["a b", "▁ ab"],
            p,
            {"▁ab": q * q, "▁ ab": q * p, "▁ a b": p},
            whole_word=[{"▁ab": q, "▁ a b": p}],
            one_round=[{"▁ ab": q, "▁ a b": p}],
        ),
        sample(
            "several",
            "two merges that want the same letter",
            "abc",
            ["b c", "a b"],
            p,
            {"▁ a bc": q, "▁ ab c": p * q, "▁ a b c": p * p},
            whole_word=[{"▁ a bc": q, "▁ a b c": p}],
            best_only=[{"▁ a bc": q, "▁ a b c": p}],
            wrong_survivor=[{"▁ ab c": q, "▁ a bc": p * q, "▁ a b c": p * p}],
        ),
        sample(
            "several",
            "two merges in different parts of the word",
            "abcd",
            ["a b", "c d"],
            p,
            {both: (1 - p * p) * q, first: q * p, second: p * q * p, neither: p * p},
            whole_word=[{both: q, neither: p}],
            one_round=[{first: q, second: p * q, neither: p * p}],
            best_only=[{both: q * q, first: q * p, neither: p}],
            one_chance=[{both: q * q, first: q * p, second: p * q, neither: p * p}],
            wrong_survivor=[
                {both: (1 - p * p) * q, second: q * p, first: p * q * p, neither: p * p}
            ],
        ),
        sample(
            "several",
            "a merge whose pieces may never be made",
            "abc",
            ["a b", "b c", "ab c"],
            p,
            {"▁ abc": q * q, "▁ ab c": q * p, "▁ a bc": p * q, "▁ a b c": p * p},
            whole_word=[{"▁ abc": q, "▁ a b c": p}],
            one_round=[{"▁ ab c": q, "▁ a bc": p * q, "▁ a b c": p * p}],
            best_only=[{"▁ abc": q * q, "▁ ab c": q * p, "▁ a b c": p}],
            wrong_survivor=[
                {"▁ a bc": q, "▁ abc": p * q * q, "▁ ab c": p * q * p, "▁ a b c": p * p}
            ],
            joined=[
                {"▁ abc": (1 + p) * q * q, "▁ ab c": q * p, "▁ a bc": p * q * p, "▁ a b c": p * p}
            ],
        ),
        sample(
            "several",
            "no dropout, and three merges in a row",
            "abcd",
            ["b c", "a b", "bc d", "a bcd"],
            0.0,
            {"▁ abcd": 1},
            one_round=[{"▁ a bc d": 1}],
            wrong_survivor=[{"▁ ab c d": 1}],
        ),
    ]


def repeated(p: float) -> list[Case]:
    q = 1 - p
    both, first, second, neither = "▁ ab ab", "▁ ab a b", "▁ a b ab", "▁ a b a b"
    return [
        sample(
            "repeated",
            "two places that overlap",
            "aaa",
            ["a a"],
            p,
            {"▁ aa a": q, "▁ a aa": p * q, "▁ a a a": p * p},
            shared_draw=[{"▁ aa a": q, "▁ a a a": p}],
            rightmost=[{"▁ a aa": q, "▁ aa a": p * q, "▁ a a a": p * p}],
            every_place=[{"▁ aa a": 1 - p * p, "▁ a a a": p * p}],
        ),
        sample(
            "repeated",
            "a merge with two places",
            "abab",
            ["a b"],
            p,
            {both: (1 - p * p) * q, first: q * p, second: p * q * p, neither: p * p},
            shared_draw=[{both: q, neither: p}, {both: q * q, first: q * p, neither: p}],
            rightmost=[{both: (1 - p * p) * q, second: q * p, first: p * q * p, neither: p * p}],
            every_place=[{both: 1 - p * p, neither: p * p}],
        ),
    ]


def draw(answer: Answer, arguments: Mapping[str, Any], calls: int) -> list[str]:
    rng = random.Random(0)
    return [" ".join(as_data(answer(*arguments.values(), rng), list[str])) for _ in range(calls)]


def draw_a_few(answer: Answer, arguments: Mapping[str, Any]) -> Results:
    return {"drawn": draw(answer, arguments, REPEATED_CALLS)}


def run(answer: Answer, arguments: Mapping[str, Any]) -> Results:
    # Counting lines is slow, so only a few calls are watched for an endless loop.
    first = bounded(draw_a_few)(answer, arguments)["drawn"]
    drawn = draw(answer, arguments, CALLS)
    shares = {cut: count / CALLS for cut, count in Counter(drawn).most_common()}
    return {"shares": shares, "repeatable": drawn[:REPEATED_CALLS] == first}


def agree(shares: Chances, chances: Chances) -> bool:
    return all(chances.get(cut) for cut in shares) and all(
        abs(shares.get(cut, 0) - chance) <= MARGIN for cut, chance in chances.items()
    )


def misspells(case: Case, results: Results) -> bool:
    return any(cut.replace(" ", "") != MARK + case.arguments["word"] for cut in results["shares"])


def has_the_right_chances(case: Case, results: Results) -> Failure | None:
    shares, chances = results["shares"], case.context["chances"]
    evidence = {
        "expected chances": [(cut.split(" "), round(x, 2)) for cut, x in chances.items() if x],
        f"shares of your {CALLS:,} results": [(cut.split(" "), x) for cut, x in shares.items()],
    }
    if misspells(case, results):
        return Failure("Whatever is dropped, the pieces should spell ▁ and the word.", evidence)
    if not results["repeatable"]:
        return Failure("The same seed gave different pieces. Draw only from `rng`.")
    if not agree(shares, chances):
        return Failure("Your segmentations do not come up as often as they should.", evidence)
    return None


def gives(mistake: str) -> Sign:
    def sign(case: Case, results: Results) -> bool:
        tables = case.context.get(mistake, []) if results["repeatable"] else []
        return any(agree(results["shares"], chances) for chances in tables)

    return sign


def has_no_mark(case: Case, results: Results) -> bool:
    return all(cut.replace(" ", "") == case.arguments["word"] for cut in results["shares"])


def makes_unknown_pieces(case: Case, results: Results) -> bool:
    known = set(map("".join, case.arguments["merges"]))
    return any(len(x) > 1 and x not in known for cut in results["shares"] for x in cut.split())


MISTAKES = [
    Mistake("no-mark", NO_MARK, "subwords-bpe", sign=has_no_mark),
    Mistake(
        "pieces-lost-or-repeated",
        "Your pieces lose or repeat some of the word. A join takes out exactly two neighbours, and "
        "puts one piece in their place.",
        "subwords-bpe",
        sign=misspells,
    ),
    Mistake(
        "draws-from-elsewhere",
        "Your random numbers do not all come from `rng`. The functions of the `random` module, and "
        "PyTorch's, have generators of their own, so the caller's seed no longer fixes the result.",
        "subwords-breaking",
        sign=lambda case, results: not results["repeatable"],
    ),
    Mistake(
        "dropout-ignored",
        "The merge is always made, whatever `dropout` is. A round in which every place is dropped "
        "has to end the cutting.",
        "subwords-breaking",
        sign=gives("ignored"),
    ),
    Mistake(
        "first-pair-missed",
        "You never merge ▁ with the letter after it. The mark is a piece like any other, and the "
        "first pair starts at index 0.",
        "subwords-bpe",
        sign=gives("mark_skipped"),
    ),
    Mistake(
        "never-merges",
        "The word's one merge is never made, even with no dropout. Check that you look at the last "
        "pair, that you keep the joined pieces, and that your test can be true: a list never "
        "equals a tuple, and the first merge's number, 0, counts as false.",
        "subwords-bpe",
        sign=gives("never"),
    ),
    Mistake(
        "two-draws",
        "A place is put to the draw twice where it should be once, so it survives too seldom or "
        "too often. Each round has one draw for each place, and a round with no survivor is the "
        "last.",
        "subwords-breaking",
        sign=gives("two_draws"),
    ),
    Mistake(
        "kept-with-dropout",
        "You keep a place with probability `dropout`. That is the probability of dropping it.",
        "subwords-breaking",
        sign=gives("inverted"),
    ),
    Mistake(
        "one-draw-for-the-word",
        "The word is either cut as usual or left in characters. The model needs to meet the "
        "segmentations in between, so each place needs a draw of its own.",
        "subwords-breaking",
        sign=gives("whole_word"),
    ),
    Mistake(
        "one-round",
        "You stop after one merge. The rounds go on until one of them has no place left.",
        "subwords-breaking",
        sign=gives("one_round"),
    ),
    Mistake(
        "only-the-best-place",
        "When the best place is dropped, you stop. The best of those that survive should be "
        "merged instead, which is how a word comes to be cut into different pieces.",
        "subwords-breaking",
        sign=gives("best_only"),
    ),
    Mistake(
        "dropped-for-good",
        "A place that is dropped once never gets another chance, as if you replayed the merges "
        "and skipped some. That is a different convention: here every round draws afresh.",
        "subwords-breaking",
        sign=gives("one_chance"),
    ),
    Mistake(
        "wrong-survivor",
        "You merge the wrong one of the places that survive. The merge that was learned earliest "
        "wins, wherever it is in the word.",
        "subwords-bpe",
        sign=gives("wrong_survivor"),
    ),
    Mistake(
        "joined-before-comparing",
        "You join any two pieces that spell the same as a merge. A merge names its two pieces, "
        "and applies only where both have been made.",
        "subwords-bpe",
        sign=gives("joined"),
    ),
    Mistake(
        "one-draw-for-each-pair",
        "The places of one pair are kept or dropped together. Each needs a draw of its own.",
        "subwords-breaking",
        sign=gives("shared_draw"),
    ),
    Mistake(
        "rightmost-place",
        "When the same pair survives in two places, you merge the right-hand one. With no dropout "
        "that would cut a run such as `a a a` differently from ordinary encoding.",
        "subwords-bpe",
        sign=gives("rightmost"),
    ),
    Mistake(
        "merged-at-every-place",
        "When one place of a pair survives, you merge the pair everywhere, even where it was "
        "dropped. A round joins two pieces at one place.",
        "subwords-breaking",
        sign=gives("every_place"),
    ),
    Mistake(
        "joined-at-another-place",
        "You join two pieces that are no merge, so the place where you join is not the place that "
        "you chose. Keep a place's index in the word apart from its merge's number, and from the "
        "loop's last index.",
        "subwords-bpe",
        sign=makes_unknown_pieces,
    ),
    Mistake(
        "no-place-left",
        "You choose among the places even when none is left. That is the moment at which the word "
        "is finished, and it can come before the draws or after them.",
        "subwords-breaking",
        error=r"ValueError: (min|max)\(\) .* empty",
    ),
    Mistake(
        "not-a-merge",
        "You look up the number of a pair that is not in `merges`. Most pairs are not, and they "
        "are no places at all.",
        "subwords-bpe",
        error=r"KeyError: \('|ValueError: .* not in list",
    ),
    Mistake(
        "past-the-end",
        "You index a list beyond its end. The last piece starts no pair, the word gets shorter "
        "with each join, and a round may have no place left.",
        "subwords-bpe",
        error="IndexError: list index",
    ),
]

EXERCISE = Exercise(
    name="encode_with_dropout",
    parts={
        "one": Part("one possible merge", 1),
        "several": Part("several merges", 2),
        "repeated": Part("a pair in two places", 2),
    },
    cases=cases,
    run=run,
    properties=[has_the_right_chances],
    mistakes=MISTAKES,
)
