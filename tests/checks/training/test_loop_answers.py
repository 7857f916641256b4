"""Answers to the step, the loop and the averaging, written as students write them."""

import copy
from types import SimpleNamespace

import pytest
import torch
import torch.nn.functional as F
from torch.optim.lr_scheduler import LambdaLR

from course_lib import label_smoothed_loss
from course_lib.checks.testing import Samples
from course_lib.training.averaging import WeightAverage

samples = Samples()
STEP, LOOP, AVERAGE = "training_step", "train_for_epochs", "average_checkpoints"


def update(optimiser, loss):
    optimiser.zero_grad(set_to_none=False)
    loss.backward()
    optimiser.step()
    return loss.item()


def shifted_loss(model, src, tgt, *settings):
    return label_smoothed_loss(model(src, tgt[:, :-1]), tgt[:, 1:], *settings)


@samples.add(STEP, "passed")
def drops_the_last_logits(model, opt, src, tgt, pad_id, eps):
    logits = model.train()(src, tgt)[:, :-1].transpose(1, 2)
    loss = F.cross_entropy(logits, tgt[:, 1:], ignore_index=pad_id, label_smoothing=eps)
    return update(opt, loss)


@samples.add(STEP, "passed")
def clears_afterwards(model, opt, *rest):
    loss = shifted_loss(model.train(), *rest)
    loss.backward()
    opt.step()
    model.zero_grad()
    return float(loss.detach())


@samples.add(STEP, "targets-not-shifted")
def same_both_sides(model, opt, src, tgt, *settings):
    return update(opt, label_smoothed_loss(model(src, tgt), tgt, *settings))


@samples.add(STEP, "shifted-backwards")
def slices_swapped(model, opt, src, tgt, *settings):
    return update(opt, label_smoothed_loss(model(src, tgt[:, 1:]), tgt[:, :-1], *settings))


@samples.add(STEP, "shifted-along-the-batch")
def time_first(model, opt, src, tgt, *settings):
    return update(opt, label_smoothed_loss(model(src, tgt[:-1]), tgt[1:], *settings))


@samples.add(STEP, "softmax-twice")
def probabilities(model, opt, *rest):
    return update(opt, shifted_loss(lambda *ids: model(*ids).softmax(-1), *rest))


@samples.add(STEP, "divided-by-sentences")
def per_sentence(model, opt, src, tgt, pad_id, eps):
    logits, settings = model(src, tgt[:, :-1]).mT, {"ignore_index": pad_id, "label_smoothing": eps}
    return update(opt, F.cross_entropy(logits, tgt[:, 1:], reduction="sum", **settings) / len(tgt))


@samples.add(STEP, "no-softmax")
def likelihood_of_logits(model, opt, src, tgt, pad_id, eps):
    logits, wanted = model(src, tgt[:, :-1]), tgt[:, 1:]
    losses = (1 - eps) * F.nll_loss(logits.mT, wanted, reduction="none") - eps * logits.mean(-1)
    return update(opt, losses[wanted != pad_id].mean())


@samples.add(STEP, "settings-not-passed-on")
def forgets_smoothing(model, opt, src, tgt, pad_id, eps):
    return update(opt, F.cross_entropy(model(src, tgt[:, :-1]).mT, tgt[:, 1:], ignore_index=pad_id))


@samples.add(STEP, "gradients-not-zeroed")
def never_clears(model, opt, *rest):
    loss = shifted_loss(model, *rest)
    loss.backward()
    opt.step()
    return loss.item()


@samples.add(STEP, "no-update")
def clears_in_between(model, opt, *rest):
    loss = shifted_loss(model, *rest)
    loss.backward()
    opt.zero_grad()
    opt.step()
    return loss.item()


@samples.add(STEP, "left-in-eval-mode")
def mode_untouched(model, opt, *rest):
    return update(opt, shifted_loss(model, *rest))


@samples.add(STEP, "loss-keeps-its-graph")
def returns_the_tensor(model, opt, *rest):
    update(opt, loss := shifted_loss(model, *rest))
    return loss


@samples.add(STEP, "view-of-a-slice")
def flattens_with_view(model, opt, src, tgt, *settings):
    logits = model(src, tgt[:, :-1]).flatten(0, 1)
    return update(opt, label_smoothed_loss(logits, tgt[:, 1:].view(-1), *settings))


@samples.add(STEP, "loss-after-the-update")
def reports_the_loss_afterwards(model, opt, *rest):
    update(opt, shifted_loss(model.train(), *rest))
    return shifted_loss(model, *rest).item()


def adam(model, **settings):
    return torch.optim.Adam(model.parameters(), betas=(0.9, 0.98), eps=1e-9, **settings)


def by_hand(model, batches, epochs, rate, take_step, number=None, opt=None, keep=copy.deepcopy):
    opt, losses, kept = opt or adam(model), [], []
    for epoch in range(epochs):
        for i, batch in enumerate(batches):
            opt.param_groups[0]["lr"] = rate(number(epoch, i) if number else len(losses) + 1)
            losses.append(take_step(model, opt, *batch))
        kept.append(keep(model.state_dict()))
    return losses, kept


def scheduled(model, batches, epochs, take_step, scheduler, each_batch=True):
    losses, kept = [], []
    for _ in range(epochs):
        for batch in batches:
            losses.append(take_step(model, scheduler.optimizer, *batch))
            if each_batch:
                scheduler.step()
        if not each_batch:
            scheduler.step()
        kept.append({name: each.clone() for name, each in model.state_dict().items()})
    return losses, kept


@samples.add(LOOP, "passed")
def counts_from_1(*arguments):
    return by_hand(*arguments)


@samples.add(LOOP, "passed")
def with_a_scheduler(model, batches, epochs, rate, take_step):
    scheduler = LambdaLR(adam(model, lr=1), lambda done: rate(done + 1))
    return scheduled(model, batches, epochs, take_step, scheduler)


@samples.add(LOOP, "times-default-rate")
def scheduler_on_the_default(model, batches, epochs, rate, take_step):
    return scheduled(model, batches, epochs, take_step, LambdaLR(adam(model), rate))


@samples.add(LOOP, "stepped-once-an-epoch")
def scheduler_in_the_outer_loop(model, batches, epochs, rate, take_step):
    scheduler = LambdaLR(adam(model, lr=1), lambda done: rate(done + 1))
    return scheduled(model, batches, epochs, take_step, scheduler, each_batch=False)


@samples.add(LOOP, "off-by-one")
def scheduler_from_0(model, batches, epochs, rate, take_step):
    return scheduled(model, batches, epochs, take_step, LambdaLR(adam(model, lr=1), rate))


@samples.add(LOOP, "count-restarts")
def enumerates_the_batches(*arguments):
    return by_hand(*arguments, lambda epoch, i: i + 1)


@samples.add(LOOP, "default-settings")
def bare_adam(model, *rest):
    return by_hand(model, *rest, opt=torch.optim.Adam(model.parameters()))


@samples.add(LOOP, "checkpoints-not-copied")
def shallow_copies(*arguments):
    return by_hand(*arguments, keep=dict)


@samples.add(LOOP, "optimiser-remade")
def new_adam_for_each_rate(model, batches, epochs, rate, take_step):
    steps = enumerate(batches * epochs, start=1)
    return [take_step(model, adam(model, lr=rate(t)), *batch) for t, batch in steps], []


@samples.add(LOOP, "rate-never-set")
def sets_an_attribute(model, batches, epochs, rate, take_step):
    opt, losses = adam(model), []
    for step, batch in enumerate(batches * epochs, start=1):
        opt.lr = rate(step)
        losses.append(take_step(model, opt, *batch))
    return losses, []


@samples.add(LOOP, "rate-never-set")
def never_counts(*arguments):
    return by_hand(*arguments, lambda epoch, i: 1)


@samples.add(LOOP, "rate-one-step-late")
def sets_the_rate_afterwards(model, batches, epochs, rate, take_step):
    opt, losses = adam(model), []
    for step, batch in enumerate(batches * epochs, start=1):
        losses.append(take_step(model, opt, *batch))
        opt.param_groups[0]["lr"] = rate(step)
    return losses, []


@samples.add(LOOP, "stepped-twice")
def steps_twice(model, batches, epochs, rate, take_step):
    def and_again(model, opt, *batch):
        loss = take_step(model, opt, *batch)
        opt.step()
        return loss

    return by_hand(model, batches, epochs, rate, and_again)


@samples.add(LOOP, None)
def multiplies_the_counters(*arguments):
    return by_hand(*arguments, lambda epoch, i: (epoch + 1) * (i + 1))


@samples.add(AVERAGE, "passed")
def running_mean(checkpoints):
    mean = {name: each.clone() for name, each in checkpoints[0].items()}
    for n, checkpoint in enumerate(checkpoints[1:], start=2):
        for name, each in checkpoint.items():
            if each.is_floating_point():
                mean[name] += (each - mean[name]) / n
            else:
                mean[name] = each
    return mean


@samples.add(AVERAGE, "passed")
def floats_over_the_last(checkpoints):
    means = as_in_the_chapter(checkpoints)
    return {k: means[k] if v.is_floating_point() else v for k, v in checkpoints[-1].items()}


@samples.add(AVERAGE, "whole-numbers-averaged")
def as_in_the_chapter(states):
    return {name: sum(s[name] for s in states) / len(states) for name in states[0]}


@samples.add(AVERAGE, "whole-numbers-averaged")
def stacked(states):
    return {name: torch.stack([s[name] for s in states]).mean(0) for name in states[0]}


@samples.add(AVERAGE, "summed")
def never_divides(states):
    return {name: sum(s[name] for s in states) for name in states[0]}


@samples.add(AVERAGE, "halved-each-time")
def pairwise(states):
    mean = states[0]
    for state in states[1:]:
        mean = {name: (mean[name] + state[name]) / 2 for name in mean}
    return mean


@samples.add(AVERAGE, "first-counted-wrongly")
def starts_from_the_first(states):
    return {k: sum((s[k] for s in states), v) / len(states) for k, v in states[0].items()}


@samples.add(AVERAGE, "mean-of-everything")
def no_axis(states):
    return {name: torch.stack([s[name] for s in states]).mean() for name in states[0]}


@samples.add(AVERAGE, "tied-added-twice")
def adds_into_a_deep_copy(states):
    mean = copy.deepcopy(states[0])
    for name in mean:
        for state in states[1:]:
            mean[name] += state[name]
        mean[name] /= len(states)
    return mean


@samples.add(AVERAGE, None)
def adds_into_the_first(states):
    for state in states[1:]:
        for name in state:
            states[0][name] += state[name]
    return {name: each / len(states) for name, each in states[0].items()}


@samples.add(AVERAGE, "refused")
def from_the_library(states):
    average = WeightAverage()
    for state in states:
        average.add(SimpleNamespace(named_parameters=state.items))
    return {name: each / average.count for name, each in average.total.items()}


@pytest.mark.parametrize("sample", samples, ids=str)
def test_verdict(sample):
    sample.assert_verdict()
