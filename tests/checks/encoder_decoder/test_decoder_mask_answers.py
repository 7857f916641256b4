"""Answers to the exercise on the decoder's mask, written as students write them."""

from functools import partial

import pytest
import torch

from course_lib import causal_mask, padding_mask
from course_lib.checks.testing import Samples

samples = Samples()
answer = partial(samples.add, "decoder_mask")


@answer("passed")
def cut_from_a_square(tokens, pad_id):
    return (tokens != pad_id)[:, None].repeat(1, tokens.shape[1], 1).tril()


@answer("passed")
def from_lists(tokens, pad_id):
    n = range(tokens.size(1))
    rows = tokens.tolist()
    return torch.tensor([[[j <= i and row[j] != pad_id for j in n] for i in n] for row in rows])


@answer("causal-mask-left-out")
def padding_only(tokens, pad_id):
    return padding_mask(tokens, pad_id).expand(-1, tokens.size(1), -1)


@answer("padding-left-out")
def causal_only(tokens, pad_id):
    return causal_mask(tokens.size(1)).repeat(len(tokens), 1, 1)


@answer("joined-with-or")
def added(tokens, pad_id):
    return padding_mask(tokens, pad_id) + causal_mask(tokens.size(1))


@answer("inverted")
def true_means_hidden(tokens, pad_id):
    return (tokens == pad_id)[:, None] | ~causal_mask(tokens.size(1))


@answer("masks-queries")
def last_axis_added(tokens, pad_id):
    return (tokens != pad_id).unsqueeze(-1) & causal_mask(tokens.size(1))


@answer("transposed")
def upper_triangle(tokens, pad_id):
    return padding_only(tokens, pad_id).triu()


@answer("diagonal-blocked")
def strictly_earlier(tokens, pad_id):
    return padding_only(tokens, pad_id).tril(-1)


@answer("pad-id-assumed")
def not_zero(tokens, pad_id):
    return tokens.bool().unsqueeze(1) & causal_mask(tokens.size(1))


@answer("padding-assumed-last")
def by_counting(tokens, pad_id):
    real = torch.arange(tokens.size(1)) < (tokens != pad_id).sum(1)[:, None, None]
    return real & causal_mask(tokens.size(1))


@pytest.mark.parametrize("sample", samples, ids=str)
def test_verdict(sample):
    sample.assert_verdict()
