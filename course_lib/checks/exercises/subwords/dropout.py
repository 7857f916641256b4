"""Extend: BPE-dropout (Provilkov, Emelianenko and Voita, 2020).

The answer must not be in the package, so each case lists the chances of its few outcomes, and
the chances that known mistakes give instead.
"""

import random
from collections import Counter
from collections.abc import Mapping
from functools import partial
from typing import Any

from torch import Generator

from course_lib.checks.engine.exercise import Answer, Case, Exercise, Failure, Part, Results
from course_lib.checks.engine.forms import as_data
from course_lib.checks.engine.inputs import numbers
from course_lib.checks.engine.line_limit import bounded
from course_lib.checks.exercises.subwords.dropout_mistakes import (
    MISTAKES,
    Chances,
    agree,
    misspells,
)
from course_lib.checks.exercises.subwords.texts import pairs

CALLS, REPEATED_CALLS = 1000, 40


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
    def case(word: str, merge: str, whole: str, apart: str, **mistakes: list[Chances]) -> Case:
        def merged_in(share: float) -> Chances:
            return {whole: share, apart: 1 - share}

        mistakes |= {"inverted": [merged_in(p)], "ignored": [{whole: 1}], "never": [{apart: 1}]}
        mistakes |= {"two_draws": [merged_in((1 - p) ** 2), merged_in(1 - p * p)]}
        return sample("one", "one possible merge", word, [merge], p, merged_in(1 - p), **mistakes)

    return [
        case("ab", "a b", "▁ ab", "▁ a b"),
        case("cd", "▁ c", "▁c d", "▁ c d", mark_skipped=[{"▁ c d": 1}]),
    ]


def several(p: float) -> list[Case]:
    case, q = partial(sample, "several", dropout=p), 1 - p
    both, first, second, neither = "▁ ab cd", "▁ ab c d", "▁ a b cd", "▁ a b c d"
    return [
        case(
            "a merge that builds on another",
            "ab",
            ["a b", "▁ ab"],
            chances={"▁ab": q * q, "▁ ab": q * p, "▁ a b": p},
            whole_word=[{"▁ab": q, "▁ a b": p}],
            one_round=[{"▁ ab": q, "▁ a b": p}],
        ),
        case(
            "two merges that want the same letter",
            "abc",
            ["b c", "a b"],
            chances={"▁ a bc": q, "▁ ab c": p * q, "▁ a b c": p * p},
            whole_word=[{"▁ a bc": q, "▁ a b c": p}],
            best_only=[{"▁ a bc": q, "▁ a b c": p}],
            wrong_survivor=[{"▁ ab c": q, "▁ a bc": p * q, "▁ a b c": p * p}],
        ),
        case(
            "two merges in different parts of the word",
            "abcd",
            ["a b", "c d"],
            chances={both: (1 - p * p) * q, first: q * p, second: p * q * p, neither: p * p},
            whole_word=[{both: q, neither: p}],
            one_round=[{first: q, second: p * q, neither: p * p}],
            best_only=[{both: q * q, first: q * p, neither: p}],
            one_chance=[{both: q * q, first: q * p, second: p * q, neither: p * p}],
            wrong_survivor=[
                {both: (1 - p * p) * q, second: q * p, first: p * q * p, neither: p * p}
            ],
        ),
        case(
            "a merge whose pieces may never be made",
            "abc",
            ["a b", "b c", "ab c"],
            chances={"▁ abc": q * q, "▁ ab c": q * p, "▁ a bc": p * q, "▁ a b c": p * p},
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
        case(
            "no dropout, and three merges in a row",
            "abcd",
            ["b c", "a b", "bc d", "a bcd"],
            dropout=0.0,
            chances={"▁ abcd": 1},
            one_round=[{"▁ a bc d": 1}],
            wrong_survivor=[{"▁ ab c d": 1}],
        ),
    ]


def repeated(p: float) -> list[Case]:
    case, q = partial(sample, "repeated", dropout=p), 1 - p
    both, first, second, neither = "▁ ab ab", "▁ ab a b", "▁ a b ab", "▁ a b a b"
    return [
        case(
            "two places that overlap",
            "aaa",
            ["a a"],
            chances={"▁ aa a": q, "▁ a aa": p * q, "▁ a a a": p * p},
            shared_draw=[{"▁ aa a": q, "▁ a a a": p}],
            rightmost=[{"▁ a aa": q, "▁ aa a": p * q, "▁ a a a": p * p}],
            every_place=[{"▁ aa a": 1 - p * p, "▁ a a a": p * p}],
        ),
        case(
            "a merge with two places",
            "abab",
            ["a b"],
            chances={both: (1 - p * p) * q, first: q * p, second: p * q * p, neither: p * p},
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
