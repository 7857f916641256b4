"""The known mistakes in the label-smoothed loss."""

from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from course_lib.checks.engine.exercise import Answer, Case, Mistake, Tensors
from course_lib.training import label_smoothed_loss

Spread = Callable[[Tensor, int, float], Tensor]  # one-hot rows, pad_id, smoothing: wanted rows


def evenly(right: Tensor, pad_id: int, smoothing: float) -> Tensor:
    return (1 - smoothing) * right + smoothing / right.size(-1)


def over_wrong_tokens(right: Tensor, pad_id: int, smoothing: float) -> Tensor:
    return _over(1 - right, right, smoothing)


def over_real_tokens(right: Tensor, pad_id: int, smoothing: float) -> Tensor:
    return _over(without(torch.ones_like(right), pad_id), right, smoothing)


def over_real_wrong_tokens(right: Tensor, pad_id: int, smoothing: float) -> Tensor:
    return _over(without(1 - right, pad_id), right, smoothing)


def without(rows: Tensor, token: int) -> Tensor:
    return rows.index_fill(-1, torch.tensor(token), 0)


def _over(chosen: Tensor, right: Tensor, smoothing: float) -> Tensor:
    return (1 - smoothing) * right + smoothing * chosen / chosen.sum(dim=-1, keepdim=True)


def variant(
    spread: Spread = evenly,
    log_probs: Callable[[Tensor], Tensor] = lambda logits: logits.log_softmax(dim=-1),
    mean: Callable[[Tensor, Tensor], Tensor] = lambda losses, real: losses[real].mean(),
    divergence: bool = False,
) -> Answer:
    """The loss with one of its steps changed."""

    def loss(logits: Tensor, targets: Tensor, pad_id: int, smoothing: float) -> Tensor:
        wanted = spread(F.one_hot(targets, logits.size(-1)).to(logits), pad_id, smoothing)
        terms = divergence * torch.xlogy(wanted, wanted) - wanted * log_probs(logits)
        return mean(terms.sum(dim=-1), targets != pad_id)

    return loss


def spread_unmasked(
    logits: Tensor, targets: Tensor, pad_id: int, smoothing: float, *, real_count: bool
) -> Tensor:
    spread = -logits.log_softmax(dim=-1).mean(dim=-1)
    count = (targets != pad_id).sum() if real_count else targets.numel()
    plain = label_smoothed_loss(logits, targets, pad_id, 0)
    return (1 - smoothing) * plain + smoothing * spread.sum() / count


def counts_ids_above_0(logits: Tensor, targets: Tensor, pad_id: int, smoothing: float) -> Tensor:
    total = label_smoothed_loss(logits, targets, pad_id, smoothing) * (targets != pad_id).sum()
    return total / targets.count_nonzero()


def on_axis_2(logits: Tensor, targets: Tensor, pad_id: int, smoothing: float) -> Tensor:
    log_probs = logits.log_softmax(dim=2)
    right = log_probs.gather(2, targets.unsqueeze(2)).squeeze(2)
    return -((1 - smoothing) * right + smoothing * log_probs.mean(dim=2))[targets != pad_id].mean()


def floored(logits: Tensor, floor: float) -> Tensor:
    return (logits.softmax(dim=-1) + floor).log()


def overflows(case: Case, results: Tensors) -> bool:
    return case.part == "extreme" and not results["loss"].isfinite()


OTHER_SPREADS = [over_wrong_tokens, over_real_tokens, over_real_wrong_tokens]


def spreading(scores: Callable[[Tensor], Tensor]) -> Answer:
    """A loss whose smoothing term averages something other than the log-probabilities."""

    def loss(logits: Tensor, targets: Tensor, pad_id: int, smoothing: float) -> Tensor:
        spread = -scores(logits).mean(dim=-1)[targets != pad_id].mean()
        return (1 - smoothing) * label_smoothed_loss(
            logits, targets, pad_id, 0
        ) + smoothing * spread

    return loss


MISTAKES = [
    Mistake(
        "softmax-twice",
        "You take a softmax and then treat its probabilities as logits. No two of those differ by "
        "more than 1, so the loss can hardly fall, however good the model becomes.",
        "training-batch-loss",
        models=[variant(log_probs=lambda logits: logits.softmax(dim=-1).log_softmax(dim=-1))],
    ),
    Mistake(
        "no-logarithm",
        "You use the probabilities where their logarithms belong. Without the logarithm, a "
        "prediction that is sure and wrong costs hardly more than one that is unsure.",
        "training-cross-entropy",
        models=[variant(log_probs=lambda logits: logits.softmax(dim=-1))],
    ),
    Mistake(
        "no-softmax",
        "You treat the logits as log-probabilities, but they have not been normalised. The model "
        "could lower this loss for ever by raising all of them together.",
        "training-cross-entropy",
        models=[variant(log_probs=lambda logits: logits)],
    ),
    Mistake(
        "softmax-over-positions",
        "Your softmax runs over the positions or the batch. The tokens of the vocabulary are what "
        "compete for probability, and they lie along the last axis.",
        "training-cross-entropy",
        models=[
            *[variant(log_probs=partial(torch.log_softmax, dim=dim)) for dim in (0, 1)],
            variant(log_probs=lambda logits: logits.flatten(0, -2).log_softmax(0).view_as(logits)),
        ],
    ),
    Mistake(
        "sign-flipped",
        "Your loss has the wrong sign. The logarithm of a probability is never positive, and a "
        "loss has to get smaller as the prediction gets better.",
        "training-cross-entropy",
        models=[variant(mean=lambda losses, real: -losses[real].mean())],
    ),
    Mistake(
        "summed",
        "You add up the tokens' losses and do not divide by the number of tokens, so the loss "
        "grows with the length of the sentences.",
        "training-batch-loss",
        models=[variant(mean=lambda losses, real: losses[real].sum())],
    ),
    Mistake(
        "not-averaged",
        "You return several losses. The result is one number, the mean over all the real tokens.",
        "training-batch-loss",
        models=[
            variant(mean=lambda losses, real: losses * real),
            variant(mean=lambda losses, real: losses[real]),
            variant(mean=lambda losses, real: losses.mean(dim=-1)),
        ],
    ),
    Mistake(
        "losses-broadcast",
        "Your losses keep the axis of size 1 that `gather` leaves, so they broadcast against a "
        "tensor that lacks it, and every position is paired with every other.",
        "training-batch-loss",
        models=[variant(mean=lambda losses, real: (losses[..., None] * real).sum() / real.sum())],
    ),
    Mistake(
        "mask-inverted",
        "Your mask picks out the padding where it should pick the real tokens. With no padding, "
        "that leaves nothing to add up or to divide by.",
        "training-batch-loss",
        models=[
            variant(mean=lambda losses, real: losses[~real].mean()),
            variant(mean=lambda losses, real: losses.sum() / (~real).sum()),
        ],
    ),
    Mistake(
        "divided-by-sentences",
        "You divide the total by the number of sentences, so the loss grows with their length. "
        "The mean is over tokens.",
        "training-batch-loss",
        models=[variant(mean=lambda losses, real: losses[real].sum() / len(real))],
    ),
    Mistake(
        "mean-over-the-vocabulary",
        "Your loss is too small by a factor of the vocabulary's size. The wanted probabilities "
        "already add up to 1, so a token's loss is a sum over the vocabulary and not a mean.",
        "training-smoothing",
        models=[variant(log_probs=lambda logits: logits.log_softmax(dim=-1) / logits.size(-1))],
    ),
    Mistake(
        "shifted-in-the-loss",
        "You mark each position against the next position's target. The targets arrive already "
        "shifted, so this asks the model for the token after next.",
        "training-batch-loss",
        models=[
            lambda logits, targets, *rest, loss=loss: loss(logits[:, :-1], targets[:, 1:], *rest)
            for loss in (variant(), label_smoothed_loss)
        ],
    ),
    Mistake(
        "smoothing-ignored",
        "Your loss is the plain cross-entropy, whatever the argument `smoothing` says.",
        "training-smoothing",
        models=[variant(lambda right, pad_id, _: right)],
    ),
    Mistake(
        "smoothing-of-0.1",
        "You smooth by the paper's 0.1 even when the argument `smoothing` is 0.",
        "training-smoothing",
        models=[variant(lambda right, pad_id, _: evenly(right, pad_id, 0.1))],
    ),
    Mistake(
        "shares-swapped",
        "You spread 1 - ε over the vocabulary and keep ε for the right token. It is the share ε "
        "that is taken away and spread.",
        "training-smoothing",
        models=[variant(lambda right, pad_id, share: evenly(right, pad_id, 1 - share))],
    ),
    Mistake(
        "smoothing-subtracted",
        "Your smoothing term has the wrong sign. It is a cross-entropy too, so its logarithms need "
        "the same minus as the right token's.",
        "training-smoothing",
        models=[spreading(lambda logits: -logits.log_softmax(dim=-1))],
    ),
    Mistake(
        "smoothing-without-log-softmax",
        "Your smoothing term averages the logits or the probabilities. Like the right token's "
        "term, it is made of log-probabilities.",
        "training-smoothing",
        models=[spreading(lambda logits: logits), spreading(partial(torch.softmax, dim=-1))],
    ),
    Mistake(
        "targets-do-not-sum-to-1",
        "Your wanted probabilities do not add up to 1. Exactly ε is taken from the right token and "
        "shared among all the tokens, and the right token gets its part of that back.",
        "training-smoothing",
        models=[
            variant(lambda right, _, e: right * (1 - e) + (1 - right) * e / right.size(-1)),
            variant(lambda right, _, e: right * (1 - e) + (1 - right) * e),
            variant(lambda right, _, e: right * (1 - e) + e / (right.size(-1) - 1)),
            variant(lambda right, _, e: right * (1 - e) + e),
            variant(lambda right, _, e: right * (1 - e)),
            variant(lambda right, _, e: right + e / right.size(-1)),
            variant(lambda right, _, e: right * (1 - e) + e / right.size(-1) ** 2),
            variant(lambda right, _, e: right * (1 - e) + e / right.size(0)),
            variant(lambda right, _, e: right * (1 - e) + e / right.size(1)),
            variant(lambda right, pad_id, e: without(evenly(right, pad_id, e), pad_id)),
        ],
    ),
    Mistake(
        "another-spread",
        "You spread ε over fewer tokens than the whole vocabulary, leaving out the right token, "
        "the padding or both. Some toolkits do, so this is a different convention. Ours is "
        "PyTorch's, in which every token gets the same share.",
        "training-smoothing",
        models=[variant(spread, divergence=kl) for spread in OTHER_SPREADS for kl in (False, True)],
    ),
    Mistake(
        "divergence",
        "You return the KL divergence, which is the cross-entropy less the entropy of the wanted "
        "probabilities. Its gradient is the same and some toolkits report it, so this is a "
        "different convention. Ours is the cross-entropy, which smoothing keeps above 0.",
        "training-smoothing",
        models=[variant(divergence=True)],
    ),
    Mistake(
        "padding-counted",
        "Padding adds to your loss, so the model would be trained to predict it. It belongs in "
        "neither the sum nor the count, and that goes for the smoothing term too.",
        "training-batch-loss",
        models=[
            variant(mean=lambda losses, real: losses.mean()),
            variant(mean=lambda losses, real: losses.sum() / real.sum()),
            partial(spread_unmasked, real_count=True),
            partial(spread_unmasked, real_count=False),
        ],
    ),
    Mistake(
        "divided-by-all-positions",
        "You leave padding out of the sum but not out of the count, so more padding makes the "
        "loss look better.",
        "training-batch-loss",
        models=[variant(mean=lambda losses, real: (losses * real).mean())],
    ),
    Mistake(
        "pad-id-assumed",
        "You take token 0 for the padding. Its id is the argument `pad_id`, and 0 may be a word.",
        "training-batch-loss",
        models=[
            lambda logits, targets, _, share: label_smoothed_loss(logits, targets, 0, share),
            counts_ids_above_0,
        ],
    ),
    Mistake(
        "mean-of-sentences",
        "You average each sentence and then average those, so a token in a short sentence counts "
        "for more than one in a long sentence. Every real token should count the same.",
        "training-batch-loss",
        models=[variant(mean=lambda losses, real: ((losses * real).sum(-1) / real.sum(-1)).mean())],
    ),
    Mistake(
        "logarithm-of-softmax",
        "Ordinary logits work, but large ones give infinity or NaN. An exponential has overflowed "
        "or a probability has rounded to 0, although its logarithm is an ordinary number. Get the "
        "logarithm without going through the probability.",
        "softmax",
        sign=overflows,
    ),
    Mistake(
        "probabilities-floored",
        "You keep the probabilities from 0 with a small constant. That caps the loss, and leaves "
        "no gradient where the model is most wrong. Get the logarithm without going through the "
        "probability.",
        "softmax",
        models=[variant(log_probs=partial(floored, floor=0.1**n)) for n in range(6, 13)],
    ),
    Mistake(
        "view-of-a-slice",
        "A slice or a transpose is not laid out in one piece, so `view` cannot flatten it. "
        "Teacher forcing gives the loss a slice of the targets.",
        "training-batch-loss",
        error=r"view size is not compatible",
    ),
    Mistake(
        "classes-on-the-last-axis",
        "`cross_entropy` and `nll_loss` look for the vocabulary on the second axis, and here it is "
        "on the last. They need a row of logits for each token.",
        "training-batch-loss",
        error="Expected target size|size mismatch .got input",
    ),
    Mistake(
        "index-lacks-an-axis",
        "`gather` and `scatter` need an index with as many axes as the logits, and the targets "
        "have one fewer.",
        "training-batch-loss",
        error="Index tensor must have the same number of dimensions",
    ),
    Mistake(
        "three-axes-assumed",
        "You count on a particular number of axes. There can be any number before the "
        "vocabulary's, so count from the end.",
        "training-batch-loss",
        models=[on_axis_2],
        error=r"values to unpack \(expected [23]|Dimension out of range",
    ),
    Mistake(
        "shapes-do-not-line-up",
        "You combine tensors whose shapes do not line up. The losses and the mask both have the "
        "shape of `targets`, so the vocabulary's axis, and no other, has to be gone before they "
        "meet.",
        "training-batch-loss",
        error="shape of the mask|The size of tensor a",
    ),
]
