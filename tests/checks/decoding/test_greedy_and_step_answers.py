"""Answers to the first four exercises, written as students write them."""

import math

import pytest
import torch

import course_lib.decoding
from course_lib.checks.testing import Samples

samples = Samples()


def add(exercise, verdict, name, answer):
    answer.__name__ = name
    samples.add(exercise, verdict)(answer)


@samples.add("greedy_search", "passed")
def with_flags(f, count, start, end, limit):
    outputs, done = [[] for _ in range(count)], [False] * count
    x = torch.full((count, 1), start, dtype=torch.int32)
    while not all(done) and x.size(1) <= limit:
        best = f(x).softmax(-1).max(-1).indices
        for i in range(count):
            done[i] = done[i] or best[i] == end
            if not done[i]:
                outputs[i].append(best[i])
        x = torch.column_stack([x, best.masked_fill(torch.tensor(done), 0)])
    return outputs


def write(f, count, start, limit, stop=lambda x: False):
    x = torch.tensor([[start]] * count)
    for _ in range(limit):
        x = torch.hstack([x, f(x).argmax(1)[:, None]])
        if stop(x):
            break
    return x[:, 1:].tolist()


def cut(rows, end, keep=0):
    return [row[: row.index(end) + keep] if end in row else row for row in rows]


def greedy(verdict, name, answer):
    add("greedy_search", verdict, name, answer)


greedy("passed", "always_to_the_limit", lambda f, n, s, e, m: cut(write(f, n, s, m), e))
greedy("end-token-ignored", "never_cut", lambda f, n, s, e, m: write(f, n, s, m))
greedy("special-tokens-kept", "with_end", lambda f, n, s, e, m: cut(write(f, n, s, m), e, 1))
greedy("last-token-dropped", "start_counts", lambda f, n, s, e, m: cut(write(f, n, s, m - 1), e))
greedy("one-step-too-many", "one_more", lambda f, n, s, e, m: cut(write(f, n, s, m + 1), e))
greedy("end-id-assumed", "end_id_assumed", lambda f, n, s, e, m: cut(write(f, n, s, m), 2))


@samples.add("greedy_search", "last-token-dropped")
def always_slices(f, count, start, end, limit):
    return [row[:-1] for row in cut(write(f, count, start, limit), end, 1)]


@samples.add("greedy_search", "batch-stops-at-first-end")
def any_end(f, count, start, end, limit):
    return cut(write(f, count, start, limit, lambda x: (x[:, -1] == end).any()), end)


@samples.add("greedy_search", "finished-sentences-grow")
def forgets_who_ended(f, count, start, end, limit):
    rows = write(f, count, start, limit, lambda x: (x[:, -1] == end).all())
    return [[token for token in row if token != end] for row in rows]


@samples.add("greedy_search", "outputs-padded")
def through_a_tensor(f, count, start, end, limit):
    rows = [torch.tensor(row) for row in cut(write(f, count, start, limit), end)]
    return torch.nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=end).tolist()


@samples.add("greedy_search", "rows-dropped")
def one_at_a_time(f, count, start, end, limit):
    return [cut(write(f, 1, start, limit), end)[0] for _ in range(count)]


@samples.add("greedy_search", "no-limit")
def until_all_end(f, count, start, end, limit):
    return cut(write(f, count, start, 10**6, lambda x: (x == end).any(1).all()), end)


@samples.add("greedy_search", "prefix-incomplete")
def newest_only(f, count, start, end, limit):
    return cut(write(lambda x: f(x[:, -1:]), count, start, limit), end)


@samples.add("greedy_search", "refused")
def library_greedy(f, count, *rest):
    return course_lib.decoding.greedy_search(f, count)


for verdict, name, answer in [
    ("passed", "by_logs", lambda n, a: math.exp(a * (math.log(n + 5) - math.log(6)))),
    ("passed", "as_a_tensor", lambda n, a: torch.tensor(5.0 + n) ** a / 6**a),
    ("brackets-misplaced", "power_first", lambda n, a: (n + 5) / 6**a),
    ("plain-length", "per_token", lambda n, a: pow(n, a)),
    ("penalty-inverted", "upside_down", lambda n, a: (6 / (5 + n)) ** a),
    ("alpha-not-a-power", "times_alpha", lambda n, a: a * (5 + n) / 6),
    ("caret-for-power", "caret", lambda n, a: ((5 + n) / 6) ^ a),
    ("whole-number-division", "whole_division", lambda n, a: ((5 + n) // 6) ** a),
    ("refused", "library_penalty", lambda n, a: course_lib.decoding.length_penalty(n, a)),
]:
    add("length_penalty", verdict, name, answer)


@samples.add("beam_step", "passed")
def with_lists(prefixes, scores, logits, width):
    options = [
        (float(scores[b]) + math.log(p), b, t)
        for b, row in enumerate(logits.softmax(1).tolist())
        for t, p in enumerate(row)
        if p > 0
    ]
    totals, parents, tokens = zip(*sorted(options, reverse=True)[:width], strict=True)
    rows = [[*prefixes[b].tolist(), t] for b, t in zip(parents, tokens, strict=True)]
    return torch.tensor(rows), torch.tensor(totals, dtype=scores.dtype), torch.tensor(parents)


def select(prefixes, totals, width, descending=True, possible_only=True):
    values, order = totals.view(-1).sort(descending=descending, stable=True)
    if possible_only:
        values, order = values[values > -math.inf], order[values > -math.inf]
    beam, token = torch.unravel_index(order[:width], totals.shape)
    return torch.column_stack([prefixes[beam], token]), values[:width], beam


def totals_of(scores, logits):
    return logits - logits.logsumexp(1, keepdim=True) + scores.unsqueeze(1)


for verdict, name, answer in [
    ("passed", "by_sorting", lambda p, s, x, w: select(p, totals_of(s, x), w)),
    ("raw-logits-summed", "no_softmax", lambda p, s, x, w: select(p, x + s.view(-1, 1), w)),
    ("probabilities-summed", "no_log", lambda p, s, x, w: select(p, x.softmax(1) + s[:, None], w)),
    ("past-forgotten", "no_scores", lambda p, s, x, w: select(p, x.log_softmax(1), w)),
    (
        "normalised-over-beams",
        "axis",
        lambda p, s, x, w: select(p, x.log_softmax(0) + s[:, None], w),
    ),
    ("least-likely-kept", "ascending", lambda p, s, x, w: select(p, totals_of(s, x), w, False)),
    ("impossible-kept", "sliced", lambda p, s, x, w: select(p, totals_of(s, x), w, True, False)),
    ("not-added", "multiplied", lambda p, s, x, w: select(p, x.log_softmax(1) * s[:, None], w)),
]:
    add("beam_step", verdict, name, answer)


@samples.add("beam_step", "one-child-each")
def separate_searches(prefixes, scores, logits, width):
    if len(prefixes) == 1:
        return with_lists(prefixes, scores, logits, width)
    best, tokens = totals_of(scores, logits).max(1)
    return torch.column_stack([prefixes, tokens]), best, torch.arange(len(scores))


@samples.add("beam_step", "prefixes-not-reordered")
def appended_in_place(prefixes, scores, logits, width):
    best, index = totals_of(scores, logits).view(-1).topk(width)
    old = prefixes.repeat(width, 1) if len(prefixes) == 1 else prefixes
    size = logits.shape[1]
    return torch.cat([old, (index % size).unsqueeze(1)], 1), best, index // size


@samples.add("beam_step", "prefixes-not-reordered")
def first_rows_kept(prefixes, scores, logits, width):
    longer, best, parents = with_lists(prefixes, scores, logits, width)
    old = prefixes.expand(len(best), -1) if len(prefixes) == 1 else prefixes[: len(best)]
    return torch.column_stack([old, longer[:, -1]]), best, parents


@samples.add("beam_step", None)
def unlikely_for_impossible(prefixes, scores, logits, width):
    return with_lists(
        prefixes, scores, logits.masked_fill(logits.softmax(1) < 1e-9, -math.inf), width
    )


@samples.add("beam_step", "place-as-token")
def no_remainder(prefixes, scores, logits, width):
    best, index = totals_of(scores, logits).view(-1).topk(width)
    parents = index // logits.shape[1]
    return torch.column_stack([prefixes[parents], index]), best, parents


@samples.add("beam_step", "too-few-extensions")
def plain_topk(prefixes, scores, logits, width):
    best, index = totals_of(scores, logits).view(-1).topk(width)
    parents, tokens = index // logits.shape[1], index % logits.shape[1]
    return torch.column_stack([prefixes[parents], tokens]), best, parents


@samples.add("arrange_beams", "passed")
def in_a_loop(memory, cache, parents):
    own = cache.chunk(len(memory))
    pairs = [(memory[s], own[s][p]) for s in range(len(memory)) for p in parents[s]]
    return [torch.stack(each) for each in zip(*pairs, strict=True)]


@samples.add("arrange_beams", "passed")
def by_indexing(memory, cache, parents):
    sentence = torch.arange(len(memory))[:, None].expand_as(parents)
    by_sentence = cache.unflatten(0, (len(memory), -1))
    return memory[sentence].flatten(0, 1), by_sentence[sentence, parents].flatten(0, 1)


@samples.add("arrange_beams", "rows-from-new-width")
def offset_by_width(memory, cache, parents):
    count, width = parents.shape
    rows = parents + torch.arange(0, count * width, width).unsqueeze(1)
    return memory.repeat_interleave(width, 0), cache[rows.view(-1)]


for verdict, name, answer in [
    ("sources-tiled", "cat", lambda m, c, p: (torch.cat([m] * p.size(1)), in_a_loop(m, c, p)[1])),
    ("sources-tiled", "no_offset_too", lambda m, c, p: (m.repeat(p.size(1), 1, 1), c[p.view(-1)])),
    ("state-not-reordered", "same_cache", lambda m, c, p: (in_a_loop(m, c, p)[0], c)),
    ("parents-as-rows", "no_offset", lambda m, c, p: (in_a_loop(m, c, p)[0], c[p.view(-1)])),
    ("memory-not-repeated", "same_memory", lambda m, c, p: (m, in_a_loop(m, c, p)[1])),
    (None, "inverse_order", lambda m, c, p: in_a_loop(m, c, p.argsort(1))),
]:
    add("arrange_beams", verdict, name, answer)


@pytest.mark.parametrize("sample", samples, ids=str)
def test_verdict(sample):
    sample.assert_verdict()
