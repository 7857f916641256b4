"""Answers to the module exercise, written as students write them."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn

import course_lib
from course_lib.checks.testing import Samples

samples = Samples()


def answer(verdict):
    return samples.add("MultiHeadAttention", verdict)


@answer("passed")
class Mine(nn.Module):
    """Written in small steps, so that each wrong answer below can change one of them."""

    def __init__(self, d_model, heads, dropout=0.0):
        super().__init__()
        self.h, self.d = heads, d_model // heads
        self.query, self.key, self.value, self.output = (
            nn.Linear(d_model, d_model) for _ in "qkvo"
        )
        self.drop = nn.Dropout(dropout)
        self.adjust(d_model)

    def adjust(self, d_model):
        pass

    def project(self, x, c):
        return self.query(x), self.key(c), self.value(c)

    def split(self, t):
        return t.view(len(t), -1, self.h, self.d).transpose(1, 2)

    def score(self, q, k):
        return q @ k.transpose(2, 3) / self.d**0.5

    def hide(self, scores, mask):
        return scores.masked_fill(mask[..., None, :, :] == 0, -1e9)

    def blend(self, weights, v):
        return self.drop(weights) @ v, weights

    def finish(self, t):
        return self.output(torch.cat(t.unbind(1), -1))

    def forward(self, x, context, mask=None):
        q, k, v = map(self.split, self.project(x, context))
        scores = self.score(q, k)
        if mask is not None:
            scores = self.hide(scores, mask)
        blended, weights = self.blend(scores.softmax(-1), v)
        return self.finish(blended), weights


@answer("passed")
class HeadByHead(Mine):
    def forward(self, x, context, mask=None):
        rate = self.drop.p * self.training
        slices = zip(*(t.split(self.d, -1) for t in self.project(x, context)), strict=True)
        heads = [
            course_lib.scaled_dot_product_attention(*qkv, mask, dropout=rate) for qkv in slices
        ]
        outputs, weights = zip(*heads, strict=True)
        return self.output(torch.cat(outputs, -1)), torch.stack(weights, 1)


@answer("passed")
class OwnDropoutAndTheLibrarysSplit(Mine):
    def split(self, t):
        return course_lib.split_heads(t, self.h)

    def blend(self, weights, v):
        p = self.drop.p if self.training else 0
        kept = weights * (torch.rand_like(weights) >= p) / (1 - p)
        return torch.einsum("bhqk,bhkd->bhqd", kept, v), weights


@answer("passed")
class ProjectionsAlsoInAList(Mine):
    def adjust(self, d_model):
        self.projections = nn.ModuleList([self.query, self.key, self.value])

    def project(self, x, c):
        return [layer(t) for layer, t in zip(self.projections, (x, c, c), strict=True)]


@answer("refused")
class Subclassed(course_lib.MultiHeadAttention):
    pass


@answer("refused")
class WrapsTorch(nn.Module):
    def __init__(self, d_model, heads, dropout=0.0):
        super().__init__()
        self.inner = nn.MultiheadAttention(d_model, heads, dropout, batch_first=True)

    def forward(self, x, context, mask=None):
        return self.inner(x, context, context, average_attn_weights=False)


@answer("super-not-called")
class NoSuper(nn.Module):
    def __init__(self, d_model, heads, dropout=0.0):
        self.query = nn.Linear(d_model, d_model)


@answer("plain-list")
class ListOfHeads(Mine):
    def adjust(self, d_model):
        self.query = None
        self.queries = [nn.Linear(d_model, self.d) for _ in range(self.h)]


@answer("layers-made-in-forward")
class FreshOutputLayer(Mine):
    def finish(self, t):
        return nn.Linear(self.h * self.d, self.h * self.d)(torch.cat(t.unbind(1), -1))


@answer("one-small-projection")
class SlicedFirst(Mine):
    def adjust(self, d_model):
        self.query, self.key, self.value = (nn.Linear(self.d, self.d) for _ in "qkv")


@answer("projection-for-one-head")
class OneHeadWide(Mine):
    def adjust(self, d_model):
        self.query, self.key, self.value = (nn.Linear(d_model, self.d) for _ in "qkv")


@answer("no-biases")
class AsInTheEquations(Mine):
    def adjust(self, d_model):
        self.key = nn.Linear(d_model, d_model, bias=False)


@answer("no-output-projection")
class ThreeLayers(Mine):
    def adjust(self, d_model):
        self.output = nn.Identity()


@answer("no-output-projection")
class OutputNeverCalled(Mine):
    def finish(self, t):
        return torch.cat(t.unbind(1), -1)


@answer("query-layer-for-keys")
class OneLayerTwoNames(Mine):
    def adjust(self, d_model):
        self.key = self.query


@answer("query-layer-for-keys")
class CopiedLine(Mine):
    def project(self, x, c):
        return self.query(x), self.query(c), self.value(c)


@answer("key-layer-for-values")
class KeysAsValues(Mine):
    def project(self, x, c):
        return self.query(x), self.key(c), self.key(c)


@answer("activation")
class ReluEverywhere(Mine):
    def project(self, x, c):
        return [F.relu(t) for t in super().project(x, c)]


@answer("split-without-transpose")
class SplitByView(Mine):
    def split(self, t):
        return t.view(len(t), self.h, -1, self.d)


@answer("merge-without-transpose")
class MergeByReshape(Mine):
    def finish(self, t):
        return self.output(t.reshape(len(t), -1, self.h * self.d))


@answer("neither-transposed")
class BothByReshape(SplitByView, MergeByReshape):
    pass


@answer("heads-averaged")
class NarrowOutputLayer(Mine):
    def adjust(self, d_model):
        self.output = nn.Linear(self.d, d_model)


@answer("heads-averaged")
class MeanOfHeads(Mine):
    def finish(self, t):
        return self.output(t.mean(dim=1))


@answer("view-after-transpose")
class MergeByView(Mine):
    def finish(self, t):
        return self.output(t.transpose(1, 2).view(len(t), -1, self.h * self.d))


@answer("scaled-by-d_model")
class RootOfTheWholeWidth(Mine):
    def score(self, q, k):
        return q @ k.mT / (self.h * self.d) ** 0.5


@answer("no-scale")
class Unscaled(Mine):
    def score(self, q, k):
        return q @ k.mT


@answer("input-added")
class WithResidual(Mine):
    def forward(self, x, context, mask=None):
        output, weights = super().forward(x, context, mask)
        return x + output, weights


@answer("weights-averaged")
class OneTable(Mine):
    def blend(self, weights, v):
        return self.drop(weights) @ v, weights.mean(dim=1)


@answer("inputs-mixed-up")
class ContextIgnored(Mine):
    def project(self, x, c):
        return super().project(x, x)


@answer("inputs-mixed-up")
class ValuesFromX(Mine):
    def project(self, x, c):
        return self.query(x), self.key(c), self.value(x)


@answer("keys-with-query-length")
class OneLength(Mine):
    def project(self, x, c):
        b, n, _ = x.shape
        return [t.view(b, n, self.h, self.d) for t in super().project(x, c)]


@answer("mask-ignored")
class FillThrownAway(Mine):
    def hide(self, scores, mask):
        super().hide(scores, mask)
        return scores


@answer("mask-inverted")
class TrueMeansHidden(Mine):
    def hide(self, scores, mask):
        return scores.masked_fill(mask.unsqueeze(-3), float("-inf"))


@answer("mask-inverted")
class FlippedForTheLibrary(HeadByHead):
    def forward(self, x, context, mask=None):
        return super().forward(x, context, None if mask is None else ~mask)


@answer("mask-meets-heads")
class MaskAsItComes(Mine):
    def hide(self, scores, mask):
        return scores.masked_fill(~mask, -1e9)


@answer("mask-repeated-in-wrong-order")
class FoldedAndRepeated(Mine):
    def hide(self, scores, mask):
        folded = scores.flatten(0, 1).masked_fill(~mask.repeat(self.h, 1, 1), -1e9)
        return folded.view(scores.shape)


@answer("head-axis-counted-from-the-front")
class UnsqueezeOne(Mine):
    def hide(self, scores, mask):
        return scores.masked_fill(~mask.unsqueeze(1), -1e9)


@answer("mask-required")
class AlwaysMasked(Mine):
    def forward(self, x, context, mask=None):
        return super().forward(x, context, mask.unsqueeze(-3))


@answer("dropout-in-evaluation")
class FunctionalDropout(Mine):
    def blend(self, weights, v):
        return F.dropout(weights, self.drop.p) @ v, weights


@answer("dropout-in-evaluation")
class AlwaysATenth(Mine):
    def blend(self, weights, v):
        return F.dropout(weights, 0.1) @ v, weights


@answer("dropout-unused")
class NeverDrops(Mine):
    def blend(self, weights, v):
        return weights @ v, weights


@answer("dropout-misplaced")
class DropsTheBlend(Mine):
    def blend(self, weights, v):
        return self.drop(weights @ v), weights


@answer("dropout-misplaced")
class DropsTheValues(Mine):
    def blend(self, weights, v):
        return weights @ self.drop(v), weights


@answer("survivors-not-scaled")
class OnlyZeroes(Mine):
    def blend(self, weights, v):
        kept = torch.rand_like(weights) >= self.drop.p * self.training
        return (weights * kept) @ v, weights


@answer("dropped-weights-returned")
class OneVariable(Mine):
    def blend(self, weights, v):
        weights = self.drop(weights)
        return weights @ v, weights


@answer("another-rate")
class FixedRate(Mine):
    def adjust(self, d_model):
        self.drop = nn.Dropout(0.1)


@answer(None)
class OtherNames(Mine):
    def adjust(self, d_model):
        self.out = self.output
        del self.output


@answer(None)
class SoftmaxOverHeads(Mine):
    def blend(self, weights, v):
        return super().blend(weights.log().softmax(1), v)


@answer("mask-hides-queries")
class MaskTransposed(Mine):
    def hide(self, scores, mask):
        return super().hide(scores, mask.mT)


@answer("mask-hides-queries")
class MaskTransposedHeadByHead(Mine):
    def hide(self, scores, mask):
        return torch.stack([head.where(mask.mT, -1e9) for head in scores.unbind(1)], 1)


@answer("keys-not-transposed")
class KeysAsRowsHeadByHead(Mine):
    def score(self, q, k):
        return torch.stack([q[:, h].bmm(k[:, h]) for h in range(self.h)], 1) / self.d**0.5


@answer(None)
class DetachedKeys(Mine):
    def score(self, q, k):
        return super().score(q, k.detach())


@pytest.mark.parametrize("sample", samples, ids=str)
def test_verdict(sample):
    sample.assert_verdict()
