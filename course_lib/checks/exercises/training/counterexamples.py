"""Find the bug: write a batch on which a plausible loss goes wrong."""

from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from course_lib.checks.engine.counterexample import counterexample
from course_lib.checks.engine.forms import returns
from course_lib.training import label_smoothed_loss

LARGEST_LOGIT = 100
LONGEST_AXIS = 64


# `course assign` copies both suspects into the notebook.
def accumulating_suspect(logits: Tensor, targets: Tensor) -> Tensor:
    losses = []
    for start in range(0, len(targets), 2):
        scores, wanted = logits[start : start + 2], targets[start : start + 2]
        loss = F.cross_entropy(scores.flatten(0, 1), wanted.flatten(), ignore_index=0)
        losses.append(loss * len(wanted) / len(targets))
    return torch.stack(losses).sum()


def counting_suspect(logits: Tensor, targets: Tensor) -> Tensor:
    losses = F.cross_entropy(logits.transpose(1, 2), targets, ignore_index=0, reduction="none")
    return losses.sum() / losses.count_nonzero().clamp(min=1)


def broken_rule(logits: Tensor, targets: Tensor) -> str | None:
    if logits.dim() != 3 or targets.shape != logits.shape[:2]:
        return "The shapes should be (batch, length, vocab_size) and (batch, length)."
    if not logits.numel() or max(logits.shape) > LONGEST_AXIS:
        return f"Every size should be from 1 to {LONGEST_AXIS}."
    if not logits.is_floating_point() or targets.dtype != torch.int64:
        return "The logits should hold floats, such as 1.0, and the targets `torch.int64` ids."
    if not logits.abs().max() <= LARGEST_LOGIT:
        return f"Every logit should lie between -{LARGEST_LOGIT} and {LARGEST_LOGIT}."
    if targets.min() < 0 or targets.max() >= logits.size(-1):
        return "Every target should be an id from 0 to vocab_size - 1."
    if not targets.any(dim=-1).all():
        return "Every sentence should have at least one real token."
    return None


against_the_loss = partial(
    counterexample,
    run=returns("logits", "targets"),
    broken_rule=broken_rule,
    correct=partial(label_smoothed_loss, pad_id=0, smoothing=0.0),
)
ACCUMULATION = against_the_loss("accumulation_counterexample", 4, suspect=accumulating_suspect)
COUNTING = against_the_loss("counting_counterexample", 6, suspect=counting_suspect)
