"""Answers to clipping and to Adam by hand. They live here because they give those away."""

import pytest
import torch

from course_lib.checks.testing import Samples

samples = Samples()
CLIP, ADAM = "clip_by_global_norm", "adamw_step"


def length(gradients):
    return torch.cat([g.flatten() for g in gradients]).norm()


@samples.add(CLIP, "passed")
def with_a_branch(gradients, limit):
    norm = length(gradients)
    return gradients if norm <= limit else [g / norm * limit for g in gradients]


@samples.add(CLIP, "passed")
def norm_of_norms(gradients, limit):
    norm = torch.stack([g.norm() for g in gradients]).norm()
    return [g * (limit / (norm + 1e-6)).clamp(max=1) for g in gradients]


@samples.add(CLIP, "refused")
def clipped_by_torch(gradients, limit):
    holders = [torch.zeros_like(g, requires_grad=True) for g in gradients]
    for holder, g in zip(holders, gradients, strict=True):
        holder.grad = g.clone()
    torch.nn.utils.clip_grad_norm_(holders, limit)
    return [holder.grad for holder in holders]


@samples.add(CLIP, "each-tensor-alone")
def one_at_a_time(gradients, limit):
    return [g * limit / g.norm() if g.norm() > limit else g for g in gradients]


@samples.add(CLIP, "clipped-by-value")
def clamped(gradients, limit):
    return [g.clamp(-limit, limit) for g in gradients]


@samples.add(CLIP, "norms-added")
def sum_of_norms(gradients, limit):
    return [g * min(1, limit / sum(h.norm() for h in gradients)) for g in gradients]


@samples.add(CLIP, "always-rescaled")
def no_test(gradients, limit):
    return [g * limit / length(gradients) for g in gradients]


@samples.add(CLIP, "always-rescaled")
def no_test_but_an_epsilon(gradients, limit):
    return [g * limit / (length(gradients) + 1e-6) for g in gradients]


@samples.add(CLIP, "divided-by-zero")
def direction_times_length(gradients, limit):
    norm = length(gradients)
    return [g / norm * min(norm, limit) for g in gradients]


@samples.add(CLIP, "unit-length")
def to_a_length_of_1(gradients, limit):
    return [g / length(gradients) for g in gradients] if length(gradients) > limit else gradients


@samples.add(ADAM, "passed")
def sums_and_total_weights(p, g, state, rate, betas, eps, decay):
    sums = [b * s + x for b, s, x in zip(betas, state[0], (g, g * g), strict=True)] if state else []
    weights = [b * w + 1 for b, w in zip(betas, state[1], strict=True)] if state else [1, 1]
    m, v = sums = sums or [g, g * g]
    step = m / weights[0] / ((v / weights[1]) ** 0.5 + eps)
    return p - rate * (step + decay * p), (sums, weights)


@samples.add(ADAM, "passed")
def dictionary_changed_in_place(p, g, state, rate, betas, eps, decay):
    state = state or {"t": 0, "m": torch.zeros_like(p), "v": torch.zeros_like(p)}
    state["t"] += 1
    m = state["m"].lerp_(g, 1 - betas[0]) / (1 - betas[0] ** state["t"])
    v = state["v"].lerp_(g * g, 1 - betas[1]) / (1 - betas[1] ** state["t"])
    return torch.addcdiv(p - rate * decay * p, m, v.sqrt() + eps, value=-rate), state


@samples.add(ADAM, "refused")
def stepped_by_torch(p, g, state, rate, betas, eps, decay):
    p = p.clone()
    p.grad = g
    torch.optim.AdamW([p], rate, betas, eps, decay).step()
    return p, ()


def averages(g, state, betas):
    """The uncorrected averages, the corrected ones, and the count."""
    m, v, t = state or (0, 0, 0)
    m, v, t = betas[0] * m + (1 - betas[0]) * g, betas[1] * v + (1 - betas[1]) * g**2, t + 1
    return m, v, m / (1 - betas[0] ** t), v / (1 - betas[1] ** t), t


@samples.add(ADAM, "no-correction")
def as_in_the_chapter(p, g, state, rate, betas, eps, decay):
    m, v, _, _, t = averages(g, state, betas)
    return p - rate * m / (v.sqrt() + eps), (m, v, t)


@samples.add(ADAM, "one-average-corrected")
def square_left_alone(p, g, state, rate, betas, eps, decay):
    m, v, m_hat, _, t = averages(g, state, betas)
    return p - rate * m_hat / (v.sqrt() + eps), (m, v, t)


@samples.add(ADAM, "eps-inside-root")
def like_layer_norm(p, g, state, rate, betas, eps, decay):
    m, v, m_hat, v_hat, t = averages(g, state, betas)
    return p - rate * m_hat * (v_hat + eps).rsqrt(), (m, v, t)


@samples.add(ADAM, "eps-before-correction")
def correction_in_the_rate(p, g, state, rate, betas, eps, decay):
    m, v, _, _, t = averages(g, state, betas)
    rate = rate * (1 - betas[1] ** t) ** 0.5 / (1 - betas[0] ** t)
    return p - rate * m / (v.sqrt() + eps), (m, v, t)


@samples.add(ADAM, "no-root")
def over_the_square(p, g, state, rate, betas, eps, decay):
    m, v, m_hat, v_hat, t = averages(g, state, betas)
    return p - rate * m_hat / (v_hat + eps), (m, v, t)


@samples.add(ADAM, "uphill")
def plus(p, g, state, rate, betas, eps, decay):
    m, v, m_hat, v_hat, t = averages(g, state, betas)
    return p + rate * m_hat / (v_hat.sqrt() + eps), (m, v, t)


@samples.add(ADAM, "state-forgotten")
def only_this_gradient(p, g, state, rate, betas, eps, decay):
    return p - rate * g / (g.abs() + eps), state


@samples.add(ADAM, "count-stuck")
def count_not_stored(p, g, state, rate, betas, eps, decay):
    m, v, m_hat, v_hat, _ = averages(g, state, betas)
    return p - rate * m_hat / (v_hat.sqrt() + eps), (m, v, 0)


@samples.add(ADAM, "started-from-first-gradient")
def seeded(p, g, state, rate, betas, eps, decay):
    return as_in_the_chapter(p, g, state or (g, g**2, 0), rate, betas, eps, decay)


@samples.add(ADAM, "corrected-twice")
def hats_stored(p, g, state, rate, betas, eps, decay):
    _, _, m, v, t = averages(g, state, betas)
    return p - rate * m / (v.sqrt() + eps), (m, v, t)


@samples.add(ADAM, "decay-ignored")
def plain_adam(p, g, state, rate, betas, eps, decay):
    m, v, m_hat, v_hat, t = averages(g, state, betas)
    return p - rate * m_hat / (v_hat.sqrt() + eps), (m, v, t)


@samples.add(ADAM, "decay-in-gradient")
def l2_penalty(p, g, state, rate, betas, eps, decay):
    return plain_adam(p, g + decay * p, state, rate, betas, eps, 0)


@samples.add(ADAM, "decay-without-rate")
def fixed_share(p, g, state, rate, betas, eps, decay):
    return plain_adam(p * (1 - decay), g, state, rate, betas, eps, 0)


@samples.add(ADAM, "decay-after-step")
def shrinks_last(p, g, state, rate, betas, eps, decay):
    p, state = plain_adam(p, g, state, rate, betas, eps, 0)
    return p - rate * decay * p, state


@samples.add(ADAM, "wrong-betas")
def betas_swapped(p, g, state, rate, betas, eps, decay):
    return sums_and_total_weights(p, g, state, rate, betas[::-1], eps, decay)


@samples.add(ADAM, "state-grows")
def keeps_every_gradient(p, g, state, rate, betas, eps, decay):
    history, inner = [*(state or []), g], None
    for each in history:
        moved, inner = sums_and_total_weights(p, each, inner, rate, betas, eps, decay)
    return moved, history


@pytest.mark.parametrize("sample", samples, ids=str)
def test_verdict(sample):
    sample.assert_verdict()
