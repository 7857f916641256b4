"""Answers to the beam search exercise. Most are one student's search with a line rewritten."""

import inspect
import math

import pytest
import torch

import course_lib.decoding
from course_lib.checks.testing import Samples
from course_lib.decoding import length_penalty

samples = Samples()


@samples.add("beam_search", "passed")
def one_beam_at_a_time(f, start, end, limit, width, alpha):
    beams, done = [(0.0, [start])], []
    for step in range(1, limit + 1):
        options = []
        for total, ids in beams:
            row = f(torch.tensor([ids]))[0].log_softmax(0).tolist()
            options += [(total + x, [*ids, t]) for t, x in enumerate(row) if x != -math.inf]
        options.sort(reverse=True)
        beams = []
        for total, ids in options[:width]:
            if ids[-1] == end or step == limit:
                done.append((total / length_penalty(step, alpha), ids))
            else:
                beams.append((total, ids))
        if not beams:
            break
        if done and max(done)[0] >= beams[0][0] / length_penalty(limit, alpha):
            break
    score, ids = max(done)
    return ids[1:-1] if ids[-1] == end else ids[1:], score


@samples.add("beam_search", "passed")
def with_dead_rows(f, start, end, limit, width, alpha):
    x = torch.full((width, 1), start)
    totals = torch.tensor([0.0] + [-math.inf] * (width - 1))
    best = torch.tensor(-math.inf)
    while totals.max() / length_penalty(limit, alpha) > best:
        table = f(x).log_softmax(-1) + totals[:, None]
        totals, index = table.view(-1).topk(width)
        x = torch.column_stack([x[index // table.size(1)], index % table.size(1)])
        over = (x[:, -1] == end) | (x.size(1) > limit)
        score, row = (totals / length_penalty(x.size(1) - 1, alpha)).where(over, -math.inf).max(0)
        if score > best:
            best, output = score, x[row, 1:]
        totals = totals.masked_fill(over, -math.inf)
    return output[output != end].tolist(), best


@samples.add("beam_search", "passed")
def with_its_score_in_a_row_of_one(f, start, end, limit, width, alpha):
    output, score = one_beam_at_a_time(f, start, end, limit, width, alpha)
    return output, torch.tensor([score])


@samples.add("beam_search", "refused")
def from_the_library(f, start, end, limit, width, alpha):
    return course_lib.decoding.beam_search(f, torch.tensor([[start]]), beam=width, alpha=alpha)


def rewritten(verdict, name, *changes, original=one_beam_at_a_time):
    """Add a sample in which each (old, new) piece of the original's source is replaced."""
    source = inspect.getsource(original).partition("\n")[2].replace(original.__name__, name)
    for old, new in changes:
        assert source.count(old) == 1, old
        source = source.replace(old, new)
    namespace = dict(globals())
    exec(source, namespace)
    samples.add("beam_search", verdict)(namespace[name])


STOP = "max(done)[0] >= beams[0][0] / length_penalty(limit, alpha)"
SCORE = "total / length_penalty(step, alpha)"
OUTPUT = "ids[1:-1] if ids[-1] == end else ids[1:]"
ENDED = "ids[-1] == end or step == limit"
NO_STOP = (STOP, "False")

rewritten("beams-start-alike", "copies", ("[(0.0, [start])]", "[(0.0, [start])] * width"))
rewritten("beams-start-alike", "zeros", ("[-math.inf] *", "[0.0] *"), original=with_dead_rows)
rewritten("raw-logits-summed", "no_softmax", (".log_softmax(0)", ""))
rewritten("worst-beam-returned", "first_in_order", ("= max(done)", "= sorted(done)[0]"))
rewritten("special-tokens-kept", "whole_prefix", (OUTPUT, "ids"))
rewritten("special-tokens-kept", "with_the_end", (OUTPUT, "ids[1:]"))
rewritten("finished-beams-grow", "ends_unseen", (ENDED, "step == limit"))
rewritten(
    "finished-beams-grow",
    "cut_afterwards",
    (ENDED, "step == limit"),
    (OUTPUT, "ids[1 : ids.index(end)] if end in ids else ids[1:]"),
)
rewritten("finished-beams-grow", "no_else", ("else:", "if step < limit:"))
rewritten("stops-at-first-end", "any_end", (STOP, "True"))
rewritten("stops-when-top-beam-ends", "top_ends", (STOP, "options[0][1][-1] == end"))
rewritten(
    "earlier-ends-forgotten",
    "returns_the_top_beam",
    (
        "beams = []",
        "beams, (total, ids) = [], options[0]\n        if ids[-1] == end:\n"
        f"            return ids[1:-1], {SCORE}",
    ),
)
rewritten("stops-at-width-ends", "enough_ends", (STOP, "len(done) >= width"))
rewritten("gives-up-too-soon", "this_step", ("penalty(limit,", "penalty(step,"))
rewritten("gives-up-too-soon", "bare_total", (" / length_penalty(limit, alpha)", ""))
rewritten("never-gives-up", "to_the_limit", NO_STOP)
rewritten("beam-narrows", "fewer_places", ("[:width]", "[: width - len(done)]"), NO_STOP)
rewritten(
    "beam-refilled",
    "until_full",
    ("options[:width]:", "options:\n            if len(beams) == width:\n                break"),
)
rewritten("no-limit", "until_an_end", ("limit + 1", "10**6"), (ENDED, "ids[-1] == end"))
rewritten("length-miscounted", "words_only", ("(step,", "(step - (ids[-1] == end),"), NO_STOP)
rewritten("last-token-dropped", "always_slices", (OUTPUT, "ids[1:-1]"))
rewritten("limit-off-by-one", "one_more", ("limit + 1", "limit + 2"), ("== limit", "> limit"))
rewritten(
    "cut-off-beams-ignored",
    "ended_first",
    ("= max(done)", "= max([d for d in done if d[1][-1] == end] or done)"),
)
rewritten("cut-off-beams-ignored", "ends_only", (ENDED, "ids[-1] == end"), NO_STOP)
rewritten("no-penalty", "plain_total", (SCORE, "total"))
rewritten("multiplied-by-penalty", "times", (SCORE, SCORE.replace("/", "*")))
rewritten("length-miscounted", "whole_length", ("penalty(step,", "penalty(len(ids),"))
for name, length in {"last_step": "step", "at_the_limit": "limit"}.items():
    at_the_end = (", score\n", f", score / length_penalty({length}, alpha)\n")
    rewritten("penalty-from-global-step", name, (SCORE, "total"), at_the_end)
rewritten("not-a-log-probability", "as_a_probability", (", score\n", ", math.exp(score)\n"))
rewritten("width-not-kept", "one_beam_too_many", ("[:width]", "[: width + 1]"))
rewritten(None, "per_token", (SCORE, "total / step**alpha"))
rewritten("gives-up-too-soon", "hopes_in_the_worst_beam", ("beams[0][0]", "beams[-1][0]"))


@pytest.mark.parametrize("sample", samples, ids=str)
def test_verdict(sample):
    sample.assert_verdict()
