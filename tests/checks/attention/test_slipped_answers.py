"""Right answers to the rebuild exercises, and copies of them with one slip each."""

import math

import pytest
import torch
import torch.nn.functional as F

from course_lib.checks.testing import Samples

samples = Samples()


@samples.add("softmax", "passed")
def softmax(scores, dim=-1):
    e = (scores - scores.amax(dim=dim, keepdim=True)).exp()
    return e / e.sum(dim=dim, keepdim=True)


samples.add_slips(
    softmax,
    ("half-shifted", "e.sum(dim=dim, keepdim=True)", "scores.exp().sum(dim=dim, keepdim=True)"),
    ("divided-by-largest", "scores - scores.amax", "scores / scores.amax"),
    ("epsilon-added", "e.sum(dim=dim, keepdim=True)", "(e.sum(dim=dim, keepdim=True) + 1e-3)"),
    (
        "shifted-too-late",
        "(scores - scores.amax(dim=dim, keepdim=True)).exp()",
        "scores.exp() - scores.amax(dim=dim, keepdim=True)",
    ),
    (
        "logarithms",
        "return e / e.sum(dim=dim, keepdim=True)",
        "return (e / e.sum(dim=dim, keepdim=True)).log()",
    ),
    ("total-misused", "e / e.sum", "e * e.sum"),
)


@samples.add("softmax", "passed")
def softmax_another_way(scores, dim=-1):
    m, _ = torch.max(scores, dim=dim, keepdim=True)
    shifted = scores - m
    exps = torch.exp(shifted)
    total = torch.sum(exps, dim=dim, keepdim=True)
    return exps / total


samples.add_slips(
    softmax_another_way,
    ("total-of-scores", "sum(exps,", "sum(shifted,"),
    ("scores-negated", "scores - m", "m - scores"),
)


@samples.add("attention_scores", "passed")
def attention_scores(query, key):
    return query @ key.transpose(-2, -1) / math.sqrt(query.size(-1))


samples.add_slips(
    attention_scores,
    (
        "root-of-everything",
        "query @ key.transpose(-2, -1) / math.sqrt(query.size(-1))",
        "(query @ key.mT / query.size(-1)).sqrt()",
    ),
    ("entry-by-entry", "query @ key", "query * key"),
    ("rounded-down", "/ math", "// math"),
    ("queries-transposed", "query @ key.transpose(-2, -1)", "query.transpose(-2, -1) @ key"),
    (
        "softmax-included",
        "return query @ key.transpose(-2, -1) / math.sqrt(query.size(-1))",
        "return (query @ key.mT / math.sqrt(query.size(-1))).softmax(-1)",
    ),
)


@samples.add("causal_mask", "passed")
def causal_mask(length):
    return torch.tril(torch.ones(length, length, dtype=torch.bool))


samples.add_slips(
    causal_mask,
    (
        "itself-alone",
        "torch.tril(torch.ones(length, length, dtype=torch.bool))",
        "torch.eye(length).bool()",
    ),
)


@samples.add("causal_mask", "passed")
def causal_mask_another_way(length):
    i = torch.arange(length).unsqueeze(1)
    j = torch.arange(length).unsqueeze(0)
    return j <= i


samples.add_slips(
    causal_mask_another_way,
    ("positions-not-crossed", ".unsqueeze(1)", ""),
)


@samples.add("scaled_dot_product_attention", "passed")
def scaled_dot_product_attention(query, key, value, mask=None):
    scores = query @ key.transpose(-2, -1) / math.sqrt(query.size(-1))
    if mask is not None:
        scores = scores.masked_fill(~mask, -math.inf)
    weights = torch.softmax(scores, dim=-1)
    return weights @ value, weights


samples.add_slips(
    scaled_dot_product_attention,
    ("blends-with-scores", "weights @ value", "scores @ value"),
    ("blend-misarranged", "weights @ value", "value @ weights"),
    ("softmax-twice", "softmax(scores, dim=-1)", "softmax(scores.softmax(-1), dim=-1)"),
    ("log-weights", "torch.softmax", "torch.log_softmax"),
)


@samples.add("scaled_dot_product_attention", "passed")
def scaled_dot_product_attention_another_way(query, key, value, mask=None):
    d_k = query.shape[-1]
    scores = torch.matmul(query, key.transpose(-1, -2)) / math.sqrt(d_k)
    if mask is not None:
        scores = torch.where(mask, scores, float("-inf"))
    weights = F.softmax(scores, dim=-1)
    output = torch.matmul(weights, value)
    return output, weights


samples.add_slips(
    scaled_dot_product_attention_another_way,
    ("blends-queries", "matmul(weights, value)", "matmul(weights, query)"),
)


@pytest.mark.parametrize("sample", samples, ids=str)
def test_verdict(sample):
    sample.assert_verdict()
