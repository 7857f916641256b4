"""Answers to the embedding, written as students write them."""

import math

import pytest
import torch
import torch.nn.functional as F
from torch import nn

import course_lib
from course_lib.checks.testing import Samples

samples = Samples()


def sample(verdict):
    return samples.add("TokenEmbedding", verdict)


@sample("passed")
class Indexed(nn.Module):
    def __init__(self, vocab_size, d):
        super().__init__()
        self.d = d
        self.weight = self.new_table(vocab_size, d)

    def new_table(self, vocab_size, d):
        return nn.Parameter(torch.randn(vocab_size, d) * d**-0.5)

    def forward(self, ids):
        return self.weight[ids] * math.sqrt(self.d)


@sample("passed")
class UniformAndOneHot(Indexed):
    def new_table(self, vocab_size, d):
        return nn.Parameter((2 * torch.rand(vocab_size, d) - 1) * math.sqrt(3 / d))

    def forward(self, ids):
        return F.one_hot(ids, len(self.weight)).to(self.weight) @ (self.weight * self.d**0.5)


@sample("super-not-called")
class NoSuper(Indexed):
    def __init__(self, vocab_size, d):
        self.weight = self.new_table(vocab_size, d)


@sample("not-a-parameter")
class DividedAfterWrapping(Indexed):
    def new_table(self, vocab_size, d):
        return nn.Parameter(torch.randn(vocab_size, d)) / math.sqrt(d)


@sample("weight-inside-a-layer")
class WithALayer(nn.Module):
    def __init__(self, vocab_size, d):
        super().__init__()
        self.lut = nn.Embedding(vocab_size, d)

    def forward(self, ids):
        return self.lut(ids) * self.lut.embedding_dim**0.5


@sample("layers-made-in-forward")
class NewTableEachTime(nn.Module):
    def __init__(self, vocab_size, d):
        super().__init__()
        self.shape = vocab_size, d

    def forward(self, ids):
        return nn.Embedding(*self.shape)(ids)


@sample("passed")
class SparseGradients(Indexed):
    def forward(self, ids):
        return F.embedding(ids, self.weight, sparse=True) * math.sqrt(self.d)


@sample("no-factor")
class Unscaled(Indexed):
    def forward(self, ids):
        return F.embedding(ids, self.weight)


@sample("factor-twice")
class ScaledTwice(Indexed):
    def forward(self, ids):
        return (self.weight * self.d**0.5)[ids] * self.d**0.5


@sample("divided-by-factor")
class AsInAttention(Indexed):
    def forward(self, ids):
        return self.weight[ids] / math.sqrt(self.d)


@sample("factor-from-vocabulary")
class WrongAxis(Indexed):
    def forward(self, ids):
        return self.weight[ids] * math.sqrt(self.weight.shape[0])


@sample("root-of-a-number")
class TorchRoot(Indexed):
    def forward(self, ids):
        return self.weight[ids] * torch.sqrt(self.d)


@sample("gradient-cut")
class WithoutGradients(Indexed):
    def forward(self, ids):
        with torch.no_grad():
            return self.weight[ids] * math.sqrt(self.d)


@sample("gradient-cut")
class Frozen(Indexed):
    def new_table(self, vocab_size, d):
        return nn.Parameter(torch.randn(vocab_size, d) / d**0.5, requires_grad=False)


@sample("row-zero-frozen")
class WithPaddingIndex(Indexed):
    def forward(self, ids):
        return F.embedding(ids, self.weight, padding_idx=0) * math.sqrt(self.d)


@sample("row-zero-frozen")
class ZerosForPadding(Indexed):
    def forward(self, ids):
        return super().forward(ids).masked_fill(ids[..., None] == 0, 0)


@sample("starts-at-variance-one")
class PlainRandn(Indexed):
    def new_table(self, vocab_size, d):
        return nn.Parameter(torch.randn(vocab_size, d))


@sample("variance-as-deviation")
class VarianceAsStd(Indexed):
    def new_table(self, vocab_size, d):
        return nn.Parameter(torch.normal(0, 1 / d, (vocab_size, d)))


@sample("starts-positive")
class NeverNegative(Indexed):
    def new_table(self, vocab_size, d):
        return nn.Parameter(torch.rand(vocab_size, d) / d**0.5)


@sample(None)
class WholeRoot(Indexed):
    def forward(self, ids):
        return self.weight[ids] * math.isqrt(self.d)


@sample("refused")
class Inherited(course_lib.TokenEmbedding):
    pass


@pytest.mark.parametrize("sample", samples, ids=str)
def test_verdict(sample):
    sample.assert_verdict()
