"""More answers to the rebuild exercises, written without a look at the checks."""

import copy
import math

import pytest
import torch
import torch.nn.functional as F

from course_lib import label_smoothed_loss
from course_lib.checks.testing import Samples

samples = Samples()


def add(exercise, answers):
    for verdict, group in answers.items():
        for answer in group:
            samples.add(exercise, verdict)(answer)


def each(x, y, eps):
    lp = x.log_softmax(-1)
    return -(1 - eps) * lp.gather(-1, y[..., None])[..., 0] - eps * lp.mean(-1)


def wanted(x, y, eps, among=None):
    return F.one_hot(y, x.size(-1)) * (1 - eps) + eps / (among or x.size(-1))


def against(table, x):
    return -(table * x.log_softmax(-1)).sum(-1)


def padding_column_zeroed(x, y, pad, eps):
    table = wanted(x, y, eps)
    table[..., pad] = 0
    return against(table, x)[y != pad].mean()


def spread_over_all_but_padding(x, y, pad, eps):
    table = wanted(x, y, eps, x.size(-1) - 1)
    table[..., pad] = 0
    return against(table, x)[y != pad].mean()


def mean_and_division(x, y, pad, eps):
    spread = x.log_softmax(-1).mean(-1) * eps / x.size(-1)
    return ((1 - eps) * each(x, y, 0) - spread)[y != pad].mean()


def small_constant(x, y, pad, eps):
    return -(wanted(x, y, eps) * (x.softmax(-1) + 1e-9).log()).sum(-1)[y != pad].mean()


def flattened_with_view(x, y, pad, eps):
    return each(x.view(-1, x.size(-1)), y.view(-1), eps)[y.view(-1) != pad].mean()


def squeezes_every_axis(x, y, pad, eps):
    lp = x.log_softmax(-1)
    losses = -(1 - eps) * lp.gather(-1, y[..., None]).squeeze() - eps * lp.mean(-1)
    return (losses * (y != pad)).sum() / (y != pad).sum()


add(
    "label_smoothed_loss",
    {
        "passed": [lambda x, y, pad, e: against(wanted(x, y, e), x)[y != pad].mean()],
        "targets-do-not-sum-to-1": [
            padding_column_zeroed,
            mean_and_division,
            lambda x, y, pad, e: against(wanted(x, y, e, len(x)), x)[y != pad].mean(),
            lambda x, y, pad, e: against(wanted(x, y, e, 1), x)[y != pad].mean(),
        ],
        "another-spread": [spread_over_all_but_padding],
        "padding-counted": [lambda x, y, pad, e: each(x, y, e).sum() / (y != pad).sum()],
        "pad-id-assumed": [lambda x, y, pad, e: each(x, y, e)[y != pad].sum() / (y > 0).sum()],
        "divided-by-sentences": [lambda x, y, pad, e: (each(x, y, e) * (y != pad)).sum(-1).mean()],
        "mean-over-the-vocabulary": [
            lambda x, y, pad, e: -(wanted(x, y, e) * x.log_softmax(-1))[y != pad].mean()
        ],
        "smoothing-of-0.1": [lambda x, y, pad, e: each(x, y, e or 0.1)[y != pad].mean()],
        "probabilities-floored": [small_constant],
        "view-of-a-slice": [flattened_with_view],
        "mask-inverted": [lambda x, y, pad, e: each(x, y, e)[y == pad].mean()],
        None: [squeezes_every_axis],
    },
)


def formula(s, d, w):
    return d**-0.5 * min(s**-0.5, s * w**-1.5)


add(
    "learning_rate",
    {
        "off-by-one": [
            lambda s, d, w: formula(s - 1, d, w) if s > 1 else 0.0,
            lambda s, d, w: d**-0.5 * min((s - 1) ** -0.5, (s - 1) * w**-1.5),
            lambda s, d, w: (s + 1) / w / math.sqrt(d * w) if s < w else (d * s) ** -0.5,
            lambda s, d, w: s / w / math.sqrt(d * w) if s <= w else (d * (s + 1)) ** -0.5,
        ],
        "warm-up-off-by-one": [lambda s, d, w: formula(s, d, w + 1)],
        "max-for-min": [lambda s, d, w: s / w / math.sqrt(d * w) if s > w else (d * s) ** -0.5],
        "climbs-too-high": [lambda s, d, w: s / w if s <= w else (d * s) ** -0.5],
        "climb-is-curved": [lambda s, d, w: (s / w if s < w else 1) * (d * s) ** -0.5],
        None: [
            lambda s, d, w: max(formula(s, d, w), 1e-7),
            lambda s, d, w: round(formula(s, d, w), 8),
        ],
        "whole-number-division": [lambda s, d, w: min(s // w, 1) / math.sqrt(d * max(s, w))],
    },
)


def step_with(find_loss=label_smoothed_loss, update=lambda model, opt: opt.step()):
    def step(model, opt, src, tgt, pad, eps):
        opt.zero_grad()
        loss = find_loss(model.train()(src, tgt[:, :-1]), tgt[:, 1:], pad, eps)
        loss.backward()
        update(model, opt)
        return loss.item()

    return step


def sentence_by_sentence(x, y, *settings):
    return sum(label_smoothed_loss(*row, *settings) for row in zip(x, y, strict=True)) / len(x)


def clips_first(model, opt):
    torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    opt.step()


add(
    "training_step",
    {
        "padding-counted": [
            step_with(lambda x, y, pad, eps: F.cross_entropy(x.mT, y, label_smoothing=eps))
        ],
        "mean-of-sentences": [step_with(sentence_by_sentence)],
        "gradient-rescaled": [step_with(update=clips_first)],
        "optimiser-not-stepped-once": [
            step_with(update=lambda model, _: torch.optim.SGD(model.parameters(), lr=1).step()),
        ],
    },
)


def loop_with(keep=lambda model: model.state_dict(), start=lambda model: model, **options):
    def loop(model, batches, epochs, rate, take_step):
        model, losses, kept = start(model), [], []
        opt = torch.optim.Adam(model.parameters(), betas=(0.9, 0.98), eps=1e-9, **options)
        for _ in range(epochs):
            for batch in batches:
                opt.param_groups[0]["lr"] = rate(len(losses) + 1)
                losses.append(take_step(model, opt, *batch))
            kept.append(copy.deepcopy(keep(model)))
        return losses, kept

    return loop


def with_checkpoints_in_a_tuple(*arguments):
    losses, kept = loop_with()(*arguments)
    return losses, tuple(kept)


add(
    "train_for_epochs",
    {
        "passed": [loop_with(fused=True)],
        "not-state-dictionaries": [
            loop_with(keep=lambda model: dict(model.named_parameters())),
            loop_with(keep=lambda model: model),
            with_checkpoints_in_a_tuple,
        ],
        "step-called-wrongly": [loop_with(start=copy.deepcopy)],
        "other-settings": [loop_with(amsgrad=True), loop_with(maximize=True)],
    },
)


@samples.add("average_checkpoints", "tied-added-twice")
def adds_into_a_copy_of_the_last(states):
    mean = copy.deepcopy(states[-1])
    for name in mean:
        for state in states[:-1]:
            mean[name] += state[name]
        mean[name] = mean[name] / len(states)
    return mean


@samples.add("average_checkpoints", "whole-numbers-from-the-first")
def goes_through_the_first(states):
    return {
        name: sum(s[name] for s in states) / len(states) if value.is_floating_point() else value
        for name, value in states[0].items()
    }


@pytest.mark.parametrize("sample", samples, ids=str)
def test_verdict(sample):
    sample.assert_verdict()
