"""What training minimises."""

from jaxtyping import Bool, Float, Int
from torch import Tensor

from course_lib.data import PAD_ID


def label_smoothed_loss(
    logits: Float[Tensor, "... vocab_size"],
    targets: Int[Tensor, "..."],
    pad_id: int,
    smoothing: float,
) -> Float[Tensor, ""]:
    """Cross-entropy against targets that spread `smoothing` evenly over the whole vocabulary.

    The mean is over real tokens. With no real token at all, the loss is 0.
    """
    real = targets != pad_id
    log_probs = logits.log_softmax(dim=-1)
    loss = -log_probs.gather(-1, (targets * real).unsqueeze(-1)).squeeze(-1)
    if smoothing:
        loss = (1 - smoothing) * loss - smoothing * log_probs.mean(dim=-1)
    return loss.where(real, 0).sum() / real.sum().clamp(min=1)


def consistency_loss(
    logits: Float[Tensor, "... vocab_size"],
    other_logits: Float[Tensor, "... vocab_size"],
    real: Bool[Tensor, "..."],
) -> Float[Tensor, ""]:
    """How far one prediction is from another, made under different dropout: KL(other ‖ this).

    The idea is R-Drop's (Liang et al., 2021). Here the other prediction is held fixed, which
    makes the gradient simply the difference between the two.
    """
    log_probs, other = logits.log_softmax(dim=-1), other_logits.detach().log_softmax(dim=-1)
    divergence = (other.exp() * (other - log_probs)).sum(dim=-1)
    return divergence.where(real, 0).sum() / real.sum().clamp(min=1)


def batch_loss(
    logits: Float[Tensor, "copies*batch target vocab_size"],
    targets: Int[Tensor, "batch target"],
    smoothing: float,
    consistency: float,
) -> Float[Tensor, ""]:
    """The loss of a batch, summed over its real tokens.

    With `consistency`, the logits are those of two copies of the batch. That loss adds to the
    gradient but not to the value, so that the curves of all runs measure the same thing.
    """
    copies = len(logits) // len(targets)
    targets = targets.repeat(copies, 1)
    real = targets != PAD_ID
    loss = label_smoothed_loss(logits, targets, PAD_ID, smoothing)
    if consistency:
        disagreement = consistency_loss(logits, logits.roll(len(logits) // 2, dims=0), real)
        loss = loss + consistency * (disagreement - disagreement.detach())
    return loss * real.sum() / copies
