"""More answers to the extend exercises, most of them written without sight of the checks."""

import heapq
import math
import operator
from itertools import pairwise

import pytest
import torch

from course_lib.checks import check
from course_lib.checks.testing import Samples

samples = Samples()


@samples.add("encode_with_dropout", "joined-before-comparing")
def the_chapters_cut_with_draws(word, merges, dropout, rng):
    rank, pieces = {a + b: n for n, (a, b) in enumerate(merges)}, ["▁", *word]
    while True:
        places = [(rank[a + b], i) for i, (a, b) in enumerate(pairwise(pieces)) if a + b in rank]
        if not (left := [place for place in places if rng.random() >= dropout]):
            return pieces
        _, i = min(left)
        pieces[i : i + 2] = [pieces[i] + pieces[i + 1]]


@samples.add("pack_sentences", "ragged-rows")
def no_room_for_the_end_token(sentences, width, end_id, pad_id):
    rows = [[]]
    for sentence in sentences:
        if len(rows[-1]) + len(sentence) > width:
            rows.append([])
        rows[-1] += [*sentence, end_id]
    tokens = torch.tensor([row + [pad_id] * (width - len(row)) for row in rows])
    return tokens, torch.zeros_like(tokens)


@samples.add("likeliest_pieces", "passed")
def as_a_shortest_path(text, scores):
    queue, seen = [(0, 0, [])], set()
    while queue:
        cost, at, pieces = heapq.heappop(queue)
        if at == len(text):
            return pieces
        if at not in seen:
            seen.add(at)
            for piece, score in scores.items():
                if text.startswith(piece, at):
                    heapq.heappush(queue, (cost - score, at + len(piece), [*pieces, piece]))
    return None


def by_table(text, scores, start=0, combine=operator.add, never=-math.inf):
    best = {0: (start, [])}
    for end in range(1, len(text) + 1):
        ways = [
            (combine(total, scores[text[i:end]]), [*pieces, text[i:end]])
            for i, (total, pieces) in best.items()
            if text[i:end] in scores
        ]
        if ways and max(ways)[0] > never:
            best[end] = max(ways)
    return best[len(text)][1] if len(text) in best else None


@samples.add("likeliest_pieces", "zero-passed-over")
def score_as_a_condition(text, scores):
    return by_table(text, {piece: score for piece, score in scores.items() if score})


@samples.add("likeliest_pieces", None)
def scores_multiplied(text, scores):
    return by_table(text, scores, start=1, combine=operator.mul)


@samples.add("likeliest_pieces", None)
def probabilities_that_underflow(text, scores):
    return by_table(text, scores, start=1, combine=lambda total, score: total * math.exp(score))


@samples.add("likeliest_pieces", "low-scores-lost")
def minus_ten_thousand_for_never(text, scores):
    return by_table(text, scores, never=-10_000)


def dead_ends_not_remembered(text, scores):
    known = {"": (0, [])}

    def cut(rest):
        if not known.get(rest):
            tails = [(p, cut(rest[len(p) :])) for p in scores if rest.startswith(p)]
            ways = [(scores[p] + tail[0], [p, *tail[1]]) for p, tail in tails if tail]
            known[rest] = max(ways, default=None)
        return known[rest]

    return (best := cut(text)) and best[1]


@pytest.mark.parametrize("sample", samples, ids=str)
def test_verdict(sample):
    sample.assert_verdict()


def test_solving_dead_ends_over_and_over_is_stopped():
    result = check("likeliest_pieces", dead_ends_not_remembered)
    assert result.points == 10 and "full of dead ends" in result.message
