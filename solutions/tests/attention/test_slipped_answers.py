"""Right answers to the extend exercises, and copies of them with one slip each."""

import math

import pytest
import torch

from course_lib.checks.testing import Samples

samples = Samples()


@samples.add("packed_mask", "passed")
def packed_mask(tokens, end_id, pad_id):
    n = tokens.size(1)
    ends = (tokens == end_id).long()
    doc = ends.cumsum(1) - ends
    same = doc[:, :, None] == doc[:, None, :]
    causal = torch.ones(n, n, dtype=torch.bool).tril()
    real = tokens != pad_id
    mask = same & causal & real[:, :, None] & real[:, None, :]
    return mask | torch.eye(n, dtype=torch.bool)


samples.add_slips(
    packed_mask,
    ("itself-alone", "tokens != pad_id", "tokens == pad_id"),
    ("end-token-alone", "cumsum(1) - ends", "cumsum(1) + ends"),
    ("first-token-alone", "doc = ends.cumsum(1) - ends", "doc = ends.cumsum(1).roll(1, 1)"),
    ("documents-end-late", "- ends", "- ends - torch.cat([0 * ends[:, :1], ends[:, :-1]], 1)"),
    (
        "no-batch-axis",
        "return mask | torch.eye(n, dtype=torch.bool)",
        "return mask[0] | torch.eye(n, dtype=torch.bool)",
    ),
)


@samples.add("packed_mask", "passed")
def packed_mask_another_way(tokens, end_id, pad_id):
    batch, n = tokens.shape
    mask = torch.zeros(batch, n, n, dtype=torch.bool)
    for b in range(batch):
        start = 0
        for i in range(n):
            if tokens[b, i] == pad_id:
                mask[b, i, i] = True
                continue
            mask[b, i, start : i + 1] = True
            if tokens[b, i] == end_id:
                start = i + 1
    return mask


samples.add_slips(
    packed_mask_another_way,
    ("end-token-shared", "start = i + 1", "start = i"),
    ("positions-skipped", "range(n)", "range(n - 1)"),
)


@samples.add("lookup_weights", "passed")
def lookup_weights(names, width):
    d = 2 * names + width
    q, k, v = torch.zeros(d, names), torch.zeros(d, names), torch.zeros(d, width)
    q[names + width :] = torch.eye(names) * 20 * math.sqrt(names)
    k[:names] = torch.eye(names)
    v[names : names + width] = torch.eye(width)
    return q, k, v


samples.add_slips(
    lookup_weights,
    ("payload-in-the-scores", "q[names + width :]", "q[names : 2 * names]"),
    ("value-width", "return q, k, v", "return q, k, v @ v.T"),
    ("wanted-avoided", "* 20", "* -20"),
)


@samples.add("lookup_weights", "passed")
def lookup_weights_another_way(names, width):
    eye = torch.eye(names + width + names)
    scale = 15 * names**0.5
    w_query = eye[:, -names:] * scale
    w_key = eye[:, :names]
    w_value = eye[:, names : names + width]
    return w_query, w_key, w_value


samples.add_slips(
    lookup_weights_another_way,
    ("d_model-miscounted", "names + width + names", "names + width"),
)


@samples.add("attend_to_chunk", "passed")
def attend_to_chunk(query, key, value, state):
    s = query @ key.transpose(-2, -1) / math.sqrt(query.size(-1))
    top = s.amax(-1, keepdim=True)
    if state is None:
        state = (torch.full_like(top, -math.inf), 0.0, 0.0)
    old, num, den = state
    new = torch.maximum(old, top)
    f = (old - new).exp()
    e = (s - new).exp()
    num = num * f + e @ value
    den = den * f + e.sum(-1, keepdim=True)
    return num / den, (new, num, den)


samples.add_slips(
    attend_to_chunk,
    ("not-finite-from-the-start", "(old - new)", "(new - old)"),
    ("wrong-total", "return num / den, (new, num, den)", "return num, (new, num, den)"),
    ("pair-swapped", "num / den, (new, num, den)", "(new, num, den), num / den"),
    ("state-required", "if state is None", "if state == ()"),
    ("rescaled-the-wrong-way", "(old - new)", "(new - old).nan_to_num(posinf=0)"),
)


@samples.add("attend_to_chunk", "passed")
def attend_to_chunk_another_way(query, key, value, state):
    scores = query @ key.mT / key.shape[-1] ** 0.5
    m = scores.max(dim=-1, keepdim=True).values
    if state is not None:
        old_m, old_sum, old_acc = state
        m = torch.maximum(m, old_m)
    p = torch.exp(scores - m)
    total = p.sum(dim=-1, keepdim=True)
    acc = p @ value
    if state is not None:
        alpha = torch.exp(old_m - m)
        total = total + alpha * old_sum
        acc = acc + alpha * old_acc
    return acc / total, (m, total, acc)


samples.add_slips(
    attend_to_chunk_another_way,
    ("total-not-carried", "total + alpha * old_sum", "alpha * (total + old_sum)"),
    ("shapes-not-lined-up", "p.sum(dim=-1, keepdim=True)", "p.sum(dim=-1)"),
)


@pytest.mark.parametrize("sample", samples, ids=str)
def test_verdict(sample):
    sample.assert_verdict()
