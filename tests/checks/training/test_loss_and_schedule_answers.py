"""Answers to the loss and the schedule, written as students write them."""

import math

import pytest
import torch
import torch.nn.functional as F

import course_lib
from course_lib.checks.testing import Samples

samples = Samples()
LOSS, RATE = "label_smoothed_loss", "learning_rate"


def flat(logits, targets):
    return logits.reshape(-1, logits.size(-1)), targets.reshape(-1)


def token_losses(logits, targets, eps):
    lp = F.log_softmax(logits, -1)
    return -(1 - eps) * lp.gather(-1, targets[..., None])[..., 0] - eps * lp.mean(-1)


def table(x, y, right, wrong):
    return torch.full_like(x, wrong).scatter(1, y[:, None], right)


@samples.add(LOSS, "passed")
def with_a_table_of_targets(logits, targets, pad_id, eps):
    x, y = flat(logits, targets)
    wanted = table(x, y, 1 - eps + eps / x.size(1), eps / x.size(1))
    return F.cross_entropy(x[y != pad_id], wanted[y != pad_id])


@samples.add(LOSS, "passed")
def token_by_token(logits, targets, pad_id, eps):
    losses = [
        row.logsumexp(0) - (1 - eps) * row[token] - eps * row.mean()
        for row, token in zip(*flat(logits, targets), strict=True)
        if token != pad_id
    ]
    return sum(losses) / len(losses)


@samples.add(LOSS, "refused")
def from_torch(logits, targets, pad_id, eps):
    criterion = torch.nn.CrossEntropyLoss(ignore_index=pad_id, label_smoothing=eps)
    return criterion(*flat(logits, targets))


@samples.add(LOSS, "refused")
def from_the_library(*arguments):
    return course_lib.label_smoothed_loss(*arguments)


@samples.add(LOSS, "softmax-twice")
def probabilities_passed(logits, targets, pad_id, eps):
    return F.cross_entropy(*flat(logits.softmax(-1), targets), ignore_index=pad_id)


@samples.add(LOSS, "no-logarithm")
def nll_of_probabilities(logits, targets, pad_id, eps):
    return F.nll_loss(*flat(logits.softmax(-1), targets), ignore_index=pad_id)


@samples.add(LOSS, "no-softmax")
def nll_of_logits(logits, targets, pad_id, eps):
    return F.nll_loss(*flat(logits, targets), ignore_index=pad_id)


@samples.add(LOSS, "softmax-over-positions")
def axis_1(logits, targets, pad_id, eps):
    return F.nll_loss(*flat(logits.log_softmax(1), targets), ignore_index=pad_id)


@samples.add(LOSS, "sign-flipped")
def log_likelihood(logits, targets, pad_id, eps):
    return logits.log_softmax(-1).gather(-1, targets[..., None]).mean()


@samples.add(LOSS, "summed")
def total(logits, targets, pad_id, eps):
    return token_losses(logits, targets, eps)[targets != pad_id].sum()


@samples.add(LOSS, "shifted-in-the-loss")
def shifts_again(logits, targets, pad_id, eps):
    return token_losses(logits[:, :-1], targets[:, 1:], eps)[targets[:, 1:] != pad_id].mean()


@samples.add(LOSS, "smoothing-ignored")
def plain(logits, targets, pad_id, eps):
    return F.cross_entropy(*flat(logits, targets), ignore_index=pad_id)


@samples.add(LOSS, "shares-swapped")
def lerp_backwards(logits, targets, pad_id, eps):
    return token_losses(logits, targets, 1 - eps if eps else 0)[targets != pad_id].mean()


@samples.add(LOSS, "targets-do-not-sum-to-1")
def scatter_overwrites(logits, targets, pad_id, eps):
    x, y = flat(logits, targets)
    return -(table(x, y, 1 - eps, eps / x.size(1)) * x.log_softmax(1)).sum(1)[y != pad_id].mean()


@samples.add(LOSS, "another-spread")
def over_v_minus_1(logits, targets, pad_id, eps):
    x, y = flat(logits, targets)
    return F.cross_entropy(x[y != pad_id], table(x, y, 1 - eps, eps / (x.size(1) - 1))[y != pad_id])


@samples.add(LOSS, "another-spread")
def divergence_over_v_minus_2(logits, targets, pad_id, eps):
    x, y = flat(logits, targets)
    wanted = table(x, y, 1 - eps, eps / (x.size(1) - 2))
    wanted[:, pad_id] = 0
    wanted[y == pad_id] = 0
    return F.kl_div(x.log_softmax(1), wanted, reduction="sum") / (y != pad_id).sum()


@samples.add(LOSS, "divergence")
def kl_div(logits, targets, pad_id, eps):
    x, y = flat(logits, targets)
    wanted = table(x, y, 1 - eps + eps / x.size(1), eps / x.size(1))
    return F.kl_div(x.log_softmax(1)[y != pad_id], wanted[y != pad_id], reduction="batchmean")


@samples.add(LOSS, "padding-counted")
def no_mask(logits, targets, pad_id, eps):
    return token_losses(logits, targets, eps).mean()


@samples.add(LOSS, "padding-counted")
def only_the_first_term_masked(logits, targets, pad_id, eps):
    return (1 - eps) * plain(logits, targets, pad_id, 0) - eps * logits.log_softmax(-1).mean()


@samples.add(LOSS, "divided-by-all-positions")
def zeroed_then_mean(logits, targets, pad_id, eps):
    return token_losses(logits, targets, eps).masked_fill(targets == pad_id, 0).mean()


@samples.add(LOSS, "pad-id-assumed")
def above_zero(logits, targets, pad_id, eps):
    return token_losses(logits, targets, eps)[targets > 0].mean()


@samples.add(LOSS, "mean-of-sentences")
def sentence_by_sentence(logits, targets, pad_id, eps):
    rows = zip(token_losses(logits, targets, eps), targets, strict=True)
    return torch.stack([losses[ids != pad_id].mean() for losses, ids in rows]).mean()


@samples.add(LOSS, "logarithm-of-softmax")
def two_steps(logits, targets, pad_id, eps):
    x, y = flat(logits, targets)
    wanted = table(x, y, 1 - eps + eps / x.size(1), eps / x.size(1))
    return -(wanted * x.softmax(1).log()).sum(1)[y != pad_id].mean()


@samples.add(LOSS, None)
def counts_the_losses_that_are_not_zero(logits, targets, pad_id, eps):
    losses = token_losses(logits, targets, eps) * (targets != pad_id)
    return losses.sum() / (losses > 0).sum()


@samples.add(LOSS, None)
def in_bits(logits, targets, pad_id, eps):
    return token_losses(logits, targets, eps)[targets != pad_id].mean() / math.log(2)


@samples.add(RATE, "passed")
def in_two_pieces(step, d_model, warmup):
    if step < warmup:
        return step / warmup / math.sqrt(d_model * warmup)
    return 1 / math.sqrt(d_model * step)


@samples.add(RATE, "passed")
def with_tensors(step, d_model, warmup):
    step = torch.tensor(float(step))
    return torch.minimum(step.rsqrt(), step / warmup**1.5).item() / d_model**0.5


RATES = {
    "refused": [lambda *arguments: course_lib.learning_rate(*arguments)],
    "off-by-one": [lambda step, *rest: in_two_pieces(step + 1, *rest)],
    "max-for-min": [lambda s, d, w: max(1 / math.sqrt(s), s / w**1.5) / math.sqrt(d)],
    "never-decays": [lambda s, d, w: min(s / w, 1) / math.sqrt(d * w)],
    "no-warm-up": [lambda s, d, w: 1 / math.sqrt(d * s)],
    "terms-meet-elsewhere": [lambda s, d, w: min(1 / math.sqrt(s), s / w) / math.sqrt(d)],
    "peak-of-1": [lambda s, d, w: min(s / w, math.sqrt(w / s)) / math.sqrt(d)],
    "times-default-rate": [lambda *arguments: 1e-3 * in_two_pieces(*arguments)],
    "width-factor": [lambda s, d, w: min(s**-0.5, s / w**1.5) * math.sqrt(d)],
    "tensor-function": [lambda s, d, w: d**-0.5 * torch.min(s**-0.5, s * w**-1.5)],
    "sizes-assumed": [lambda s, d, w: in_two_pieces(s, d, 4000)],
    "wrong-power": [lambda s, d, w: min(1 / s, s / w**2)],
}
for verdict, answers in RATES.items():
    for answer in answers:
        samples.add(RATE, verdict)(answer)


@pytest.mark.parametrize("sample", samples, ids=str)
def test_verdict(sample):
    sample.assert_verdict()
