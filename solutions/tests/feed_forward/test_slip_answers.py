"""Right answers to the extend exercises, each with the small edits that spoil it."""

import pytest
import torch

from course_lib.checks import check
from course_lib.checks.testing import Samples

samples = Samples()


@samples.add("patch_unit", "passed")
def patch_unit(target, others, change):
    column = target
    top = target @ column
    rival = (others @ column).max()
    bias = -(top + rival) / 2
    row = change / (top + bias)
    return column, bias, row


samples.add_slips(
    patch_unit,
    ("threshold-at-the-target", "-(top + rival) / 2", "-top"),
    ("threshold-misplaced", "-(top + rival) / 2", "-top + rival / 2"),
    ("row-wrongly-scaled", "change / (top + bias)", "change / top"),
    ("row-points-elsewhere", "change / (top + bias)", "target / (top + bias)"),
    ("unit-out-of-order", "column, bias, row", "column, row, bias"),
    ("bias-for-each-vector", "top = target @ column", "top = target * column"),
)


@samples.add("curve_weights", "passed")
def curve_weights(xs, ys):
    slopes = (ys[1:] - ys[:-1]) / (xs[1:] - xs[:-1])
    zero = torch.zeros(1, dtype=xs.dtype)
    padded = torch.cat([zero, slopes, zero])
    w2 = (padded[1:] - padded[:-1]).unsqueeze(1)
    w1 = torch.ones(1, len(xs), dtype=xs.dtype)
    b1 = -xs
    b2 = ys[:1]
    return w1, b1, w2, b2


samples.add_slips(
    curve_weights,
    ("upside-down", "(padded[1:] - padded[:-1])", "(padded[:-1] - padded[1:])"),
    (
        "slopes-inverted",
        "(ys[1:] - ys[:-1]) / (xs[1:] - xs[:-1])",
        "(xs[1:] - xs[:-1]) / (ys[1:] - ys[:-1])",
    ),
    ("sign-inside-the-relu", "return w1, b1, w2, b2", "return w2.T, b1, w1.T, b2"),
    ("wrong-slopes", "padded[1:] - padded[:-1]", "padded[1:] + padded[:-1]"),
    ("axes-of-the-weights", ".unsqueeze(1)", ""),
    ("unit-counts-differ", "[zero, slopes, zero]", "[zero, slopes]"),
    ("past-the-last-point", "(ys[1:] - ys[:-1])", "(ys[1:] - ys[: len(ys) - 1] + 0 * ys[len(ys)])"),
)


@samples.add("feed_forward_backward", "passed")
def feed_forward_backward(x, w1, b1, w2, b2, grad_output):
    X = x.reshape(-1, x.shape[-1])
    G = grad_output.reshape(-1, x.shape[-1])
    z = X @ w1 + b1
    h = z.relu()
    grad_w2 = h.T @ G
    grad_b2 = G.sum(0)
    grad_h = G @ w2.T
    grad_z = grad_h * (z > 0)
    grad_w1 = X.T @ grad_z
    grad_b1 = grad_z.sum(0)
    grad_x = (grad_z @ w1.T).reshape(x.shape)
    return grad_x, grad_w1, grad_b1, grad_w2, grad_b2


samples.add_slips(
    feed_forward_backward,
    (
        "gradients-out-of-order",
        "grad_w1, grad_b1, grad_w2, grad_b2",
        "grad_w2, grad_b2, grad_w1, grad_b1",
    ),
    ("left-flattened", ".reshape(x.shape)", ""),
    ("summed-across-entries", "G.sum(0)", "G.sum()"),
    ("slope-inverted", "(z > 0)", "(z < 0)"),
    ("first-bias-forgotten", "z = X @ w1 + b1", "z = X @ w1"),
    ("wrong-input-to-second-map", "h.T @ G", "X.T @ G"),
    ("wrong-input-to-first-map", "X.T @ grad_z", "h.T @ grad_z"),
    ("shapes-do-not-fit", "h.T @ G", "h @ G"),
    ("gradient-from-above-dropped", "grad_h * (z > 0)", "(z > 0).to(x.dtype)"),
    ("bias-gradient-wrong", "grad_z.sum(0)", "h.sum(0)"),
    ("matrix-gradient-wrong", "X.T @ grad_z", "X.relu().T @ grad_z"),
)


@pytest.mark.parametrize("sample", samples, ids=str)
def test_verdict_of_the_public_check(sample):
    result = check(sample.exercise, sample.answer)
    assert (result.mistake if result.status == "failed" else result.status) == sample.verdict
