"""More answers to the extend tasks, written without a look at the checks."""

import math

import pytest
import torch
import torch.nn.functional as F

from course_lib.checks.testing import Samples

samples = Samples()
LOSS = "top_k_distillation_loss"


@samples.add("clip_by_global_norm", "divided-by-zero")
def python_floats(gradients, limit):
    norm = math.sqrt(sum(g.square().sum().item() for g in gradients))
    return [g * min(1, limit / norm) for g in gradients]


def log_outcomes(logits, ids, probs, fill=-math.inf):
    rest = logits.scatter(-1, ids, fill).logsumexp(-1, keepdim=True)
    teacher = torch.cat([probs, 1 - probs.sum(-1, keepdim=True)], -1).log()
    return teacher, torch.cat([logits.gather(-1, ids), rest], -1)


def divergence(teacher, pupil):
    return F.kl_div(pupil.log_softmax(-1), teacher.softmax(-1), reduction="batchmean")


def filling_with(fill):
    def loss(logits, ids, probs, real, t):
        teacher, pupil = log_outcomes(logits[real], ids[real], probs[real], fill)
        return t**2 * divergence(teacher / t, pupil / t)

    return loss


samples.add(LOSS, "passed")(filling_with(torch.finfo().min))
samples.add(LOSS, None)(filling_with(-1000))
samples.add(LOSS, "rest-miscounted")(filling_with(0))


@samples.add(LOSS, "rest-left-out")
def both_rescaled(logits, ids, probs, real, t):
    return t**2 * divergence(probs[real].log() / t, logits.gather(-1, ids)[real] / t)


@samples.add(LOSS, "not-both-softened")
def pupil_as_given(logits, ids, probs, real, t):
    teacher, pupil = log_outcomes(logits[real], ids[real], probs[real])
    return t**2 * divergence(teacher / t, pupil)


@samples.add(LOSS, "passed")
def rescales_the_teacher_in_place(logits, ids, probs, real, t):
    teacher, pupil = log_outcomes(logits[real], ids[real], probs[real])
    teacher = (teacher / t).exp()
    teacher /= teacher.sum(-1, keepdim=True)
    return t**2 * F.kl_div((pupil / t).log_softmax(-1), teacher, reduction="batchmean")


@pytest.mark.parametrize("sample", samples, ids=str)
def test_verdict(sample):
    sample.assert_verdict()
