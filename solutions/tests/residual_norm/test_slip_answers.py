"""Right answers to the extend exercises, each with the small edits that spoil it."""

import pytest
import torch

from course_lib.checks import check
from course_lib.checks.testing import Samples

samples = Samples()


@samples.add("fold_norm", "passed")
def fold_norm(gain, bias, weight, linear_bias):
    new_weight = weight * gain
    new_bias = weight @ bias + linear_bias
    new_weight = new_weight - new_weight.mean(dim=1, keepdim=True)
    return new_weight, new_bias


samples.add_slips(
    fold_norm,
    ("gain-left-out", "weight * gain", "weight"),
    ("gain-not-multiplied", "weight * gain", "weight / gain"),
    ("weight-transposed", "weight @ bias", "bias @ weight"),
    ("centred-along-the-outputs", "mean(dim=1, keepdim=True)", "mean(dim=0, keepdim=True)"),
    ("wrong-new-bias", "weight @ bias", "weight @ gain"),
    ("weight-changes-shape", "return new_weight,", "return new_weight.sum(1),"),
    ("bias-not-a-vector", "weight @ bias", "weight * bias"),
    ("square-matrix-assumed", "weight @ bias", "weight @ bias + 0 * bias"),
)


@samples.add("merge_shards", "passed")
def merge_shards(counts, means, variances):
    share = counts / counts.sum()
    mean = (share * means).sum(-1)
    within = (share * variances).sum(-1)
    between = (share * (means - mean.unsqueeze(-1)) ** 2).sum(-1)
    return mean, within + between


samples.add_slips(
    merge_shards,
    ("wrong-total", "counts / counts.sum()", "counts"),
    ("counts-ignored-in-variance", "(share * variances).sum(-1)", "variances.mean(-1)"),
    ("spread-within-miscounted", "(share * variances)", "(share * variances ** 2)"),
    ("spread-between-miscounted", "(share * (means -", "(1 * (means -"),
    ("axes-do-not-line-up", "mean.unsqueeze(-1)", "mean"),
    ("summed-over-tokens", ".sum(-1)", ".sum()"),
)


@samples.add("layer_norm_backward", "passed")
def layer_norm_backward(x, gain, bias, eps, grad_output):
    d = x.shape[-1]
    c = x - x.mean(-1, keepdim=True)
    var = x.var(-1, keepdim=True, unbiased=False)
    s = torch.sqrt(var + eps)
    n = c / s
    grad_gain = (grad_output * n).reshape(-1, d).sum(0)
    grad_bias = grad_output.reshape(-1, d).sum(0)
    g = grad_output * gain
    grad_x = (g - g.mean(-1, keepdim=True) - n * (g * n).mean(-1, keepdim=True)) / s
    return grad_x, grad_gain, grad_bias


samples.add_slips(
    layer_norm_backward,
    ("gradients-out-of-order", "grad_x, grad_gain, grad_bias", "grad_x, grad_bias, grad_gain"),
    ("left-flattened", "    return grad_x,", "    return grad_x.reshape(-1, d),"),
    (
        "summed-across-entries",
        "(grad_output * n).reshape(-1, d).sum(0)",
        "(grad_output * n).sum(-1)",
    ),
    ("gradient-negated", "grad_bias = grad_output", "grad_bias = -grad_output"),
    ("matrices-only", ".reshape(-1, d)", ""),
    ("gain-in-its-own-gradient", "(grad_output * n)", "(grad_output * n * gain)"),
    ("gain-in-the-bias-gradient", "grad_output.reshape", "(grad_output * gain).reshape"),
    ("gradient-wrongly-divided", ")) / s", "))"),
    ("mean-route-wrong", "g - g.mean(-1", "g - g.sum(-1"),
    ("divided-by-the-gain", "g = grad_output * gain", "g = grad_output / gain"),
    ("averaged-across-tokens", "g.mean(-1, keepdim=True)", "g.mean(0, keepdim=True)"),
)


@pytest.mark.parametrize("sample", samples, ids=str)
def test_verdict_of_the_public_check(sample):
    result = check(sample.exercise, sample.answer)
    assert (result.mistake if result.status == "failed" else result.status) == sample.verdict
