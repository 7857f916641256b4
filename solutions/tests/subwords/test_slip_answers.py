"""Right answers, and copies of them with one slip each."""

import math
from itertools import pairwise

import pytest
import torch

from course_lib.checks.exercises.subwords.texts import MARK
from course_lib.checks.testing import Samples

samples = Samples()


@samples.add("encode_with_dropout", "passed")
def plain_encode_with_dropout(word, merges, dropout, rng):
    rank = {p: i for i, p in enumerate(merges)}
    pieces = [MARK, *word]
    while True:
        places = [(rank[p], i) for i, p in enumerate(pairwise(pieces)) if p in rank]
        places = [x for x in places if rng.random() >= dropout]
        if not places:
            return pieces
        _, i = min(places)
        pieces[i : i + 2] = [pieces[i] + pieces[i + 1]]


samples.add_slips(
    plain_encode_with_dropout,
    ("never-merges", "p in rank", "rank.get(p)"),
    ("pieces-lost-or-repeated", "i + 2] =", "i + 1] ="),
    ("no-place-left", "not places", "len(pieces) == 1"),
    ("two-draws", "places:", "places or rng.random() < dropout:"),
    ("not-a-merge", " if p in rank", ""),
)


@samples.add("encode_with_dropout", "passed")
def other_encode_with_dropout(word, merges, dropout, rng):
    pieces = [MARK, *word]
    while True:
        best = None
        for i in range(len(pieces) - 1):
            pair = (pieces[i], pieces[i + 1])
            if pair in merges and rng.random() >= dropout:
                r = merges.index(pair)
                if best is None or r < best[0]:
                    best = (r, i)
        if best is None:
            break
        i = best[1]
        pieces = [*pieces[:i], pieces[i] + pieces[i + 1], *pieces[i + 2 :]]
    return pieces


samples.add_slips(
    other_encode_with_dropout,
    ("joined-at-another-place", "best[1]", "best[0]"),
)


@samples.add("pack_sentences", "passed")
def plain_pack_sentences(sentences, width, end_id, pad_id):
    rows, poss = [], []
    for s in sorted(sentences, key=len, reverse=True):
        item = [*s, end_id]
        for row, pos in zip(rows, poss, strict=False):  # noqa: B007 (used after the loop)
            if len(row) + len(item) <= width:
                break
        else:
            row, pos = [], []
            rows.append(row)
            poss.append(pos)
        pos += range(len(item))
        row += item
    tokens = torch.tensor([r + [pad_id] * (width - len(r)) for r in rows])
    positions = torch.tensor([p + [0] * (width - len(p)) for p in poss])
    return tokens, positions


samples.add_slips(
    plain_pack_sentences,
    ("end-token-not-numbered", "len(item))", "len(s))"),
    ("results-swapped", "tokens, positions", "positions, tokens"),
    (
        "rows-too-narrow",
        "width - len(r)) for r in rows])\n    positions = torch.tensor([p + [0] * (width",
        "max(map(len, rows)) - len(r)) for r in rows])\n    positions = "
        "torch.tensor([p + [0] * (max(map(len, rows))",
    ),
    (
        "rows-too-wide",
        "- len(r)) for r in rows])\n    positions = torch.tensor([p + [0] * (width",
        "+ 1 - len(r)) for r in rows])\n    positions = torch.tensor([p + [0] * (width + 1",
    ),
)


@samples.add("pack_sentences", "passed")
def other_pack_sentences(sentences, width, end_id, pad_id):
    bins, free = [], []
    for s in sorted(sentences, key=lambda s: -len(s)):
        need = len(s) + 1
        for b in range(len(bins)):
            if free[b] >= need:
                bins[b].append(s)
                free[b] -= need
                break
        else:
            bins.append([s])
            free.append(width - need)
    tokens = torch.full((len(bins), width), pad_id)
    positions = torch.zeros(len(bins), width, dtype=torch.long)
    for r, b in enumerate(bins):
        at = 0
        for s in b:
            n = len(s) + 1
            tokens[r, at : at + n] = torch.tensor([*s, end_id])
            positions[r, at : at + n] = torch.arange(n)
            at += n
    return tokens, positions


samples.add_slips(
    other_pack_sentences,
    ("ids-lost", "at += n", "pass"),
    ("short-sentences-first", "key=lambda s: -len(s)", "reverse=True"),
    (
        "empty-rows",
        "bins), width), pad_id)\n    positions = torch.zeros(len(bins",
        "sentences), width), pad_id)\n    positions = torch.zeros(len(sentences",
    ),
)


@samples.add("likeliest_pieces", "passed")
def plain_likeliest_pieces(text, scores):
    n = len(text)
    best = [-math.inf] * (n + 1)
    best[0] = 0
    back = [None] * (n + 1)
    for j in range(1, n + 1):
        for i in range(j):
            p = text[i:j]
            if p in scores and best[i] + scores[p] > best[j]:
                best[j] = best[i] + scores[p]
                back[j] = i
    if back[n] is None:
        return None
    out = []
    while n > 0:
        out.append(text[back[n] : n])
        n = back[n]
    return out[::-1]


samples.add_slips(
    plain_likeliest_pieces,
    ("nothing-beats-the-start", "-math.inf", "0"),
    ("whole-text-passed-over", "back[n] is None", "not back[n]"),
    ("impossible-text-cut", "return None\n    ", "return []\n    "),
    ("none-used-as-a-value", "back[n] is None", "False"),
)


@samples.add("likeliest_pieces", "passed")
def other_likeliest_pieces(text, scores):
    memo = {}

    def solve(i):
        if i == len(text):
            return 0.0, []
        if i in memo:
            return memo[i]
        best, cut = -math.inf, None
        for j in range(i + 1, len(text) + 1):
            piece = text[i:j]
            if piece not in scores:
                continue
            score, rest = solve(j)
            if rest is not None and score + scores[piece] > best:
                best, cut = score + scores[piece], [piece, *rest]
        memo[i] = best, cut
        return best, cut

    return solve(0)[1]


samples.add_slips(
    other_likeliest_pieces,
    ("stops-at-a-non-piece", "continue", "break"),
    ("score-returned", "solve(0)[1]\n", "solve(0)\n"),
    ("single-characters", "len(text) + 1", "i + 2"),
    ("answers-outlive-the-call", "):\n    memo = {}\n", ", memo={}):"),
    ("not-a-piece", "piece not in scores", "scores[piece] is None"),
)


@pytest.mark.parametrize("sample", samples, ids=str)
def test_verdict(sample):
    sample.assert_verdict()
