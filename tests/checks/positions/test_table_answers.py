"""Answers to the table of sinusoids, written as students write them."""

import math

import numpy as np
import pytest
import torch

import course_lib
from course_lib.checks.testing import Samples

samples = Samples()


def sample(verdict):
    return samples.add("sinusoidal_positions", verdict)


def from_angles(angle, n, d):
    """The usual pair of loops, with angle(position, column) left to the student."""
    wave = [math.sin, math.cos]
    return torch.tensor([[wave[j % 2](angle(p, j)) for j in range(d)] for p in range(n)])


@sample("passed")
def in_loops(n, d):
    return from_angles(lambda p, j: p / 10000 ** ((j - j % 2) / d), n, d)


@sample("passed")
def through_exp_and_log(n, d):
    angles = torch.arange(n).unsqueeze(1) * torch.exp(torch.arange(0, d, 2) * -(math.log(1e4) / d))
    pe = torch.zeros(n, d)
    pe[:, 0::2] = angles.sin()
    pe[:, 1::2] = angles.cos()[:, : d // 2]
    return pe


@sample("passed")
def with_a_quarter_turn(n, d):
    j = torch.arange(d)
    return torch.sin(torch.arange(n)[:, None] * 1e-4 ** (j // 2 * 2 / d) + j % 2 * math.pi / 2)


@sample("double-precision")
def in_numpy(n, d):
    pe = np.arange(n)[:, None] / np.power(10000, 2 * (np.arange(d) // 2) / d)
    pe[:, 0::2], pe[:, 1::2] = np.sin(pe[:, 0::2]), np.cos(pe[:, 1::2])
    return torch.from_numpy(pe)


@sample("exponent-doubled")
def stepping_by_two(n, d):
    pe = torch.zeros(n, d)
    for p in range(min(n, 50)):
        for i in range(0, d, 2):
            pe[p, i] = math.sin(p / 10000 ** (2 * i / d))
            pe[p, i + 1] = math.cos(p / 10000 ** (2 * (i + 1) / d))
    return pe


@sample("exponent-halved")
def without_the_two(n, d):
    return from_angles(lambda p, j: p / 10000 ** (j // 2 / d), n, d)


@sample("cosine-next-index")
def by_the_column(n, d):
    return from_angles(lambda p, j: p / 10000 ** (j / d), n, d)


@sample("integer-division")
def with_two_slashes(n, d):
    return from_angles(lambda p, j: p / 10000 ** (2 * (j // 2) // d), n, d)


@sample("wrong-base")
def a_zero_short(n, d):
    return from_angles(lambda p, j: p / 1000 ** (2 * (j // 2) / d), n, d)


@sample("hands-speed-up")
def times_the_power(n, d):
    return from_angles(lambda p, j: p * 10000 ** (2 * (j // 2) / d), n, d)


@sample("exponent-reaches-one")
def down_to_the_base(n, d):
    speeds = torch.logspace(0, -4, (d + 1) // 2).tolist()
    return from_angles(lambda p, j: p * speeds[j // 2], n, d)


@sample("counted-from-one")
def from_one(n, d):
    return from_angles(lambda p, j: (p + 1) / 10000 ** (2 * (j // 2) / d), n, d)


def angles(n, d):
    return torch.arange(n)[:, None] / 10000 ** (torch.arange(0, d, 2) / d)


@sample("sines-first")
def concatenated(n, d):
    return torch.cat([angles(n, d).sin(), angles(n, d).cos()], 1)


@sample("cosine-first")
def as_on_the_unit_circle(n, d):
    return torch.view_as_real(torch.exp(1j * angles(n, d))).flatten(1)


@sample("one-wave")
def copied_line(n, d):
    return angles(n, d).sin().repeat_interleave(2, dim=1)


@sample("odd-width-crash")
def by_slices(n, d):
    pe = torch.empty(n, d)
    pe[:, ::2], pe[:, 1::2] = angles(n, d).sin(), angles(n, d).cos()
    return pe


@sample("odd-width-crash")
def insisting_on_even(n, d):
    assert d % 2 == 0
    return through_exp_and_log(n, d)


@sample("whole-pairs-only")
def stacked(n, d):
    return torch.stack([angles(n, d).sin(), angles(n, d).cos()], -1).flatten(1)


@sample("odd-width-rounded")
def cut_down(n, d):
    return stacked(n, d + d % 2)[:, :d]


@sample("batch-axis")
def unsqueezed(n, d):
    return through_exp_and_log(n, d).unsqueeze(0)


@sample("wrong-speeds")
def brackets_missing(n, d):
    return from_angles(lambda p, j: p / 10000**2 * (j // 2) / d, n, d)


@sample(None)
def crashes_at_every_width(n, d):
    return (torch.arange(n) * torch.ones(d)).view(n, d)


@sample("refused")
def from_the_module(n, d):
    return course_lib.SinusoidalPositions(d)(torch.zeros(n, d))


@pytest.mark.parametrize("sample", samples, ids=str)
def test_verdict(sample):
    sample.assert_verdict()
