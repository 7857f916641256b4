"""Answers to the backward pass, written as students write them."""

import pytest
import torch

import course_lib
from course_lib.checks import check
from course_lib.checks.testing import Samples

samples = Samples()


def sample(verdict):
    return samples.add("layer_norm_backward", verdict)


def normalise(x, eps):
    s = torch.sqrt(x.var(-1, keepdim=True, unbiased=False) + eps)
    return (x - x.mean(-1, keepdim=True)) / s, s


def for_the_parameters(n, dy):
    return torch.einsum("...i,...i->i", n, dy), torch.einsum("...i->i", dy)


@sample("passed")
def step_by_step(x, g, b, eps, dy):
    n, s = normalise(x, eps)
    dn, c = dy * g, x - x.mean(-1, keepdim=True)
    dvar = (dn * c).sum(-1, keepdim=True) * -0.5 * s**-3
    dc = dn / s + dvar * 2 * c / len(g)
    return dc - dc.sum(-1, keepdim=True) / len(g), *for_the_parameters(n, dy)


@sample("passed")
def with_the_whole_jacobian(x, g, b, eps, dy):
    n, s = normalise(x, eps)
    jacobian = torch.eye(len(g)) - (1 + n[..., :, None] * n[..., None, :]) / len(g)
    return (jacobian @ (dy * g)[..., None])[..., 0] / s, *for_the_parameters(n, dy)


@sample("refused")
def with_autograd(x, g, b, eps, dy):
    inputs = [each.clone().requires_grad_() for each in (x, g, b)]
    return torch.autograd.grad(course_lib.layer_norm(*inputs, eps), inputs, dy)


@sample("refused")
def with_torchs_kernel(x, g, b, eps, dy):
    _, mean, scale = torch.native_layer_norm(x, g.shape, g, b, eps)
    return torch.ops.aten.native_layer_norm_backward(dy, x, g.shape, mean, scale, g, b, [True] * 3)


@sample("mean-held-fixed")
def direct_route_only(x, g, b, eps, dy):
    n, s = normalise(x, eps)
    return dy * g / s, *for_the_parameters(n, dy)


@sample("variance-held-fixed")
def two_routes(x, g, b, eps, dy):
    dx, dg, db = direct_route_only(x, g, b, eps, dy)
    return dx - dx.mean(-1, keepdim=True), dg, db


@sample("gain-forgotten")
def no_gain(x, g, b, eps, dy):
    return step_by_step(x, torch.ones_like(g), b, eps, dy)


@sample("gain-applied-last")
def gain_outside_the_bracket(x, g, b, eps, dy):
    dx, dg, db = no_gain(x, g, b, eps, dy)
    return g * dx, dg, db


@sample("eps-left-out")
def no_eps(x, g, b, eps, dy):
    return step_by_step(x, g, b, 0, dy)


@sample("gain-times-input")
def as_for_a_linear_layer(x, g, b, eps, dy):
    return step_by_step(x, g, b, eps, dy)[0], (x * dy).sum(0), dy.sum(0)


@sample("not-summed")
def one_for_each_token(x, g, b, eps, dy):
    return step_by_step(x, g, b, eps, dy)[0], normalise(x, eps)[0] * dy, dy


@sample("averaged")
def mean_over_tokens(x, g, b, eps, dy):
    dx, dg, db = one_for_each_token(x, g, b, eps, dy)
    return dx, dg.mean(0), db.mean(0)


@sample("gradient-still-zero")
def parameters_only(x, g, b, eps, dy):
    return torch.zeros_like(x), *for_the_parameters(normalise(x, eps)[0], dy)


@sample("variance-route-wrong")
def third_route_added(x, g, b, eps, dy):
    dx, dg, db = two_routes(x, g, b, eps, dy)
    n, s = normalise(x, eps)
    return dx + n * (n * dy * g).mean(-1, keepdim=True) / s, dg, db


@pytest.mark.parametrize("sample", samples, ids=str)
def test_verdict(sample):
    sample.assert_verdict()


@pytest.mark.parametrize(("answer", "points"), [(parameters_only, 4), (two_routes, 8)])
def test_partial_credit(answer, points):
    assert check("layer_norm_backward", answer).points == points
