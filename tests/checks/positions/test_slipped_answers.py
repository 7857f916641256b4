"""Right answers to the rebuild exercises, and copies of them with one slip each."""

import math

import pytest
import torch
import torch.nn.functional as F
from torch import nn

import course_lib
from course_lib.checks.testing import Samples

samples = Samples()


@samples.add("sinusoidal_positions", "passed")
def sinusoidal_positions(length, d_model):
    pos = torch.arange(length).float()[:, None]
    i = torch.arange(0, d_model, 2).float()
    angles = pos * 10000 ** (-i / d_model)
    pe = torch.zeros(length, d_model)
    pe[:, 0::2] = torch.sin(angles)
    pe[:, 1::2] = torch.cos(angles[:, : d_model // 2])
    return pe


samples.add_slips(
    sinusoidal_positions,
    ("exponent-over-length", "(-i / d_model)", "(-i / length)"),
    ("power-before-division", "10000 ** (-i / d_model)", "10000 ** -i / d_model"),
    ("wave-missing", "pe[:, 1::2] = torch.cos(angles[:, : d_model // 2])", "pass"),
    ("positions-not-a-column", ".float()[:, None]", ".float()"),
    (
        "angles-alone",
        "torch.sin(angles)\n    pe[:, 1::2] = torch.cos(angles[:, : d_model // 2])",
        "angles\n    pe[:, 1::2] = angles[:, : d_model // 2]",
    ),
)


@samples.add("sinusoidal_positions", "passed")
def sinusoidal_positions_another_way(length, d_model):
    table = torch.zeros(length, d_model)
    for p in range(length):
        for c in range(d_model):
            i = c // 2
            angle = p / 10000 ** (2 * i / d_model)
            table[p, c] = math.sin(angle) if c % 2 == 0 else math.cos(angle)
    return table


samples.add_slips(
    sinusoidal_positions_another_way,
    ("waves-alternate-by-row", "c % 2", "p % 2"),
    ("position-unused", "angle = p /", "angle = c /"),
)


@samples.add("TokenEmbedding", "passed")
def embedding(vocab_size, d_model):
    class TokenEmbedding(nn.Module):
        def __init__(self, vocab_size, d_model):
            super().__init__()
            self.d_model = d_model
            self.weight = nn.Parameter(torch.randn(vocab_size, d_model) / math.sqrt(d_model))

        def forward(self, tokens):
            return self.weight[tokens] * math.sqrt(self.d_model)

    return TokenEmbedding(vocab_size, d_model)


samples.add_slips(
    embedding,
    ("columns-fetched", "[tokens]", "[:, tokens]"),
    ("another-spread", "/ math.sqrt(d_model)", "* 0.02"),
    ("spread-from-vocabulary", "/ math.sqrt(d_model)", "/ math.sqrt(vocab_size)"),
    ("starts-constant", "torch.randn", "torch.zeros"),
    ("starts-large", "/ math.sqrt(d_model)", "* math.sqrt(d_model)"),
)


@samples.add("TokenEmbedding", "passed")
def embedding_another_way(vocab_size, d_model):
    class TokenEmbedding(nn.Module):
        def __init__(self, vocab_size, d_model):
            super().__init__()
            self.weight = nn.Parameter(torch.empty(vocab_size, d_model))
            nn.init.normal_(self.weight, mean=0, std=d_model**-0.5)
            self.scale = d_model**0.5

        def forward(self, tokens):
            return F.embedding(tokens, self.weight) * self.scale

    return TokenEmbedding(vocab_size, d_model)


samples.add_slips(
    embedding_another_way,
    ("factor-added", "* self.scale", "+ self.scale"),
)


@samples.add("SinusoidalPositions", "passed")
def positions(d_model):
    class SinusoidalPositions(nn.Module):
        def __init__(self, d_model):
            super().__init__()
            self.register_buffer("table", course_lib.sinusoidal_positions(1000, d_model))

        def forward(self, x):
            return x + self.table[: x.size(1)]

    return SinusoidalPositions(d_model)


samples.add_slips(
    positions,
    ("not-added", "x + self", "x * self"),
    ("table-not-cut", "[: x.size(1)]", ""),
    ("sizes-swapped", "(1000, d_model)", "(d_model, 1000)"),
    ("rows-counted-from-the-width", "x.size(1)", "x.size(-1)"),
    ("rows-miscounted", "x.size(1)", "x.size(1) - 1"),
    ("last-rows", "[: x.size(1)]", "[-x.size(1):]"),
)


@samples.add("SinusoidalPositions", "passed")
def positions_another_way(d_model):
    class SinusoidalPositions(nn.Module):
        def __init__(self, d_model):
            super().__init__()
            self.d_model = d_model

        def forward(self, x):
            _, length, _ = x.shape
            table = course_lib.sinusoidal_positions(length, self.d_model)
            table = table.to(device=x.device, dtype=x.dtype)
            return x + table.unsqueeze(0)

    return SinusoidalPositions(d_model)


samples.add_slips(
    positions_another_way,
    ("codes-along-the-batch", "unsqueeze(0)", "unsqueeze(1)"),
)


@pytest.mark.parametrize("sample", samples, ids=str)
def test_verdict(sample):
    sample.assert_verdict()
