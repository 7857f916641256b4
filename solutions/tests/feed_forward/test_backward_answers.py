"""Answers to the backward pass, written as students write them."""

import pytest
import torch

from course_lib.checks import check
from course_lib.checks.testing import Samples

samples = Samples()


def sample(verdict):
    return samples.add("feed_forward_backward", verdict)


@sample("passed")
def with_einsum(x, w1, b1, w2, b2, g, through_relu=lambda dh, z: torch.where(z > 0, dh, 0)):
    z = x @ w1 + b1
    dz = through_relu(torch.einsum("...k,jk->...j", g, w2), z)
    dw1 = torch.einsum("...i,...j->ij", x, dz)
    dw2 = torch.einsum("...j,...k->jk", z.relu(), g)
    return dz @ w1.T, dw1, torch.einsum("...j->j", dz), dw2, torch.einsum("...k->k", g)


@sample("passed")
def token_by_token(x, w1, b1, w2, b2, g):
    dx, (dw1, db1, dw2, db2) = [], map(torch.zeros_like, (w1, b1, w2, b2))
    for token, dy in zip(x.view(-1, x.size(-1)), g.view(-1, x.size(-1)), strict=True):
        h = (token @ w1 + b1).clamp(min=0)
        dz = (w2 @ dy) * h.sign()
        dw2 += torch.outer(h, dy)
        db2 += dy
        dw1 += torch.outer(token, dz)
        db1 += dz
        dx.append(w1 @ dz)
    return [torch.stack(dx).view_as(x), dw1, db1, dw2, db2]


def forward(x, w1, b1, w2, b2):
    return (x @ w1 + b1).relu() @ w2 + b2


@sample("refused")
def with_backward(*arguments):
    inputs = [each.clone().requires_grad_() for each in arguments[:5]]
    forward(*inputs).backward(arguments[5])
    return [each.grad for each in inputs]


@sample("refused")
def with_grad(*arguments):
    inputs = [each.clone().requires_grad_() for each in arguments[:5]]
    return torch.autograd.grad(forward(*inputs), inputs, arguments[5])


@sample("silent-units-learn")
def relu_skipped(*arguments):
    return with_einsum(*arguments, lambda dh, z: dh)


@sample("silent-units-learn")
def activations_at_least_zero(*arguments):
    return with_einsum(*arguments, lambda dh, z: dh * (z.relu() >= 0))


@sample("slope-at-the-corner")
def zeroes_only_the_negative(*arguments):
    return with_einsum(*arguments, lambda dh, z: dh.masked_fill(z < 0, 0))


@sample("activation-for-slope")
def times_the_relu(*arguments):
    return with_einsum(*arguments, lambda dh, z: dh * z.relu())


@sample("relu-of-gradient")
def relu_on_the_way_back(*arguments):
    return with_einsum(*arguments, lambda dh, z: dh.relu())


@sample("inputs-for-activations")
def before_the_relu(x, w1, b1, w2, b2, g):
    dx, dw1, db1, _, db2 = with_einsum(x, w1, b1, w2, b2, g)
    return dx, dw1, db1, (x @ w1 + b1).T @ g, db2


@sample("transposed-gradient")
def as_linear_stores_them(*arguments):
    dx, dw1, db1, dw2, db2 = with_einsum(*arguments)
    return dx, dw1.T, db1, dw2.T, db2


@sample("averaged")
def mean_for_the_bias(*arguments):
    return *with_einsum(*arguments)[:4], arguments[5].mean(0)


@sample("not-summed")
def bias_gradient_passed_on(*arguments):
    return *with_einsum(*arguments)[:4], arguments[5]


@sample("matrices-only")
def matrices_only(x, w1, b1, w2, b2, g):
    h = (x @ w1 + b1).relu()
    dz = g @ w2.T * (h > 0)
    return dz @ w1.T, x.T @ dz, dz.sum(0), h.T @ g, g.sum(0)


@sample("gradient-still-zero")
def second_map_only(x, w1, b1, w2, b2, g):
    return *map(torch.zeros_like, (x, w1, b1)), (x @ w1 + b1).relu().T @ g, g.sum(0)


@sample("gradient-negated")
def downhill(*arguments):
    return [-each for each in with_einsum(*arguments)]


@sample(None)
def right_but_spoils_its_input(x, *others):
    gradients = with_einsum(x, *others)
    x.zero_()
    return gradients


@pytest.mark.parametrize("sample", samples, ids=str)
def test_verdict(sample):
    sample.assert_verdict()


@pytest.mark.parametrize(
    ("answer", "points"),
    [(second_map_only, 4), (matrices_only, 13), (zeroes_only_the_negative, 15)],
)
def test_partial_credit(answer, points):
    assert check("feed_forward_backward", answer).points == points
