"""More wrong answers to the extend exercises, first written without sight of the checks."""

from functools import partial

import pytest
import torch

from course_lib import causal_mask, padding_mask
from course_lib.checks.testing import Samples

samples = Samples()
prefix, reach = partial(samples.add, "prefix_lm_mask"), partial(samples.add, "stack_reach")
leak = samples.add("decoder_leaks", "small-change-missed")


def visible(tokens, sep, triangle=causal_mask):
    in_prefix = (tokens == sep).cumsum(1) == (tokens == sep)
    return in_prefix[:, None] | triangle(tokens.size(1))


@prefix("nothing-allowed")
def true_for_padding(tokens, sep, pad):
    return visible(tokens, sep) & (tokens == pad)[:, None]


@prefix("transposed")
def upper_triangle(tokens, sep, pad):
    return visible(tokens, sep, lambda n: causal_mask(n).T) & padding_mask(tokens, pad)


@prefix("diagonal-blocked")
def strictly_earlier(tokens, sep, pad):
    return visible(tokens, sep, lambda n: causal_mask(n).tril(-1)) & padding_mask(tokens, pad)


@prefix("pad-id-assumed")
def not_zero(tokens, sep, pad):
    return visible(tokens, sep) & (tokens != 0)[:, None]


@prefix(None)
def overwrites_the_padding(tokens, sep, pad):
    tokens[tokens == pad] = -1
    return visible(tokens, sep) & padding_mask(tokens, -1)


@reach("route-count-overflows")
def averages(masks):
    shares = itself = torch.eye(len(masks[0]))
    for mask in masks:
        shares = (mask + itself) / (mask + itself).sum(1, keepdim=True) @ shares
    return shares > 0


@reach("layer-left-out")
def stops_when_nothing_changes(masks):
    known = torch.eye(len(masks[0])).bool()
    for mask in masks:
        before, known = known, known | (mask.float() @ known.float() > 0)
        if known.equal(before):
            break
    return known


@reach(None)
def fills_the_diagonals(masks):
    known = torch.eye(len(masks[0]))
    for mask in masks:
        known = (mask.fill_diagonal_(True).float() @ known).clamp(max=1)
    return known > 0


def differs_when_cut(differ, decode, vocab_size, max_length, pad_id):
    rows = torch.randint(vocab_size, (3, max_length))
    rows[1, 0] = rows[2, -1] = pad_id
    whole = decode(rows)
    return any(differ(decode(rows[:, :n]), whole[:, :n]) for n in range(1, max_length))


@leak
def mean_change(*arguments):
    return differs_when_cut(lambda cut, whole: (cut - whole).abs().mean() > 1e-4, *arguments)


@leak
def signed_change(*arguments):
    return differs_when_cut(lambda cut, whole: (cut - whole).max() > 1e-4, *arguments)


@leak
def relative_change(*arguments):
    return differs_when_cut(lambda a, b: not a.allclose(b, rtol=1e-3, atol=1e-4), *arguments)


@pytest.mark.parametrize("sample", samples, ids=str)
def test_verdict(sample):
    sample.assert_verdict()
