"""Right answers to the extend exercises, and copies of them with one slip each."""

import math

import pytest
import torch

import course_lib
from course_lib.checks.testing import Samples

samples = Samples()


@samples.add("grid_positions", "passed")
def grid_positions(rows, columns, d_model):
    r = course_lib.sinusoidal_positions(rows, d_model // 2)
    c = course_lib.sinusoidal_positions(columns, d_model // 2)
    return torch.cat([r[:, None].expand(-1, columns, -1), c[None].expand(rows, -1, -1)], dim=-1)


samples.add_slips(
    grid_positions,
    ("width-not-shared", "d_model // 2", "d_model"),
    ("rows-and-columns-swapped", "dim=-1)", "dim=-1).transpose(0, 1)"),
    ("another-norm", "dim=-1)", "dim=-1) / math.sqrt(2)"),
    ("joined-along-another-axis", "dim=-1)", "dim=0)"),
    ("parts-not-stretched", "r[:, None].expand(-1, columns, -1)", "r[:, None]"),
    (
        "hands-broken",
        "torch.cat([r[:, None].expand(-1, columns, -1), c[None].expand(rows, -1, -1)], dim=-1)",
        "(r[:, None] + c[None].flip(-1)).repeat(1, 1, 2)",
    ),
)


@samples.add("grid_positions", "passed")
def grid_positions_another_way(rows, columns, d_model):
    half = d_model // 2
    table = course_lib.sinusoidal_positions(max(rows, columns), half)
    codes = torch.zeros(rows, columns, d_model)
    for a in range(rows):
        for b in range(columns):
            codes[a, b, :half] = table[a]
            codes[a, b, half:] = table[b]
    return codes


samples.add_slips(
    grid_positions_another_way,
    ("cells-skipped", "range(rows)", "range(1, rows)"),
    ("part-too-wide", "columns), half)", "columns), d_model)"),
)


@samples.add("alibi_attention", "passed")
def alibi_attention(query, key, value, slopes, mask=None):
    nq, nk = query.size(-2), key.size(-2)
    s = query @ key.transpose(-2, -1) / math.sqrt(query.size(-1))
    dist = (torch.arange(nk - nq, nk)[:, None] - torch.arange(nk)[None]).abs()
    s = s - slopes[:, None, None] * dist
    if mask is not None:
        s = s.masked_fill(~mask, -math.inf)
    w = s.softmax(-1)
    return w @ value, w


samples.add_slips(
    alibi_attention,
    ("distance-one-out", "arange(nk - nq, nk)", "arange(nk - nq - 1, nk - 1)"),
    ("one-side-only", ".abs()", ".clamp(min=0)"),
    ("slope-misused", "slopes[:, None, None] * dist", "dist"),
    ("scores-returned", "w @ value, w", "w @ value, s"),
    ("output-from-other-weights", "w @ value, w", "s @ value, w"),
    ("distances-square", "arange(nk - nq, nk)", "arange(nk)"),
    ("queries-misplaced", "arange(nk - nq, nk)", "arange(nq).add(nq < nk)"),
)


@samples.add("read_positions", "passed")
def read_positions(codes):
    d = codes.size(1)
    speeds = 10000 ** (-torch.arange(0, d, 2) / d)
    angles = torch.atan2(codes[:, 0::2], codes[:, 1::2])
    p = torch.full((len(codes),), 2500.0)
    for i in reversed(range(d // 2)):
        gap = (angles[:, i] - p * speeds[i] + math.pi) % (2 * math.pi) - math.pi
        p = p + gap / speeds[i]
    return p


samples.add_slips(
    read_positions,
    ("sine-and-cosine-swapped", "codes[:, 0::2], codes[:, 1::2]", "codes[:, 1::2], codes[:, 0::2]"),
    ("slowest-hand-last", "reversed(range(d // 2))", "range(d // 2)"),
    ("turns-miscounted", "gap / speeds[i]", "gap * speeds[i]"),
    ("fastest-hand-skipped", "reversed(range(d // 2))", "range(d // 2 - 1, 0, -1)"),
    (
        "half-a-turn",
        "torch.atan2(codes[:, 0::2], codes[:, 1::2])",
        "torch.atan(codes[:, 0::2] / codes[:, 1::2])",
    ),
    ("angle-negated", "torch.atan2(codes[:, 0::2]", "torch.atan2(-codes[:, 0::2]"),
    ("axis-left-over", "return p", "return p[:, None]"),
    ("wrong-speed", "return p", "return p / 10"),
)


@pytest.mark.parametrize("sample", samples, ids=str)
def test_verdict(sample):
    sample.assert_verdict()
