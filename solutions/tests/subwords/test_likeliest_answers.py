"""Answers to the search for the likeliest segmentation, written as students write them."""

import math
from functools import cache
from itertools import product

import pytest

from course_lib.checks import check
from course_lib.checks.testing import Samples

samples = Samples()
NAME = "likeliest_pieces"


@samples.add(NAME, "passed")
def with_back_pointers(text, scores, unreached=-math.inf):
    best, start = [0] + [unreached] * len(text), {}
    for end in range(1, len(text) + 1):
        for i in range(end):
            total = best[i] + scores.get(text[i:end], -math.inf)
            if total > best[end]:
                best[end], start[end] = total, i
    if len(text) not in start:
        return None
    pieces, end = [], len(text)
    while end:
        pieces, end = [text[start[end] : end], *pieces], start[end]
    return pieces


@samples.add(NAME, "passed")
def remembered(text, scores, remember=cache):
    @remember
    def cut(rest):
        ways = [(p, cut(rest[len(p) :])) for p in scores if rest.startswith(p)]
        whole = [[piece, *tail] for piece, tail in ways if tail is not None]
        return max(whole, key=lambda way: sum(map(scores.get, way)), default=None) if rest else []

    return cut(text)


@samples.add(NAME, "pieces-backwards")
def not_turned_round(text, scores):
    pieces = with_back_pointers(text, scores)
    return pieces and pieces[::-1]


@samples.add(NAME, "longest-piece-first")
def longest_match(text, scores, key=len):
    pieces = []
    while text:
        if not (fitting := [piece for piece in scores if text.startswith(piece)]):
            return None
        pieces.append(max(fitting, key=key))
        text = text[len(pieces[-1]) :]
    return pieces


@samples.add(NAME, "best-next-piece")
def best_match(text, scores):
    return longest_match(text, scores, key=scores.get)


@samples.add(NAME, "fewest-pieces")
def every_piece_costs_one(text, scores):
    return with_back_pointers(text, dict.fromkeys(scores, -1))


@samples.add(NAME, "lowest-score")
def scores_as_costs(text, scores):
    return with_back_pointers(text, {piece: -score for piece, score in scores.items()})


@samples.add(NAME, "longest-piece-first")
def longest_from_the_end(text, scores):
    pieces = longest_match(text[::-1], [piece[::-1] for piece in scores])
    return pieces and [piece[::-1] for piece in reversed(pieces)]


@samples.add(NAME, "low-scores-lost")
def minus_a_thousand_for_never(text, scores):
    return with_back_pointers(text, scores, unreached=-1000)


@samples.add(NAME, "long-pieces-missed")
def short_pieces_only(text, scores):
    return with_back_pointers(text, {p: score for p, score in scores.items() if len(p) <= 16})


@pytest.mark.parametrize("sample", samples, ids=str)
def test_verdict(sample):
    sample.assert_verdict()


@pytest.mark.slow
def test_trying_every_cut_is_stopped_and_earns_the_points_for_short_texts():
    result = check(NAME, lambda text, scores: remembered(text, scores, lambda cut: cut))
    assert result.points == 10 and "was stopped" in result.message


@pytest.mark.slow
def test_a_loop_over_every_cut_earns_those_points_too():
    def every_cut(text, scores):
        ways = []
        for marks in product(["", " "], repeat=len(text) - 1):
            pieces = "".join(map(str.__add__, ["", *marks], text)).split()
            ways += [pieces] if set(pieces) <= set(scores) else []
        return max(ways, key=lambda way: sum(map(scores.get, way)), default=None)

    assert check(NAME, every_cut).points == 10
