"""Answers to the hidden layer, the equation and the GELU, written as students write them."""

import math

import pytest
import torch
import torch.nn.functional as F

import course_lib
from course_lib.checks.testing import Samples

samples = Samples()


@samples.add("hidden_units", "passed")
def by_assignment(x, w1, b1):
    z = torch.einsum("...i,ij->...j", x, w1) + b1
    z[z < 0] = 0
    return z


@samples.add("hidden_units", "passed")
def unit_by_unit(x, w1, b1):
    z = torch.stack([(x * w1[:, j]).sum(-1) + b1[j] for j in range(len(b1))], dim=-1)
    return torch.max(z, torch.zeros_like(z))


@samples.add("hidden_units", "refused")
def ready_made_relu(x, w1, b1):
    return torch.nn.ReLU()(x @ w1 + b1)


@samples.add("hidden_units", "no-activation")
def clamp_thrown_away(x, w1, b1):
    z = torch.matmul(x, w1) + b1
    z.clamp(min=0)
    return z


@samples.add("hidden_units", "bias-after-activation")
def bracket_too_early(x, w1, b1):
    return torch.clamp(x @ w1, min=0) + b1


@samples.add("hidden_units", "negative-part")
def max_as_in_the_equation(x, w1, b1):
    return torch.clamp(x @ w1 + b1, max=0)


@samples.add("hidden_units", "on-or-off")
def whether_it_fires(x, w1, b1):
    z = x @ w1 + b1
    return torch.where(z > 0, 1, 0).type_as(z)


@samples.add("hidden_units", "max-of-a-tensor")
def pythons_max(x, w1, b1):
    return max(0, x @ w1 + b1)


@samples.add("hidden_units", "max-of-a-tensor")
def zero_first(x, w1, b1):
    return torch.max(0, x @ w1 + b1)


@samples.add("hidden_units", "max-of-a-tensor")
def maximum_with_a_number(x, w1, b1):
    return torch.maximum(x @ w1 + b1, 0)


@samples.add("hidden_units", "max-along-an-axis")
def zero_second(x, w1, b1):
    return torch.max(x @ w1 + b1, 0)


@samples.add("hidden_units", "matrix-transposed")
def as_in_linear(x, w1, b1):
    return F.linear(x, w1, b1).clamp_min(0)


@samples.add("hidden_units", "absolute-value")
def absolute_value(x, w1, b1):
    return (x @ w1 + b1).abs()


@samples.add("hidden_units", None)
def matrices_only(x, w1, b1):
    return torch.addmm(b1, x, w1).clamp(min=0)


@samples.add("feed_forward", "passed")
def with_linear(x, w1, b1, w2, b2):
    return F.linear(F.relu(F.linear(x, w1.T, b1), inplace=True), w2.T, b2)


@samples.add("feed_forward", "passed")
def as_a_sum_of_rules(x, w1, b1, w2, b2):
    rules = zip(w1.T, b1, w2, strict=True)
    return b2 + sum((x @ column + bias).relu()[..., None] * row for column, bias, row in rules)


@samples.add("feed_forward", "refused")
def through_the_library(x, w1, b1, w2, b2):
    return course_lib.FeedForward(*w1.shape)(x)


@samples.add("feed_forward", "activation-first")
def relu_then_both(x, w1, b1, w2, b2):
    return (F.relu(x) @ w1 + b1) @ w2 + b2


@samples.add("feed_forward", "no-first-bias")
def forgets_b1(x, w1, b1, w2, b2):
    return F.relu(x @ w1) @ w2 + b2


@samples.add("feed_forward", "no-second-bias")
def forgets_b2(x, w1, b1, w2, b2):
    return F.relu(x @ w1 + b1) @ w2


@samples.add("feed_forward", "second-activation")
def hidden_layer_twice(x, w1, b1, w2, b2):
    return by_assignment(by_assignment(x, w1, b1), w2, b2)


@samples.add("feed_forward", "matrix-transposed")
def linear_untransposed(x, w1, b1, w2, b2):
    return F.linear(F.relu(F.linear(x, w1, b1)), w2, b2)


@samples.add("feed_forward", None)
def squeezed(x, w1, b1, w2, b2):
    return with_linear(x, w1, b1, w2, b2).squeeze()


@samples.add("feed_forward", None)
def detached(x, w1, b1, w2, b2):
    return F.relu(x @ w1 + b1).detach() @ w2 + b2


@samples.add("gelu", "passed")
def from_the_distribution(z):
    return z * torch.distributions.Normal(0, 1).cdf(z)


@samples.add("gelu", "passed")
def from_the_complement(z):
    return 0.5 * z * torch.erfc(-z * 0.70710678)


@samples.add("gelu", "refused")
def ready_made_gelu(z):
    return torch.nn.GELU()(z)


@samples.add("gelu", "approximate-gelu")
def with_tanh(z):
    return 0.5 * z * (1 + torch.tanh(math.sqrt(2 / math.pi) * (z + 0.044715 * z**3)))


@samples.add("gelu", "probability-alone")
def phi(z):
    return 0.5 + 0.5 * torch.erf(z / 2**0.5)


@samples.add("gelu", "erf-scale")
def no_root_of_two(z):
    return 0.5 * z * (1 + z.erf())


@samples.add("gelu", "not-a-probability")
def erf_for_phi(z):
    return z * torch.erf(z / 2**0.5)


@samples.add("gelu", "density")
def bell_curve(z):
    return z * torch.distributions.Normal(0, 1).log_prob(z).exp()


@samples.add("gelu", "number-or-tensor")
def erf_from_math(z):
    return z * (1 + math.erf(z / math.sqrt(2))) / 2


@samples.add("gelu", "another-function")
def cut_off_below_zero(z):
    return z.relu() * phi(z)


@pytest.mark.parametrize("sample", samples, ids=str)
def test_verdict(sample):
    sample.assert_verdict()
