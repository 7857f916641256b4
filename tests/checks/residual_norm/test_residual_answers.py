"""Answers to dropout and the residual connection, written as students write them."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn

import course_lib
from course_lib.checks import check
from course_lib.checks.testing import Samples

samples = Samples()


@samples.add("drop_entries", "passed")
def with_bernoulli(x, p, training):
    return x * torch.bernoulli(torch.full_like(x, 1 - p)) / (1 - p) if training else x.clone()


@samples.add("drop_entries", "passed")
def by_filling(x, p, training):
    return (x / (1 - p)).masked_fill(torch.rand(x.shape) < p, 0) if training else x


@samples.add("drop_entries", "another-share-dropped")
def in_tenths(x, p, training):
    return x * (torch.randint(10, x.shape) >= 10 * p) / (1 - p) if training else x


@samples.add("drop_entries", "another-share-dropped")
def one_per_cent_too_many(x, p, training):
    return x * (torch.randint(100, x.shape) > 100 * p) / (1 - p) if training else x


@samples.add("drop_entries", "fixed-number-dropped")
def by_shuffling(x, p, training):
    p = p * training
    dropped = torch.randperm(x.numel()).view(x.shape) < p * x.numel()
    return (x / (1 - p)).masked_fill(dropped, 0)


@samples.add("drop_entries", "refused")
def from_torch(x, p, training):
    return F.dropout(x, p, training)


@samples.add("drop_entries", "not-rescaled")
def only_zeroes(x, p, training):
    return x * (torch.rand(x.shape) > p) if training else x


@samples.add("drop_entries", "wrong-rescaling")
def over_the_rate(x, p, training):
    return only_zeroes(x, p, training) / p if training else x


@samples.add("drop_entries", "wrong-rescaling")
def times_the_share_kept(x, p, training):
    return only_zeroes(x, p, training) * (1 - p) if training else x


@samples.add("drop_entries", "rate-is-share-kept")
def comparison_reversed(x, p, training):
    return x * (torch.rand_like(x) < p) / (1 - p) if training else x


@samples.add("drop_entries", "rate-is-share-kept")
def consistently_the_share_kept(x, p, training):
    return x * torch.bernoulli(torch.full_like(x, p)) / p if training else x


@samples.add("drop_entries", None)
def in_place(x, p, training):
    return x.mul_(with_bernoulli(torch.ones_like(x), p, training))


@samples.add("drop_entries", "shared-draws")
def one_draw_for_each_column(x, p, training):
    return x * (torch.rand(x.size(-1)) >= p) / (1 - p) if training else x


@samples.add("drop_entries", "dropout-in-eval")
def always(x, p, training):
    return with_bernoulli(x, p, True)


@samples.add("drop_entries", "nothing-dropped")
def never(x, p, training):
    return x


@samples.add("drop_entries", "bell-curve-draws")
def from_the_bell_curve(x, p, training):
    return x * (torch.randn_like(x) > p) / (1 - p) if training else x


@samples.add("drop_entries", "fixed-number-dropped")
def seeded(x, p, training):
    torch.manual_seed(1)
    return with_bernoulli(x, p, training)


@samples.add("drop_entries", "scaled-in-eval")
def scaled_in_eval_too(x, p, training):
    return only_zeroes(x, p, training) / (1 - p)


@samples.add("Residual", "passed")
class Plain(nn.Module):
    def __init__(self, d_model, dropout, pre_norm, eps):
        super().__init__()
        self.norm = course_lib.LayerNorm(d_model, eps)
        self.drop, self.pre = nn.Dropout(dropout), pre_norm

    def forward(self, x, f):
        y = x + self.drop(f(self.norm(x) if self.pre else x))
        return y if self.pre else self.norm(y)


@samples.add("Residual", "passed")
class OtherDraws(Plain):
    def forward(self, x, f):
        before, after = (self.norm, nn.Identity()) if self.pre else (nn.Identity(), self.norm)
        return after(by_filling(f(before(x)), self.drop.p, self.training) + x)


@samples.add("Residual", "passed")
class NormUnderTwoNames(Plain):
    def __init__(self, d_model, dropout, pre_norm, eps):
        super().__init__(d_model, dropout, pre_norm, eps)
        self.before = self.norm if pre_norm else nn.Identity()
        self.after = nn.Identity() if pre_norm else self.norm

    def forward(self, x, f):
        return self.after(x + self.drop(f(self.before(x))))


@samples.add("Residual", "refused")
class Subclassed(course_lib.Residual):
    pass


@samples.add("Residual", "torchs-layer-norm")
class WithTorchsNorm(Plain):
    def __init__(self, d_model, dropout, pre_norm, eps):
        super().__init__(d_model, dropout, pre_norm, eps)
        self.norm = nn.LayerNorm(d_model, eps)


@samples.add("Residual", "layers-made-in-forward")
class NewNormEachTime(Plain):
    def forward(self, x, f):
        return x + f(course_lib.LayerNorm(x.size(-1))(x))


@samples.add("Residual", "eps-not-passed-on")
class DefaultEps(Plain):
    def __init__(self, d_model, dropout, pre_norm, eps):
        super().__init__(d_model, dropout, pre_norm, 1e-5)


@samples.add("Residual", "unbiased-variance")
class OnDefaultVar(Plain):
    def __init__(self, d_model, dropout, pre_norm, eps):
        super().__init__(d_model, dropout, pre_norm, eps)
        self.norm.forward = lambda x: self.norm.bias + self.norm.gain * self.standardise(x, eps)

    def standardise(self, x, eps):
        return (x - x.mean(-1, keepdim=True)) * (x.var(-1, keepdim=True) + eps).rsqrt()


@samples.add("Residual", "eps-outside-root")
class OnStdPlusEps(OnDefaultVar):
    def standardise(self, x, eps):
        return (x - x.mean(-1, keepdim=True)) / (x.std(-1, keepdim=True, unbiased=False) + eps)


@samples.add("Residual", "orders-swapped")
class Backwards(Plain):
    def __init__(self, d_model, dropout, pre_norm, eps):
        super().__init__(d_model, dropout, not pre_norm, eps)


@samples.add("Residual", "orders-swapped")
class AlwaysPreNorm(Plain):
    def forward(self, x, f):
        return x + self.drop(f(self.norm(x)))


@samples.add("Residual", "no-shortcut")
class NothingAdded(Plain):
    def forward(self, x, f):
        return self.drop(f(self.norm(x))) if self.pre else self.norm(self.drop(f(x)))


@samples.add("Residual", "no-norm")
class NormThrownAway(Plain):
    def forward(self, x, f):
        self.norm(x)
        return x + self.drop(f(x))


@samples.add("Residual", "shortcut-from-the-norm")
class Overwrites(Plain):
    def forward(self, x, f):
        if self.pre:
            x = self.norm(x)
        x = x + self.drop(f(x))
        return x if self.pre else self.norm(x)


@samples.add("Residual", "norm-after-the-sublayer")
class BracketMisplaced(Plain):
    def forward(self, x, f):
        return x + self.drop(f(self.norm(x))) if self.pre else x + self.norm(self.drop(f(x)))


@samples.add("Residual", "normalised-twice")
class NoElse(Plain):
    def forward(self, x, f):
        return self.norm(x + self.drop(f(self.norm(x) if self.pre else x)))


@samples.add("Residual", "dropout-in-eval")
class FunctionNotTold(Plain):
    def forward(self, x, f):
        y = x + F.dropout(f(self.norm(x) if self.pre else x), self.drop.p)
        return y if self.pre else self.norm(y)


@samples.add("Residual", "no-dropout")
class ForgottenInPostNorm(Plain):
    def forward(self, x, f):
        return x + self.drop(f(self.norm(x))) if self.pre else self.norm(x + f(x))


@samples.add("Residual", "dropout-on-the-shortcut")
class DropsTheResult(Plain):
    def forward(self, x, f):
        return self.drop(x + f(self.norm(x)) if self.pre else self.norm(x + f(x)))


@samples.add("Residual", "dropout-on-the-shortcut")
class DropsTheSum(Plain):
    def forward(self, x, f):
        return self.drop(x + f(self.norm(x))) if self.pre else self.norm(self.drop(x + f(x)))


@samples.add("Residual", "dropout-before-the-sublayer")
class DropsTheInput(Plain):
    def forward(self, x, f):
        return x + f(self.drop(self.norm(x))) if self.pre else self.norm(x + f(self.drop(x)))


@samples.add("Residual", "dropout-at-another-rate")
class FixedRate(Plain):
    def __init__(self, d_model, dropout, pre_norm, eps):
        super().__init__(d_model, 0.1, pre_norm, eps)


@samples.add("Residual", None)
class ShortcutDetached(Plain):
    def forward(self, x, f):
        y = x.detach() + self.drop(f(self.norm(x) if self.pre else x))
        return y if self.pre else self.norm(y)


@pytest.mark.parametrize("sample", samples, ids=str)
def test_verdict(sample):
    sample.assert_verdict()


def test_a_missing_post_norm_shortcut_is_not_blamed_on_eps():
    class NoShortcutAfterwards(Plain):
        def forward(self, x, f):
            return super().forward(x, f) if self.pre else self.norm(self.drop(f(x)))

    result = check("Residual", NoShortcutAfterwards)
    assert result.mistake == "no-shortcut"
    assert "a large eps" not in result.message
