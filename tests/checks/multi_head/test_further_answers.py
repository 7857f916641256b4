"""More answers to the rebuild exercises, written without a look at the checks."""

import math

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from course_lib import scaled_dot_product_attention
from course_lib.checks import check
from course_lib.checks.testing import Samples

samples = Samples()


@samples.add("split_heads", "batch-axis-lost")
def batch_squeezed(x, h):
    return x.unflatten(2, (h, -1)).transpose(1, 2).squeeze(0)


@samples.add("merge_heads", "heads-averaged")
def mean_keeps_its_axis(x):
    return x.mean(1, keepdim=True)


@samples.add("merge_heads", "heads-averaged")
def mean_and_then_view(x):
    b, h, n, w = x.shape
    return x.mean(1).view(b, n, h * w)


class Plain(nn.Module):
    """Right as it stands. `variant` replaces its steps."""

    def __init__(self, d_model, heads, dropout=0.0):
        super().__init__()
        self.h, self.d, self.p = heads, d_model // heads, dropout
        self.query, self.key, self.value = (self.layer(d_model) for _ in "qkv")
        self.output = nn.Linear(d_model, d_model)

    def layer(self, d_model):
        return nn.Linear(d_model, d_model)

    def project(self, x, c):
        return self.query(x), self.key(c), self.value(c)

    def cut(self, t, x):
        return t.view(len(t), -1, self.h, self.d)

    def spread(self, mask):
        return mask.unsqueeze(-3)

    def weigh(self, q, k, mask):
        return scaled_dot_product_attention(q, k, k, mask)[1]

    def drop(self, w):
        return F.dropout(w, self.p, self.training)

    def merge(self, o, x, c):
        return o.transpose(1, 2).reshape(x.shape)

    def forward(self, x, context, mask=None):
        q, k, v = self.project(x, context)
        q, k, v = (
            t.transpose(1, 2) for t in (self.cut_q(q, context), self.cut(k, x), self.cut_v(v, x))
        )
        w = self.weigh(q, k, None if mask is None else self.spread(mask))
        return self.output(self.merge(self.drop(w) @ v, x, context)), w

    cut_q = cut_v = cut


def variant(verdict, name, **steps):
    return samples.add("MultiHeadAttention", verdict)(type(name, (Plain,), steps))


def own_softmax(hide=lambda s, mask: s.masked_fill(~mask, -math.inf).softmax(-1), dim=-1):
    def weigh(self, q, k, mask):
        s = torch.einsum("bhqd,bhkd->bhqk", q, k) / self.d**0.5
        return s.softmax(dim) if mask is None else hide(s, mask)

    return weigh


AVERAGED, LENGTH = "heads-averaged", "keys-with-query-length"

variant(AVERAGED, "MeanReshaped", merge=lambda m, o, x, c: o.mean(1).reshape(x.shape))
variant(AVERAGED, "MeanStretched", merge=lambda m, o, x, c: o.mean(1).repeat_interleave(m.h, -1))
variant(AVERAGED, "FullWidthHeads", layer=lambda m, d: nn.Linear(d, m.h * d))
WidthLeftOpen = variant(
    LENGTH, "WidthLeftOpen", cut=lambda m, t, x: t.view(*x.shape[:2], m.h, -1), weigh=own_softmax()
)
variant(LENGTH, "BatchLeftOpen", cut=lambda m, t, x: t.reshape(-1, x.size(1), m.h, m.d))
variant(LENGTH, "ValuesViewedAsX", cut_v=lambda m, t, x: t.view_as(x).unflatten(2, (m.h, m.d)))
variant(
    "lengths-mixed-up",
    "QueriesWithTheKeysLength",
    cut_q=lambda m, t, c: t.view(*c.shape[:2], m.h, m.d),
)
variant(
    "lengths-mixed-up",
    "MergedWithTheKeysLength",
    merge=lambda m, o, x, c: o.transpose(1, 2).reshape(c.shape),
)

variant("activation", "InASequential", layer=lambda m, d: nn.Sequential(nn.Linear(d, d), nn.ReLU()))
variant(
    "activation",
    "TanhOnQueriesAndKeys",
    project=lambda m, x, c: (m.query(x).tanh(), m.key(c).tanh(), m.value(c)),
)
variant(
    "divided-by-d_k", "ScaledTwice", weigh=lambda m, q, *rest: Plain.weigh(m, q / m.d**0.5, *rest)
)
variant(
    "keys-not-transposed", "KeysAsRows", weigh=lambda m, q, k, _: (q @ k / m.d**0.5).softmax(-1)
)
variant("softmax-axis", "AxisOne", weigh=own_softmax(dim=1))
variant("mask-after-softmax", "MaskedLate", weigh=own_softmax(lambda s, mask: s.softmax(-1) * mask))
variant(
    "filled-with-zero",
    "TinyFill",
    weigh=own_softmax(lambda s, mask: s.masked_fill(~mask, -1e-9).softmax(-1)),
)
variant(
    "filled-with-plus-infinity",
    "MinusForgotten",
    weigh=own_softmax(lambda s, mask: s.masked_fill(~mask, math.inf).softmax(-1)),
)
variant("mask-as-condition", "IfMask", spread=lambda m, mask: mask[:, None] if mask else None)
variant("mask-hides-queries", "AlongTheRows", spread=lambda m, mask: mask.mT.unsqueeze(-3))
variant("mask-meets-heads", "NewAxisInFront", spread=lambda m, mask: mask[None])
variant(None, "OneDrawForAllHeads", drop=lambda m, w: w * Plain.drop(m, torch.ones_like(w[:, :1])))
variant(None, "OneDrawForTheBatch", drop=lambda m, w: w * Plain.drop(m, torch.ones_like(w[0])))


@samples.add("MultiHeadAttention", "heads-after-length")
class NeverTransposed(Plain):
    def forward(self, x, context, mask=None):
        qkv = (self.cut(t, x) for t in self.project(x, context))
        o, w = scaled_dot_product_attention(*qkv, mask)
        return self.output(o.reshape(x.shape)), w


@pytest.mark.parametrize("sample", samples, ids=str)
def test_verdict(sample):
    sample.assert_verdict()


def test_a_reshape_with_the_wrong_length_still_points_at_the_students_line():
    message = check("MultiHeadAttention", WidthLeftOpen).message
    assert "t.view(*x.shape[:2], m.h, -1)" in message and "the size of the context" in message
