"""Right answers, and copies of them with one slip each."""

import copy
import math

import pytest
import torch
import torch.nn.functional as F

import course_lib
from course_lib import label_smoothed_loss
from course_lib.checks.testing import Samples

samples = Samples()


@samples.add("label_smoothed_loss", "passed")
def plain_label_smoothed_loss(logits, targets, pad_id, smoothing):
    lp = logits.log_softmax(-1)
    nll = -lp.gather(-1, targets.unsqueeze(-1)).squeeze(-1)
    uniform = -lp.mean(-1)
    loss = (1 - smoothing) * nll + smoothing * uniform
    mask = targets != pad_id
    return (loss * mask).sum() / mask.sum()


samples.add_slips(
    plain_label_smoothed_loss,
    ("smoothing-subtracted", " = -lp.mean", " = lp.mean"),
    ("losses-broadcast", ".squeeze(-1)", ""),
    ("index-lacks-an-axis", ".unsqueeze(-1)", ""),
    ("not-averaged", "(loss * mask).sum() / mask.sum()", "loss * mask"),
    ("smoothing-without-log-softmax", " -lp.mean", " -logits.mean"),
    (
        "classes-on-the-last-axis",
        "-lp.gather(-1, targets.unsqueeze(-1)).squeeze(-1",
        'F.nll_loss(lp, targets, reduction="none"',
    ),
    ("three-axes-assumed", ":\n    lp", ":\n    batch, length = targets.shape\n    lp"),
)


@samples.add("label_smoothed_loss", "passed")
def other_label_smoothed_loss(logits, targets, pad_id, smoothing):
    V = logits.size(-1)
    logits = logits.reshape(-1, V)
    targets = targets.reshape(-1)
    logp = F.log_softmax(logits, dim=-1)
    want = torch.full_like(logp, smoothing / V)
    want.scatter_(1, targets.unsqueeze(1), 1 - smoothing + smoothing / V)
    losses = -(want * logp).sum(dim=-1)
    return losses[targets != pad_id].mean()


samples.add_slips(
    other_label_smoothed_loss,
    ("shapes-do-not-line-up", "(dim=-1)\n    ", "(dim=0)\n    "),
)


@samples.add("learning_rate", "passed")
def plain_learning_rate(step, d_model, warmup_steps):
    if step < warmup_steps:
        return step / warmup_steps / math.sqrt(d_model * warmup_steps)
    return 1 / math.sqrt(d_model * step)


samples.add_slips(
    plain_learning_rate,
    ("fall-is-wrong", " * step)", ") * step"),
    ("climb-is-wrong", "warmup_steps / ", "warmup_steps * "),
    ("climb-upside-down", "step / warmup_steps", "warmup_steps / step"),
    ("width-in-one-piece", "(d_model * warmup_steps", "(warmup_steps"),
    ("caret-for-power", "math.sqrt(d_model * step)", "(d_model * step) ^ 0.5"),
)


@samples.add("learning_rate", "passed")
def other_learning_rate(step, d_model, warmup_steps):
    return d_model**-0.5 * min(step**-0.5, step * warmup_steps**-1.5)


samples.add_slips(
    other_learning_rate,
    ("negative-rate", "warmup_steps**", "warmup_steps * "),
)


@samples.add("training_step", "passed")
def plain_training_step(model, optimiser, source, target, pad_id, smoothing):
    model.train()
    optimiser.zero_grad()
    logits = model(source, target[:, :-1])
    loss = course_lib.label_smoothed_loss(logits, target[:, 1:], pad_id, smoothing)
    loss.backward()
    optimiser.step()
    return loss.item()


samples.add_slips(
    plain_training_step,
    ("one-side-shifted", "[:, :-1]", ""),
    (
        "backward-without-a-graph",
        "\n    loss.backward",
        "\n    loss = loss.item()\n    loss.backward",
    ),
)


@samples.add("training_step", "passed")
def other_training_step(model, optimiser, source, target, pad_id, smoothing):
    model.train()
    inp, out = target[:, :-1], target[:, 1:]
    loss = label_smoothed_loss(model(source, inp), out, pad_id, smoothing)
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
    return float(loss)


samples.add_slips(
    other_training_step,
    ("tensor-for-float", "float(loss", "loss.detach("),
    ("token-never-predicted", "1], target[:, 1:", "2], target[:, 1:-1"),
    ("source-shifted", "(source,", "(source[:, :-1],"),
)


@samples.add("train_for_epochs", "passed")
def plain_train_for_epochs(model, batches, epochs, rate, take_step):
    opt = torch.optim.Adam(model.parameters(), betas=(0.9, 0.98), eps=1e-9)
    losses, cps, t = [], [], 0
    for _e in range(epochs):
        for source, target in batches:
            t += 1
            for g in opt.param_groups:
                g["lr"] = rate(t)
            losses.append(take_step(model, opt, source, target))
        cps.append(copy.deepcopy(model.state_dict()))
    return losses, cps


samples.add_slips(
    plain_train_for_epochs,
    ("epochs-miscounted", "(epochs", "(1, epochs"),
    ("checkpoints-at-other-times", ")\n        cps", ")\n    cps"),
    ("rate-of-step-0", ", betas", ", lr=rate(0), betas"),
    (
        "step-never-taken",
        "source, target in batches:\n            t += 1\n            for g in "
        'opt.param_groups:\n                g["lr"] = rate(t)\n            '
        "losses.append(take_step(model, opt, source, target)",
        "_source, _target in batches:\n            t += 1\n            for g in "
        'opt.param_groups:\n                g["lr"] = rate(t)\n            '
        "losses.append(0.0",
    ),
    ("batches-miscounted", "batches:", "batches[1:]:"),
    ("batches-reordered", " batches:", " reversed(batches):"),
    (
        "groups-are-a-list",
        "g in opt.param_groups:\n                g",
        "_g in opt.param_groups:\n                opt.param_groups",
    ),
    ("function-for-rate", ", betas", ", lr=rate, betas"),
)


@samples.add("train_for_epochs", "passed")
def other_train_for_epochs(model, batches, epochs, rate, take_step):
    opt = torch.optim.Adam(model.parameters(), lr=1.0, betas=(0.9, 0.98), eps=1e-9)
    sched = torch.optim.lr_scheduler.LambdaLR(opt, lambda s: rate(s + 1))
    losses, checkpoints = [], []
    for _epoch in range(epochs):
        for src, tgt in batches:
            losses.append(take_step(model, opt, src, tgt))
            sched.step()
        checkpoints.append({k: v.clone() for k, v in model.state_dict().items()})
    return losses, checkpoints


samples.add_slips(
    other_train_for_epochs,
    ("results-swapped", " losses, checkpoints\n", " checkpoints, losses\n"),
    ("losses-not-per-step", ":\n        for", ":\n        losses = []\n        for"),
)


@samples.add("average_checkpoints", "passed")
def plain_average_checkpoints(checkpoints):
    out = {}
    for k, v in checkpoints[-1].items():
        if v.is_floating_point():
            out[k] = torch.stack([c[k] for c in checkpoints]).mean(0)
        else:
            out[k] = v.clone()
    return out


samples.add_slips(
    plain_average_checkpoints,
    ("precision-skipped", "is_floating_point()", "dtype == torch.float32"),
    ("precision-skipped", "is_floating_point(", "dtype in (torch.float32, torch.float64"),
    ("mean-along-another-axis", "stack([c[k]", "cat([c[k].reshape(-1, *c[k].shape[1:])"),
    ("entries-missing", "out[k] = v.clone()", "pass"),
)


@samples.add("average_checkpoints", "passed")
def other_average_checkpoints(checkpoints):
    avg = {}
    for name in checkpoints[0]:
        if checkpoints[0][name].is_floating_point():
            total = torch.zeros_like(checkpoints[0][name])
            for c in checkpoints:
                total = total + c[name]
            avg[name] = total / len(checkpoints)
        else:
            avg[name] = checkpoints[-1][name]
    return avg


samples.add_slips(
    other_average_checkpoints,
    ("wrong-divisor", "len(checkpoints)", "len(c)"),
    ("rounded-down", "total / len", "total // len"),
    ("one-checkpoint-only", "total + ", ""),
    (
        "divided-inside-the-loop",
        "total + c[name]\n            avg[name] = total / len(checkpoints)",
        "(total + c[name]) / len(checkpoints)\n            avg[name] = total",
    ),
)


@pytest.mark.parametrize("sample", samples, ids=str)
def test_verdict(sample):
    sample.assert_verdict()
