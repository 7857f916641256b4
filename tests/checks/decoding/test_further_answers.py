"""Searches in other styles, and slips that are easily taken for one another."""

import heapq
import inspect
import math

import pytest
import torch

from course_lib.checks.testing import Samples
from course_lib.decoding import length_penalty

samples = Samples()


@samples.add("beam_search", "passed")
def by_recursion(f, start, end, limit, width, alpha):
    def search(live, done, n):
        rows = f(torch.tensor([[start, *ids] for _, ids in live])).double().softmax(1).tolist()
        options = [
            (chance * p, (*ids, token))
            for (chance, ids), row in zip(live, rows, strict=True)
            for token, p in enumerate(row)
            if p
        ]
        kept = heapq.nlargest(width, options)
        ended = [(p, ids) for p, ids in kept if ids[-1] == end or n == limit]
        done = done + [(math.log(p) / length_penalty(n, alpha), ids) for p, ids in ended]
        best = max(done)[0] if done else -math.inf
        live = [beam for beam in kept if beam not in ended]
        if any(math.log(p) / length_penalty(limit, alpha) > best for p, _ in live):
            return search(live, done, n + 1)
        return done

    score, ids = max(search([(1.0, ())], [], 1))
    return [token for token in ids if token != end], score


@samples.add("beam_search", "passed")
def in_fixed_slots(f, start, end, limit, width, alpha):
    x, totals = torch.full((width, 1), start), torch.full((width,), -1e9)
    totals[0], best = 0, -1e8
    for n in range(1, limit + 1):
        table = totals[:, None] + f(x).log_softmax(-1)
        totals, index = table.view(-1).topk(width)
        x = torch.column_stack([x[index // table.size(1)], index % table.size(1)])
        over = (x[:, -1] == end) | (n == limit)
        score, row = (totals / length_penalty(n, alpha)).masked_fill(~over, -1e9).max(0)
        if score > best:
            best, output = score, x[row, 1:]
        totals = totals.masked_fill(over, -1e9)
        if totals.max() / length_penalty(limit, alpha) <= best:
            break
    return output[output != end].tolist(), best


@samples.add("beam_search", "beam-narrows")
def padded_for_free(f, start, end, limit, width, alpha):
    x, totals, lengths = torch.tensor([[start]]), torch.zeros(1), torch.zeros(1)
    for _ in range(limit):
        terms, over = f(x).log_softmax(-1), x[:, -1] == end
        terms[over] = -math.inf
        terms[over, end] = 0
        table = totals[:, None] + terms
        totals, index = table.view(-1).topk(min(width, table.isfinite().sum()))
        parents, tokens = torch.unravel_index(index, table.shape)
        x, lengths = torch.column_stack([x[parents], tokens]), (lengths + ~over)[parents]
    score, row = (totals / ((5 + lengths) / 6) ** alpha).max(0)
    return [token for token in x[row, 1:] if token != end], score


def changed(original, verdict, name, old, new):
    """Add a sample in which one piece of the original's source is replaced."""
    source = inspect.getsource(original).partition("\n")[2].replace(original.__name__, name)
    assert source.count(old) == 1, old
    namespace = dict(globals())
    exec(source.replace(old, new), namespace)
    samples.add("beam_search", verdict)(namespace[name])


BEST = "max(done)[0] if"
KEPT = "heapq.nlargest(width, options)"
for change in [
    ("earlier-ends-forgotten", "this_step_only", "done + [", "["),
    ("never-gives-up", "against_the_worst", BEST, "min(done)[0] if"),
    ("never-gives-up", "against_the_latest", BEST, "done[-1][0] if"),
    ("gives-up-too-soon", "one_token_short", "penalty(limit,", "penalty(limit - 1,"),
    ("every-end-kept", "ends_of_all", "in kept if ids", "in options if ids"),
    ("no-penalty", "undivided", "], score", "], score * length_penalty(len(ids), alpha)"),
    (
        "penalty-too-late",
        "likeliest_wins",
        "[], 1))",
        "[], 1), key=lambda d: d[0] * length_penalty(len(d[1]), alpha))",
    ),
    (None, "never_empty", "if p\n", "if p and (ids or token != end)\n"),
    (None, "cut_off_undivided", "(n, alpha)", "(n, alpha * (ids[-1] == end))"),
    (
        None,
        "one_child_each",
        KEPT,
        f"{KEPT} if n == 1 else [max(o for o in options if o[1][:-1] == b) for _, b in live]",
    ),
]:
    changed(by_recursion, *change)

for change in [
    ("prefixes-not-reordered", "rows_stay", "x[index // table.size(1)]", "x"),
    ("finished-beams-grow", "slots_not_freed", "totals.masked_fill(over, -1e9)", "totals"),
    (
        "penalty-compounded",
        "divided_in_place",
        "(totals / length_penalty(n, alpha))",
        "totals.div_(length_penalty(n, alpha))",
    ),
]:
    changed(in_fixed_slots, *change)


def step(prefixes, totals, width):
    best, index = totals.view(-1).topk(min(width, totals.isfinite().sum()))
    parents, tokens = torch.unravel_index(index, totals.shape)
    return torch.column_stack([prefixes[parents], tokens]), best, parents


@samples.add("beam_step", "prefixes-not-reordered")
def rows_in_turn(prefixes, scores, logits, width):
    longer, best, parents = step(prefixes, scores[:, None] + logits.log_softmax(1), width)
    longer[:, :-1] = prefixes[torch.arange(len(longer)) % len(prefixes)]
    return longer, best, parents


@samples.add("beam_step", "best-last")
def ascending(prefixes, scores, logits, width):
    return [x.flip(0) for x in step(prefixes, scores[:, None] + logits.log_softmax(1), width)]


@samples.add("beam_step", None)
def underflows(prefixes, scores, logits, width):
    return step(prefixes, (scores.exp()[:, None] * logits.softmax(1)).log(), width)


@pytest.mark.parametrize("sample", samples, ids=str)
def test_verdict(sample):
    sample.assert_verdict()
