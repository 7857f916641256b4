"""Right answers to the rebuild exercises, each with the small edits that spoil it."""

import pytest
import torch
from torch import nn

import course_lib
from course_lib.checks import check
from course_lib.checks.testing import Samples

samples = Samples()


@samples.add("layer_norm", "passed")
def layer_norm(x, gain, bias, eps):
    mean = x.mean(-1, keepdim=True)
    var = x.var(-1, keepdim=True, unbiased=False)
    return (x - mean) / torch.sqrt(var + eps) * gain + bias


samples.add_slips(
    layer_norm,
    ("deviation-for-variance", "x.var(", "x.std("),
    (
        "sum-for-mean",
        "x.var(-1, keepdim=True, unbiased=False)",
        "((x - mean) ** 2).sum(-1, keepdim=True)",
    ),
    (
        "distances-not-squared",
        "x.var(-1, keepdim=True, unbiased=False)",
        "(x - mean).abs().mean(-1, keepdim=True)",
    ),
    (
        "variance-from-zero",
        "x.var(-1, keepdim=True, unbiased=False)",
        "(x * x).mean(-1, keepdim=True)",
    ),
    ("multiplied-by-the-spread", "torch.sqrt", "torch.rsqrt"),
    ("gain-and-bias-swapped", "* gain + bias", "* bias + gain"),
    ("brackets", "(x - mean) /", "x - mean /"),
    ("wrong-operator", "* gain", "@ gain"),
    ("not-normalised", "(x - mean) / torch.sqrt(var + eps)", "(x - mean)"),
    ("eps-subtracted", "var + eps", "var - eps"),
    ("another-centre", "x.mean(-1, keepdim=True)", "x.sum(-1, keepdim=True)"),
)


@samples.add("LayerNorm", "passed")
def make_layer_norm(*settings):
    class LayerNorm(nn.Module):
        def __init__(self, d_model, eps=1e-5):
            super().__init__()
            self.gain = nn.Parameter(torch.ones(d_model))
            self.bias = nn.Parameter(torch.zeros(d_model))
            self.eps = eps

        def forward(self, x):
            return course_lib.layer_norm(x, self.gain, self.bias, self.eps)

    return LayerNorm(*settings)


samples.add_slips(
    make_layer_norm,
    ("gain-before-the-norm", "x, self.gain, self.bias,", "x * self.gain, self.gain**0, self.bias,"),
    ("gain-and-bias-twice", "self.eps)", "self.eps) * self.gain + self.bias"),
    ("input-returned", "return course_lib", "return x if not self.training else course_lib"),
)


@samples.add("drop_entries", "passed")
def drop_entries(x, rate, training):
    if not training:
        return x
    keep = torch.rand_like(x) >= rate
    return x * keep / (1 - rate)


samples.add_slips(
    drop_entries,
    ("rate-subtracted", "/ (1 - rate)", "/ 1 - rate"),
    ("entries-removed", "x * keep / (1 - rate)", "x[keep] / (1 - rate)"),
    (
        "hidden-from-autograd",
        "return x * keep / (1 - rate)",
        "y = x.clone(); y.data *= keep / (1 - rate); return y",
    ),
    ("gradient-cut", "        return x\n", "        return x.detach()\n"),
    ("changed-in-place", "return x * keep / (1 - rate)", "x[~keep] = 0; return x / (1 - rate)"),
)


@samples.add("Residual", "passed")
def make_residual(*settings):
    class Residual(nn.Module):
        def __init__(self, d_model, dropout, pre_norm, eps=1e-5):
            super().__init__()
            self.norm = course_lib.LayerNorm(d_model, eps)
            self.dropout = nn.Dropout(dropout)
            self.pre_norm = pre_norm

        def forward(self, x, sublayer):
            if self.pre_norm:
                return x + self.dropout(sublayer(self.norm(x)))
            return self.norm(x + self.dropout(sublayer(x)))

    return Residual(*settings)


samples.add_slips(
    make_residual,
    (
        "norm-on-the-shortcut",
        "self.norm(x + self.dropout(sublayer(x)))",
        "self.norm(x) + self.dropout(sublayer(x))",
    ),
    (
        "input-overwritten",
        "return x + self.dropout(sublayer(self.norm(x)))",
        "return 2 * self.dropout(sublayer(self.norm(x)))",
    ),
    (
        "sublayer-unused",
        "x + self.dropout(sublayer(self.norm(x)))",
        "x + self.dropout(self.norm(x))",
    ),
    (
        "sum-inside-the-sublayer",
        "x + self.dropout(sublayer(self.norm(x)))",
        "self.dropout(sublayer(x + self.norm(x)))",
    ),
    ("not-added", "x + self.dropout", "x * self.dropout"),
    (
        "dropout-in-the-other-mode",
        "nn.Dropout(dropout)",
        "lambda y: nn.functional.dropout(y, dropout, not self.training)",
    ),
    ("sublayer-not-called", "self.dropout(sublayer(x))", "self.dropout(sublayer)"),
    ("norm-arguments-swapped", "LayerNorm(d_model, eps)", "LayerNorm(eps, d_model)"),
    (
        "gradient-partly-cut",
        "nn.Dropout(dropout)",
        "lambda y: nn.functional.dropout(y.data, dropout) if self.training else y",
    ),
)


@pytest.mark.parametrize("sample", samples, ids=str)
def test_verdict_of_the_public_check(sample):
    result = check(sample.exercise, sample.answer)
    assert (result.mistake if result.status == "failed" else result.status) == sample.verdict
