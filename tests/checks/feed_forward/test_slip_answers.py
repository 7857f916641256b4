"""Right answers to the rebuild exercises, each with the small edits that spoil it."""

import math

import pytest
import torch
from torch import nn

from course_lib.checks import check
from course_lib.checks.testing import Samples

samples = Samples()


@samples.add("hidden_units", "passed")
def hidden_units(x, w1, b1):
    return (x @ w1 + b1).clamp(min=0)


samples.add_slips(
    hidden_units,
    ("wrong-bounds", ".clamp(min=0)", ".clamp(0, 1)"),
    (
        "first-bias-misapplied",
        "(x @ w1 + b1).clamp(min=0)",
        "torch.where(x @ w1 > 0, x @ w1 + b1, 0)",
    ),
    ("entry-by-entry", "x @ w1", "x * w1"),
    ("matrix-on-the-left", "x @ w1", "w1 @ x"),
)


@samples.add("feed_forward", "passed")
def feed_forward(x, w1, b1, w2, b2):
    h = torch.relu(x @ w1 + b1)
    return h @ w2 + b2


samples.add_slips(
    feed_forward,
    ("second-bias-misapplied", "h @ w2 + b2", "h @ w2 + b1"),
    ("second-product", "h @ w2", "h * w2"),
    ("second-map-left-out", "return h @ w2 + b2", "out = h @ w2 + b2; return h"),
)


@samples.add("gelu", "passed")
def gelu(z):
    return z * 0.5 * (1 + torch.erf(z / math.sqrt(2)))


samples.add_slips(
    gelu,
    ("root-rounded", "math.sqrt(2)", "1.41"),
    ("wrong-tail", "1 + torch", "1 - torch"),
    ("sign-dropped", "erf(z /", "erf(z.abs() /"),
    ("root-outside-erf", "torch.erf(z / math.sqrt(2))", "torch.erf(z) / math.sqrt(2)"),
    (
        "not-a-product",
        "z * 0.5 * (1 + torch.erf(z / math.sqrt(2)))",
        "z * 0.5 * 1 + torch.erf(z / math.sqrt(2))",
    ),
)


@samples.add("FeedForward", "passed")
def make_feed_forward(*settings):
    class FeedForward(nn.Module):
        def __init__(self, d_model, d_ff):
            super().__init__()
            self.expand = nn.Linear(d_model, d_ff)
            self.contract = nn.Linear(d_ff, d_model)

        def forward(self, x):
            return self.contract(torch.relu(self.expand(x)))

    return FeedForward(*settings)


samples.add_slips(
    make_feed_forward,
    (
        "no-biases",
        "self.contract(torch.relu(self.expand(x)))",
        "torch.relu(x @ self.expand.weight.T) @ self.contract.weight.T",
    ),
    (
        "hidden-layer-bypassed",
        "return self.contract(torch.relu(self.expand(x)))",
        "h = self.expand(x); h = torch.relu(x); return self.contract(h)",
    ),
    (
        "maps-swapped",
        "self.contract(torch.relu(self.expand(x)))",
        "self.expand(torch.relu(self.contract(x)))",
    ),
)


@pytest.mark.parametrize("sample", samples, ids=str)
def test_verdict_of_the_public_check(sample):
    result = check(sample.exercise, sample.answer)
    assert (result.mistake if result.status == "failed" else result.status) == sample.verdict
