"""Answers to the two layer exercises, written as students write them."""

from functools import partial

import pytest
import torch
import torch.nn.functional as F
from torch import nn

import course_lib
from course_lib import FeedForward, MultiHeadAttention, Residual
from course_lib.checks import check
from course_lib.checks.testing import Samples
from course_lib.model import build

samples = Samples()
encoder, decoder = partial(samples.add, "EncoderLayer"), partial(samples.add, "DecoderLayer")


@encoder("passed")
class Reads(nn.Module):
    def __init__(self, c):
        super().__init__()
        self.feed_forward = FeedForward(c.d_model, c.d_ff, activation=c.activation)
        self.self_attention = MultiHeadAttention(
            c.d_model, c.heads, d_k=c.d_k, d_v=c.d_v, dropout=c.attention_dropout
        )
        self.feed_forward_residual = Residual(c.d_model, c.dropout, c.pre_norm, c.layer_norm_eps)
        self.self_attention_residual = Residual(c.d_model, c.dropout, c.pre_norm, c.layer_norm_eps)

    def gather(self, x, mask):
        def attend(h):
            output, self.weights = self.self_attention(h, context=h, mask=mask)
            return output

        return self.self_attention_residual(x, attend)

    def think(self, x):
        return self.feed_forward_residual(x, self.feed_forward)

    def forward(self, x, source_mask=None):
        return self.think(self.gather(x, source_mask))


def by_hand(residual, x, sublayer):
    """With torch's norm, and other draws of dropout."""
    gain, bias, eps = residual.norm.gain, residual.norm.bias, residual.norm.eps
    norm = partial(F.layer_norm, normalized_shape=gain.shape, weight=gain, bias=bias, eps=eps)
    change = sublayer(norm(x) if residual.pre_norm else x)
    if residual.training:
        change = change * (torch.rand_like(x) > residual.dropout.p) / (1 - residual.dropout.p)
    return x + change if residual.pre_norm else norm(x + change)


@encoder("passed")
class ResidualsByHand(Reads):
    def forward(self, x, mask=None):
        x = by_hand(self.self_attention_residual, x, lambda h: self.self_attention(h, h, mask)[0])
        return by_hand(self.feed_forward_residual, x, self.feed_forward)


@encoder("refused")
class Inherits(course_lib.EncoderLayer):
    pass


@encoder("super-not-called")
class NoSuper(nn.Module):
    def __init__(self, config):
        self.self_attention = build.attention(config)


@encoder("layers-made-in-forward")
class MadeLate(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.config = config

    def forward(self, x, mask=None):
        return build.residual(self.config)(x, build.feed_forward(self.config))


@encoder("one-norm-twice")
class OneResidual(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.self_attention = build.attention(config)
        self.feed_forward = build.feed_forward(config)
        self.residual = build.residual(config)

    def forward(self, x, mask=None):
        x = self.residual(x, lambda h: self.self_attention(h, h, mask)[0])
        return self.residual(x, self.feed_forward)


@encoder("one-norm-twice")
class TwoNames(Reads):
    def __init__(self, config):
        super().__init__(config)
        self.self_attention_residual = self.feed_forward_residual = build.residual(config)


@encoder("one-norm-twice")
class HalfEdited(Reads):
    def think(self, x):
        return self.self_attention_residual(x, self.feed_forward)


@encoder("shortcut-from-layer-input")
class OldShortcut(Reads):
    def forward(self, x, mask=None):
        attended = self.gather(x, mask)
        return self.feed_forward_residual(x, lambda _: self.feed_forward(attended))


@encoder("normalised-input-unused")
class OuterX(Reads):
    def gather(self, x, mask):
        attended, _ = self.self_attention(x, x, mask)
        return self.self_attention_residual(x, lambda _: attended)


@encoder("normalised-input-unused")
class OuterContext(Reads):
    def gather(self, x, mask):
        return self.self_attention_residual(x, lambda h: self.self_attention(h, x, mask)[0])


@encoder("residual-unused")
class BareNetwork(Reads):
    def think(self, x):
        return self.feed_forward(x)


@encoder("no-shortcut")
class OnlyNormalises(Reads):
    def think(self, x):
        return self.feed_forward_residual.norm(self.feed_forward(x))


@encoder("shortcut-from-the-norm")
class OverwritesX(Reads):
    def think(self, x):
        if not self.feed_forward_residual.pre_norm:
            return super().think(x)
        x = self.feed_forward_residual.norm(x)
        return x + self.feed_forward(x)


@encoder("norm-after-the-sublayer")
class NormalisesTheChange(Reads):
    def forward(self, x, mask=None):
        x = x + self.self_attention_residual.norm(self.self_attention(x, x, mask)[0])
        return x + self.feed_forward_residual.norm(self.feed_forward(x))


@encoder("input-added-twice")
class AddsAgain(Reads):
    def forward(self, x, mask=None):
        x = x + self.gather(x, mask)
        return x + self.think(x)


@encoder("input-added-twice")
class AddsAgainOnce(Reads):
    def forward(self, x, mask=None):
        return self.think(x + self.gather(x, mask))


@encoder("norm-order-ignored")
class AlwaysPostNorm(Reads):
    def forward(self, x, mask=None):
        x = self.self_attention_residual.norm(x + self.self_attention(x, x, mask)[0])
        return self.feed_forward_residual.norm(x + self.feed_forward(x))


@encoder("tensor-for-function")
class PassesOutput(Reads):
    def think(self, x):
        return self.feed_forward_residual(x, self.feed_forward(x))


@encoder("weights-not-discarded")
class PassesPair(Reads):
    def gather(self, x, mask):
        return self.self_attention_residual(x, lambda h: self.self_attention(h, h, mask))


@encoder("query-key-value-arguments")
class ThreeInputs(Reads):
    def gather(self, x, mask):
        return self.self_attention_residual(x, lambda h: self.self_attention(h, h, h, mask=mask)[0])


@encoder("source-mask-left-out")
class Unmasked(Reads):
    def gather(self, x, mask):
        return self.self_attention_residual(x, lambda h: self.self_attention(h, h)[0])


@encoder("causal-encoder")
class LeftToRight(Reads):
    def gather(self, x, mask):
        past = course_lib.causal_mask(x.shape[1])
        return super().gather(x, past if mask is None else past & mask)


@encoder("inverted")
class TorchsPolarity(Reads):
    def gather(self, x, mask):
        return super().gather(x, mask if mask is None else ~mask)


@encoder("inverted")
class InvertsItsDefault(Reads):
    def gather(self, x, mask):
        if mask is None:
            mask = torch.ones(x.size(0), 1, x.size(1))
        return super().gather(x, mask == 0)


@encoder("setting-ignored")
class AlwaysRelu(Reads):
    def __init__(self, config):
        super().__init__(config)
        self.feed_forward = FeedForward(config.d_model, config.d_ff)


@encoder("setting-ignored")
class NoAttentionDropout(Reads):
    def __init__(self, c):
        super().__init__(c)
        self.self_attention = MultiHeadAttention(c.d_model, c.heads, d_k=c.d_k, d_v=c.d_v)


@encoder("dropout-elsewhere")
class DropsTwice(Reads):
    def think(self, x):
        residual = self.feed_forward_residual
        return residual(x, lambda h: residual.dropout(self.feed_forward(h)))


@encoder("gradient-partly-cut")
class Detached(Reads):
    def think(self, x):
        return self.feed_forward_residual(x, lambda h: self.feed_forward(h.detach()))


@decoder("passed")
class Writes(Reads):
    def __init__(self, config):
        super().__init__(config)
        self.cross_attention = build.attention(config)
        self.cross_attention_residual = build.residual(config)

    def consult(self, x, memory, mask):
        return self.cross_attention_residual(x, lambda h: self.cross_attention(h, memory, mask)[0])

    def forward(self, x, memory, target_mask=None, source_mask=None):
        return self.think(self.consult(self.gather(x, target_mask), memory, source_mask))


@decoder("passed")
class InALoop(Writes):
    def forward(self, x, memory, target_mask=None, source_mask=None):
        for name, sublayer in {
            "self_attention": lambda h: self.self_attention(h, h, target_mask)[0],
            "cross_attention": lambda h: self.cross_attention(h, memory, source_mask)[0],
            "feed_forward": self.feed_forward,
        }.items():
            x = by_hand(getattr(self, f"{name}_residual"), x, sublayer)
        return x


@decoder("passed")
class NeverRotatesTheMemory(Writes):
    def __init__(self, config):
        super().__init__(config)
        self.cross_attention = build.cross_attention(config)


@decoder("refused")
class Wraps(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.inner = course_lib.DecoderLayer(config)


@decoder("memory-ignored")
class AttendsToItself(Writes):
    def consult(self, x, memory, mask):
        return self.cross_attention_residual(x, lambda h: self.cross_attention(h, h, mask)[0])


@decoder("shortcut-carries-memory")
class AddsMemory(Writes):
    def consult(self, x, memory, mask):
        return self.cross_attention_residual(memory, lambda m: self.cross_attention(x, m, mask)[0])


@decoder("queries-from-memory")
class MemoryAsks(Writes):
    def consult(self, x, memory, mask):
        return self.cross_attention_residual(x, lambda h: self.cross_attention(memory, h, mask)[0])


@decoder("one-attention-twice")
class CopiedLine(Writes):
    def consult(self, x, memory, mask):
        return self.cross_attention_residual(x, lambda h: self.self_attention(h, memory, mask)[0])


@decoder("one-attention-twice")
class SharedAttention(Writes):
    def __init__(self, config):
        super().__init__(config)
        self.cross_attention = self.self_attention


@decoder("shortcut-from-layer-input")
class ResultDropped(Writes):
    def forward(self, x, memory, target_mask=None, source_mask=None):
        self.gather(x, target_mask)
        return self.think(self.consult(x, memory, source_mask))


@decoder("sublayers-out-of-order")
class ConsultsFirst(Writes):
    def forward(self, x, memory, target_mask=None, source_mask=None):
        return self.think(self.gather(self.consult(x, memory, source_mask), target_mask))


@decoder("causal-mask-left-out")
class SeesTheFuture(Writes):
    gather = Unmasked.gather


@decoder("source-mask-left-out")
class ReadsPadding(Writes):
    def consult(self, x, memory, mask):
        return self.cross_attention_residual(x, lambda h: self.cross_attention(h, memory)[0])


@decoder("target-mask-in-cross-attention")
class OneMask(Writes):
    def forward(self, x, memory, target_mask=None, source_mask=None):
        return self.think(self.consult(self.gather(x, target_mask), memory, target_mask))


@decoder("inverted")
class ReadsOnlyPadding(Writes):
    def consult(self, x, memory, mask):
        return super().consult(x, memory, mask if mask is None else mask.logical_not())


@decoder("shortcut-from-the-norm")
class OverwritesXToo(Writes):
    def think(self, x):
        residual = self.feed_forward_residual
        if residual.pre_norm:
            return residual.norm(x) + self.feed_forward(residual.norm(x))
        return residual(x, self.feed_forward)


@decoder("own-causal-mask")
class CausalByDefault(Writes):
    def gather(self, x, mask):
        return super().gather(x, course_lib.causal_mask(x.size(1)) if mask is None else mask)


@decoder("causal-cross-attention")
class TriangleInCrossAttention(Writes):
    def consult(self, x, memory, mask):
        return super().consult(x, memory, torch.ones(x.size(1), memory.size(1)).tril().bool())


@decoder(None)
class LooksAtTheOtherMask(Writes):
    def forward(self, x, memory, target_mask=None, source_mask=None):
        return super().forward(x, memory, None if source_mask is None else target_mask, source_mask)


@decoder("memory-normalised")
class NormalisesMemory(Writes):
    def consult(self, x, memory, mask):
        return super().consult(x, self.cross_attention_residual.norm(memory), mask)


@encoder("passed")
class AlsoListsItsResiduals(Reads):
    def __init__(self, c):
        super().__init__(c)
        self.residuals = nn.ModuleList([self.self_attention_residual, self.feed_forward_residual])


@pytest.mark.parametrize("sample", samples, ids=str)
def test_verdict(sample, assert_verdict):
    assert_verdict(sample)


def test_earlier_calls_are_not_blamed_for_a_fault_that_the_first_call_shows():
    feedback = str(check("EncoderLayer", AddsAgainOnce))
    assert "post-norm with no mask." in feedback and "other calls" not in feedback
