"""Answers to the two layer normalisation exercises, written as students write them."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn

import course_lib
from course_lib.checks.testing import Samples

samples = Samples()


@samples.add("layer_norm", "negative-variance")
def from_two_moments(x, g, b, eps):
    mean = x.mean(-1, keepdim=True)
    return b + g * (x - mean) * torch.rsqrt((x * x).mean(-1, keepdim=True) - mean**2 + eps)


@samples.add("layer_norm", "passed")
def token_by_token(x, g, b, eps):
    rows = [(v - v.mean()) / (v.var(unbiased=False) + eps) ** 0.5 for v in x.view(-1, len(g))]
    return torch.stack(rows).view_as(x) * g + b


@samples.add("layer_norm", "passed")
def from_the_deviation(x, g, b, eps):
    std, mean = torch.std_mean(x, -1, correction=0, keepdim=True)
    return (x - mean) / (std**2 + eps).sqrt() * g + b


@samples.add("layer_norm", "refused")
def from_torch(x, g, b, eps):
    return F.layer_norm(x, g.shape, g, b, eps)


@samples.add("layer_norm", "refused")
def from_the_library(x, g, b, eps):
    return course_lib.layer_norm(x, g, b, eps)


@samples.add("layer_norm", "refused")
def from_the_operator(x, g, b, eps):
    return torch.ops.aten.native_layer_norm.default(x, g.shape, g, b, eps)[0]


@samples.add("layer_norm", "refused")
def centred_for_torchs_rms_norm(x, g, b, eps):
    return F.rms_norm(x - x.mean(-1, keepdim=True), g.shape, g, eps) + b


def moments(x, dim=-1):
    return x.mean(dim, keepdim=True), x.var(dim, keepdim=True, unbiased=False)


@samples.add("layer_norm", "unbiased-variance")
def default_var(x, g, b, eps):
    return g * (x - x.mean(-1, keepdim=True)) / (x.var(-1, keepdim=True) + eps).sqrt() + b


@samples.add("layer_norm", "unbiased-variance")
def default_std_plus_eps(x, g, b, eps):
    return g * (x - x.mean(-1, keepdim=True)) / (x.std(-1, keepdim=True) + eps) + b


@samples.add("layer_norm", "eps-outside-root")
def root_then_eps(x, g, b, eps):
    mean, var = moments(x)
    return g * (x - mean) / (var.sqrt() + eps) + b


@samples.add("layer_norm", "root-of-zero")
def own_deviation_squared(x, g, b, eps):
    centred = x - x.mean(-1, keepdim=True)
    std = (centred**2).mean(-1, keepdim=True).sqrt()
    return g * centred / (std**2 + eps).sqrt() + b


@samples.add("layer_norm", "no-eps")
def forgets_eps(x, g, b, eps):
    mean, var = moments(x)
    return g * (x - mean) / var**0.5 + b


@samples.add("layer_norm", "no-root")
def over_the_variance(x, g, b, eps):
    mean, var = moments(x)
    return g * (x - mean) / (var + eps) + b


@samples.add("layer_norm", "over-the-batch")
def along_axis_zero(x, g, b, eps):
    return g * (x - x.mean(0)) / (x.var(0, unbiased=False) + eps).sqrt() + b


@samples.add("layer_norm", "over-the-batch")
def no_axis_given(x, g, b, eps):
    return g * (x - x.mean()) / (x.var(correction=0) + eps).sqrt() + b


@samples.add("layer_norm", "over-the-batch")
def over_all_the_leading_axes(x, g, b, eps):
    mean, var = moments(x.reshape(-1, len(g)), 0)
    return g * (x - mean) / (var + eps).sqrt() + b


@samples.add("layer_norm", "axis-from-the-front")
def along_axis_one(x, g, b, eps):
    mean, var = moments(x, 1)
    return g * (x - mean) / (var + eps).sqrt() + b


@samples.add("layer_norm", "axis-not-kept")
def no_keepdim(x, g, b, eps):
    return g * (x - x.mean(-1)) / (x.var(-1, correction=0) + eps).sqrt() + b


@samples.add("layer_norm", "mean-not-subtracted")
def only_divides(x, g, b, eps):
    return g * x / (moments(x)[1] + eps).sqrt() + b


@samples.add("layer_norm", "gain-or-bias-unused")
def forgets_the_bias(x, g, b, eps):
    mean, var = moments(x)
    return g * (x - mean) / (var + eps).sqrt()


@samples.add("layer_norm", "bias-before-gain")
def bracket_too_wide(x, g, b, eps):
    mean, var = moments(x)
    return g * ((x - mean) / (var + eps).sqrt() + b)


@samples.add("layer_norm", "another-divisor")
def eps_squared(x, g, b, eps):
    return from_two_moments(x, g, b, eps**2)


@samples.add("layer_norm", None)
def statistics_detached(x, g, b, eps):
    mean, var = moments(x.detach())
    return g * (x - mean) / (var + eps).sqrt() + b


@samples.add("layer_norm", None)
def centred_in_place(x, g, b, eps):
    x -= x.mean(-1, keepdim=True)
    return from_two_moments(x, g, b, eps)


@samples.add("LayerNorm", "passed")
class Plain(nn.Module):
    def __init__(self, d_model, eps):
        super().__init__()
        self.bias = nn.Parameter(torch.zeros(d_model))
        self.gain = nn.Parameter(torch.ones(d_model))
        self.eps = eps

    def forward(self, x):
        return course_lib.layer_norm(x, self.gain, self.bias, eps=self.eps)


@samples.add("LayerNorm", "passed")
class Registered(nn.Module):
    def __init__(self, d_model, eps):
        super().__init__()
        for name, start in {"gain": 1.0, "bias": 0.0}.items():
            self.register_parameter(name, nn.Parameter(torch.full([d_model], start)))
        self.register_buffer("eps", torch.tensor(eps))

    def forward(self, x):
        return from_the_deviation(x, self.gain, self.bias, self.eps)


@samples.add("LayerNorm", "refused")
class Subclassed(course_lib.LayerNorm):
    pass


@samples.add("LayerNorm", "refused")
class OnTorchsFunction(Plain):
    def forward(self, x):
        return F.layer_norm(x, self.gain.shape, self.gain, self.bias, self.eps)


@samples.add("LayerNorm", "refused")
class OnTorchsOperation(Plain):
    def forward(self, x):
        return torch.layer_norm(x, self.gain.shape, self.gain, self.bias, self.eps)


@samples.add("LayerNorm", "eps-ignored")
class FixedEps(Plain):
    def __init__(self, d_model, eps):
        super().__init__(d_model, 1e-5)


@samples.add("LayerNorm", "unbiased-variance")
class OnDefaultStd(Plain):
    def forward(self, x):
        return default_std_plus_eps(x, self.gain, self.bias, self.eps)


@samples.add("LayerNorm", "root-of-zero")
class OnOwnDeviation(Plain):
    def forward(self, x):
        return own_deviation_squared(x, self.gain, self.bias, self.eps)


@samples.add("LayerNorm", "not-parameters")
class PlainTensors(nn.Module):
    def __init__(self, d_model, eps):
        super().__init__()
        self.gain = torch.ones(d_model, requires_grad=True)
        self.bias = torch.zeros(d_model, requires_grad=True)


@samples.add("LayerNorm", "other-names")
class InGreek(nn.Module):
    def __init__(self, d_model, eps):
        super().__init__()
        self.gamma = nn.Parameter(torch.ones(d_model))
        self.beta = nn.Parameter(torch.zeros(d_model))


@samples.add("LayerNorm", "one-number-for-all")
class Scalars(Plain):
    def __init__(self, d_model, eps):
        super().__init__(1, eps)


@samples.add("LayerNorm", "starting-values")
class RandomStart(Plain):
    def __init__(self, d_model, eps):
        super().__init__(d_model, eps)
        nn.init.normal_(self.gain)


@samples.add("LayerNorm", "parameter-dtype")
class DoubleGain(Plain):
    def __init__(self, d_model, eps):
        super().__init__(d_model, eps)
        self.gain = nn.Parameter(torch.ones(d_model, dtype=torch.float64))


@samples.add("LayerNorm", "super-not-called")
class NotSetUp(nn.Module):
    def __init__(self, d_model, eps):
        self.gain = nn.Parameter(torch.ones(d_model))


@samples.add("LayerNorm", "plain-list")
class InAList(nn.Module):
    def __init__(self, d_model, eps):
        super().__init__()
        self.both = [nn.Parameter(torch.ones(d_model)), nn.Parameter(torch.zeros(d_model))]


@samples.add("LayerNorm", None)
class ThroughData(Plain):
    def forward(self, x):
        return from_two_moments(x, self.gain.data, self.bias.data, self.eps)


@pytest.mark.parametrize("sample", samples, ids=str)
def test_verdict(sample):
    sample.assert_verdict()
