"""Right answers, and copies of them with one slip each."""

import math

import pytest
import torch

from course_lib.checks.exercises.decoding.step import step as beam_step
from course_lib.checks.testing import Samples
from course_lib.decoding import length_penalty

samples = Samples()


@samples.add("greedy_search", "passed")
def plain_greedy_search(next_logits, sentences, start_id, end_id, max_length):
    p = torch.full((sentences, 1), start_id)
    for _ in range(max_length):
        nxt = next_logits(p).argmax(-1)
        p = torch.cat([p, nxt[:, None]], 1)
        if (p == end_id).any(1).all():
            break
    outs = []
    for row in p[:, 1:].tolist():
        outs.append(row[: row.index(end_id)] if end_id in row else row)
    return outs


samples.add_slips(
    plain_greedy_search,
    ("end-token-assumed", " if end_id in row else row", ""),
    ("floats-for-ids", "argmax(-1)", "max(-1)[0]"),
    ("least-likely-token", ".argmax", ".argmin"),
    ("tokens-not-a-column", "[:, None]", ""),
    ("logits-have-two-axes", "p).argmax", "p)[:, -1, :].argmax"),
    ("word-trimmed", ":, 1:].", ":, 2:]."),
    ("one-token-for-the-batch", "(p == end_id).any(1).all()", "nxt == end_id"),
    ("prefixes-not-a-table", "next_logits(p).", "next_logits(p.tolist())."),
)


@samples.add("greedy_search", "passed")
def other_greedy_search(next_logits, sentences, start_id, end_id, max_length):
    prefixes = torch.tensor([[start_id]] * sentences)
    outputs = [[] for _ in range(sentences)]
    done = [False] * sentences
    for _step in range(max_length):
        tokens = torch.argmax(next_logits(prefixes), dim=1)
        for i, t in enumerate(tokens.tolist()):
            if t == end_id:
                done[i] = True
            elif not done[i]:
                outputs[i].append(t)
        if all(done):
            break
        prefixes = torch.cat([prefixes, tokens.unsqueeze(1)], dim=1)
    return outputs


samples.add_slips(
    other_greedy_search,
    ("one-list-for-all", " for _ in range(sentences)]", "] * sentences"),
    ("one-step-only", "all(done)", "done"),
    ("prefix-never-grows", "\n        prefixes = ", "\n        "),
)


@samples.add("length_penalty", "passed")
def plain_length_penalty(length, alpha):
    return ((5 + length) / 6) ** alpha


samples.add_slips(
    plain_length_penalty,
    ("numbers-wrong", "5 + length) / 6", "6 + length) / 5"),
)


@samples.add("beam_step", "passed")
def plain_beam_step(prefixes, scores, logits, width):
    total = scores[:, None] + logits.log_softmax(-1)
    V = logits.shape[1]
    flat = total.flatten()
    k = min(width, int(flat.isfinite().sum()))
    top, idx = flat.topk(k)
    parents, tokens = idx // V, idx % V
    return torch.cat([prefixes[parents], tokens[:, None]], 1), top, parents


samples.add_slips(
    plain_beam_step,
    ("place-misread", "shape[1]", "shape[0]"),
    ("scores-along-the-vocabulary", "scores[:, None]", "scores"),
    ("other-scores-returned", "), top, ", "), scores[parents], "),
    ("width-off-by-one", "(width,", "(width + 1,"),
)


@samples.add("beam_step", "passed")
def other_beam_step(prefixes, scores, logits, width):
    logp = torch.log_softmax(logits, dim=1)
    options = []
    for b in range(len(prefixes)):
        for t in range(logits.size(1)):
            s = scores[b] + logp[b, t]
            if s > -math.inf:
                options.append((s.item(), b, t))
    options.sort(reverse=True)
    options = options[:width]
    new = torch.tensor([[*prefixes[b].tolist(), t] for s, b, t in options])
    return (
        new,
        torch.tensor([s for s, b, t in options], dtype=scores.dtype),
        torch.tensor([b for s, b, t in options]),
    )


samples.add_slips(
    other_beam_step,
    ("token-not-appended", "*prefixes[b].tolist(), t", "t, *prefixes[b].tolist()"),
    ("one-score-for-all", "scores[b]", "scores[0]"),
)


@samples.add("arrange_beams", "passed")
def plain_arrange_beams(memory, cache, parents):
    S, W = parents.shape
    B = cache.shape[0] // S
    rows = (parents + torch.arange(S)[:, None] * B).flatten()
    return memory.repeat_interleave(W, 0), cache[rows]


samples.add_slips(
    plain_arrange_beams,
    ("memory-for-old-beams", "repeat_interleave(W,", "repeat_interleave(B,"),
    ("memory-along-another-axis", "(W, 0),", "(W),"),
    ("first-rows-miscounted", "[:, None]", ""),
    (
        "beams-on-their-own-axis",
        "(parents + torch.arange(S)[:, None] * B).flatten()",
        "parents + torch.arange(S)[:, None] * B",
    ),
    ("memory-by-parent", ".repeat_interleave(W, 0)", "[rows]"),
)


@samples.add("beam_search", "passed")
def plain_beam_search(next_logits, start_id, end_id, max_length, width, alpha):
    p, s = torch.tensor([[start_id]]), torch.zeros(1, dtype=torch.float64)
    best, best_score = None, -math.inf
    for n in range(1, max_length + 1):
        p, s, _ = beam_step(p, s, next_logits(p), width)
        live = []
        for i, row in enumerate(p.tolist()):
            if row[-1] == end_id or n == max_length:
                score = s[i].item() / length_penalty(n, alpha)
                if score > best_score:
                    best_score = score
                    best = row[1:-1] if row[-1] == end_id else row[1:]
            else:
                live.append(i)
        p, s = p[live], s[live]
        if not live or s.max() / length_penalty(max_length, alpha) <= best_score:
            break
    return best, best_score


samples.add_slips(
    plain_beam_search,
    ("best-starts-at-0", "None, -math.inf", "[], 0.0"),
    ("best-starts-at-0", "-math.inf", "0.0"),
    (
        "limit-off-by-one",
        " + 1):\n        p, s, _ = beam_step(p, s, next_logits(p), width)\n      "
        "  live = []\n        for i, row in enumerate(p.tolist()):\n            "
        "if row[-1] == end_id or n == max_length",
        "):\n        p, s, _ = beam_step(p, s, next_logits(p), width)\n        "
        "live = []\n        for i, row in enumerate(p.tolist()):\n            if "
        "row[-1] == end_id or n == max_length - 1",
    ),
    ("limit-off-by-one", "max_length + 1", "max_length"),
    ("first-beam-scores-1", ".zeros(", ".ones("),
    ("results-swapped", " best, best_score\n", " best_score, best\n"),
    ("no-winner", "score > ", "score < "),
    ("never-gives-up", " or s.max() / length_penalty(max_length, alpha) <= best_score", ""),
)


@samples.add("beam_search", "passed")
def other_beam_search(next_logits, start_id, end_id, max_length, width, alpha):
    live, finished = [(0.0, [start_id])], []
    for _step in range(max_length):
        logp = next_logits(torch.tensor([p for _, p in live])).log_softmax(-1)
        cands = []
        for (s, p), row in zip(live, logp.tolist(), strict=False):
            cands += [(s + x, [*p, t]) for t, x in enumerate(row) if x > -math.inf]
        cands = sorted(cands, reverse=True)[:width]
        live = []
        for s, p in cands:
            if p[-1] == end_id:
                finished.append((s / length_penalty(len(p) - 1, alpha), p[1:-1]))
            elif len(p) - 1 == max_length:
                finished.append((s / length_penalty(len(p) - 1, alpha), p[1:]))
            else:
                live.append((s, p))
        if not live:
            break
        if finished and live[0][0] / length_penalty(max_length, alpha) <= max(finished)[0]:
            break
    score, out = max(finished)
    return out, score


samples.add_slips(
    other_beam_search,
    ("no-beam-to-choose", "finished and ", ""),
    ("lengths-mixed", "live = []\n        ", ""),
)


@pytest.mark.parametrize("sample", samples, ids=str)
def test_verdict(sample):
    sample.assert_verdict()
