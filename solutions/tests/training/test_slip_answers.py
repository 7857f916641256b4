"""Right answers, and copies of them with one slip each."""

import math

import pytest
import torch
import torch.nn.functional as F

from course_lib.checks.testing import Samples

samples = Samples()


@samples.add("clip_by_global_norm", "passed")
def plain_clip_by_global_norm(gradients, max_norm):
    norm = torch.sqrt(sum((g**2).sum() for g in gradients))
    if norm <= max_norm:
        return list(gradients)
    return [g * (max_norm / norm) for g in gradients]


samples.add_slips(
    plain_clip_by_global_norm,
    (
        "root-missing",
        "torch.sqrt(sum((g**2).sum() for g in gradients)",
        "sum((g**2).sum() for g in gradients",
    ),
    ("factor-upside-down", "max_norm / norm", "norm / max_norm"),
    ("length-mismeasured", "((g**2)", "(g.abs()"),
    ("never-clipped", "norm <= ", "norm > "),
    ("shapes-differ", "sqrt(sum((g**2).sum() for g in gradients)", "stack(gradients).norm("),
)


@samples.add("adamw_step", "passed")
def plain_adamw_step(parameter, gradient, state, rate, betas, eps, decay):
    b1, b2 = betas
    m, v, t = (
        state
        if state is not None
        else (torch.zeros_like(parameter), torch.zeros_like(parameter), 0)
    )
    t += 1
    m = b1 * m + (1 - b1) * gradient
    v = b2 * v + (1 - b2) * gradient**2
    mh = m / (1 - b1**t)
    vh = v / (1 - b2**t)
    new = parameter - rate * mh / (vh.sqrt() + eps) - rate * decay * parameter
    return new, (m, v, t)


samples.add_slips(
    plain_adamw_step,
    ("correction-does-not-match", "(1 - b1) * ", ""),
    ("not-squared", "gradient**2", "gradient"),
    ("count-from-2", "), 0)\n    )", "), 1)\n    )"),
    ("decay-grows", ") - rate", ") + rate"),
    ("parameter-unchanged", "return new,", "return parameter,"),
    ("rate-missing", " rate * mh", " mh"),
)


@samples.add("adamw_step", "passed")
def other_adamw_step(parameter, gradient, state, rate, betas, eps, decay):
    if state is None:
        state = {"m": torch.zeros_like(parameter), "v": torch.zeros_like(parameter), "t": 0}
    state["t"] += 1
    state["m"] = betas[0] * state["m"] + (1 - betas[0]) * gradient
    state["v"] = betas[1] * state["v"] + (1 - betas[1]) * gradient * gradient
    m = state["m"] / (1 - betas[0] ** state["t"])
    v = state["v"] / (1 - betas[1] ** state["t"])
    p = parameter * (1 - rate * decay)
    return p - rate * m / (torch.sqrt(v) + eps), state


samples.add_slips(
    other_adamw_step,
    ("count-from-0", "= 1\n    state", "= 0\n    state"),
    (
        "later-corrections",
        ' ** state["t"])\n    v = state["v"] / (1 - betas[1] ** state["t"])',
        ') ** state["t"]\n    v = state["v"] / (1 - betas[1]) ** state["t"]',
    ),
    ("started-from-ones", 'v": torch.zeros_like(parameter), ', 'v": torch.ones_like(parameter), '),
    ("parameter-left-out", " * decay)", ") * decay"),
    ("eps-misplaced", "(torch.sqrt(v) + eps)", "torch.sqrt(v) + eps"),
    ("newest-gradient-only", "rate * m / ", "rate * gradient / "),
)


@samples.add("top_k_distillation_loss", "passed")
def plain_top_k_distillation_loss(logits, top_ids, top_probs, real, temperature):
    logits, ids, p = logits[real], top_ids[real], top_probs[real]
    lp = logits.log_softmax(-1)
    rest = lp.scatter(-1, ids, -math.inf).logsumexp(-1, keepdim=True)
    s = torch.cat([lp.gather(-1, ids), rest], -1)
    t = torch.cat([p, 1 - p.sum(-1, keepdim=True)], -1).log()
    s = (s / temperature).log_softmax(-1)
    t = (t / temperature).log_softmax(-1)
    return temperature**2 * (t.exp() * (t - s)).sum(-1).mean()


samples.add_slips(
    plain_top_k_distillation_loss,
    (
        "temperature-inverted",
        "/ temperature).log_softmax(-1)\n    t = (t /",
        "* temperature).log_softmax(-1)\n    t = (t *",
    ),
    (
        "not-rescaled",
        "(s / temperature).log_softmax(-1)\n    t = (t / temperature).log_softmax(-1)",
        "s / temperature\n    t = t / temperature",
    ),
    (
        "nan-on-ordinary-inputs",
        "real], top_ids[real], top_probs[",
        "~real], top_ids[~real], top_probs[~",
    ),
    ("logarithm-missing", ").log()", ")"),
    ("pupils-own-tokens", "top_ids[real]", "logits[real].topk(top_ids.size(-1)).indices"),
)


@samples.add("top_k_distillation_loss", "passed")
def other_top_k_distillation_loss(logits, top_ids, top_probs, real, temperature):
    z, ids, tp = logits[real], top_ids[real], top_probs[real]
    logp = F.log_softmax(z, dim=-1)
    listed = torch.gather(logp, -1, ids)
    others = torch.logsumexp(logp.scatter(-1, ids, float("-inf")), dim=-1, keepdim=True)
    pupil = F.log_softmax(torch.cat([listed, others], dim=-1) / temperature, dim=-1)
    teacher = torch.cat([tp, 1 - tp.sum(dim=-1, keepdim=True)], dim=-1) ** (1 / temperature)
    teacher = teacher / teacher.sum(dim=-1, keepdim=True)
    return F.kl_div(pupil, teacher, reduction="batchmean") * temperature**2


samples.add_slips(
    other_top_k_distillation_loss,
    ("listed-logits-not-normalised", "gather(logp,", "gather(z,"),
    ("last-outcome-lacks-an-axis", "-1, keepdim=True)]", "-1)]"),
    ("positions-mixed", "sum(dim=-1, keepdim=True)\n    ", "sum()\n    "),
)


@pytest.mark.parametrize("sample", samples, ids=str)
def test_verdict(sample):
    sample.assert_verdict()
