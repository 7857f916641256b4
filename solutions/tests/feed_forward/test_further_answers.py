"""More answers to the extend exercises of 04-feed-forward, with subtler faults."""

import pytest
import torch
import torch.nn.functional as F

from course_lib.checks.testing import Samples

samples = Samples()


@samples.add("patch_unit", "passed")
def halves_the_angle(target, others, change):
    edge = (F.cosine_similarity(others, target[None]).max().acos() / 2).cos()
    return target / (target @ target), -edge, change / (1 - edge)


@samples.add("curve_weights", "not-finite")
def divides_by_the_bend(xs, ys):
    bends = F.pad(ys.diff() / xs.diff(), (1, 1)).diff()
    return bends.abs()[None], -xs * bends.abs(), (bends / bends.abs())[:, None], ys[:1]


@samples.add("feed_forward_backward", None)
def fires_above_an_epsilon(x, w1, b1, w2, b2, grad):
    h = torch.relu(x @ w1 + b1)
    back = (grad @ w2.T) * (h > 1e-6)
    grad_w1, grad_w2 = (torch.einsum("...i,...j->ij", *pair) for pair in [(x, back), (h, grad)])
    grad_b1, grad_b2 = (torch.einsum("...i->i", each) for each in (back, grad))
    return back @ w1.T, grad_w1, grad_b1, grad_w2, grad_b2


@pytest.mark.parametrize("sample", samples, ids=str)
def test_verdict(sample):
    sample.assert_verdict()
