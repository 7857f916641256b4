"""The known mistakes in scaled dot-product attention."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from course_lib.checks.engine.draws import are_scaled_up_alike
from course_lib.checks.engine.exercise import Answer, Case, Tensors
from course_lib.checks.engine.mistakes import Mistakes, varying
from course_lib.checks.exercises.attention import scores, softmax


def filled_with(fill: float) -> Callable[[Tensor, Tensor], Tensor]:
    return lambda scores, mask: scores.masked_fill(~mask, fill).softmax(-1)


def attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None = None,
    *,
    score: Answer = scores.scaled,
    weigh: Answer = lambda scores: scores.softmax(-1),
    weigh_masked: Answer | None = None,
) -> tuple[Tensor, Tensor]:
    """Right as it stands. Each model of a mistake replaces one step."""
    found = score(query, key)
    if mask is None:
        weights = weigh(found)
    elif weigh_masked:
        weights = weigh_masked(found, mask)
    else:
        weights = weigh(found.masked_fill(~mask, -math.inf))
    return weights @ value, weights


masking = partial(varying, attention, "weigh_masked")


def blending(way: Answer) -> Answer:
    """The right weights. `way` makes the output from them, the unmasked scores and the values."""

    def model(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None = None) -> Any:
        _, weights = attention(query, key, value, mask)
        return way(weights, scores.scaled(query, key), value), weights

    return model


def dropping(rate: float, *, of_output: bool) -> Answer:
    """Dropout that the returned weights do not show. Every probe draws the same random numbers."""

    def model(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None = None) -> Any:
        output, weights = attention(query, key, value, mask)
        return F.dropout(output, rate) if of_output else F.dropout(weights, rate) @ value, weights

    return model


def normalised(amounts: Tensor) -> Tensor:
    return amounts / amounts.sum(-1, keepdim=True)


def has_another_scale(case: Case, results: Tensors) -> bool:
    right = scores.scaled(case.arguments["query"], case.arguments["key"])
    return scores.are_rescaled(results["weights"].log(), right)


def drops_weights(case: Case, results: Tensors) -> bool:
    ratios = (results["weights"] / case.right["weights"])[results["weights"] != 0]
    return ratios.numel() == 0 or are_scaled_up_alike(ratios)


MISTAKES = Mistakes("attention-scale")
wrong_masking = MISTAKES.varying(attention, "weigh_masked")
wrong_weighing = MISTAKES.varying(attention, "weigh")
MISTAKES.extend(
    mistake.adapted(lambda model: partial(attention, score=model)) for mistake in scores.MISTAKES
)


@MISTAKES.model("scaled-by-d_v")
def scaled_by_values(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None = None) -> Any:
    """Your scale comes from the width of the values. They play no part in the scores: it is d_k,
    the width of the queries and keys, that sets how large a dot product gets."""
    return attention(query * math.sqrt(key.size(-1) / value.size(-1)), key, value, mask)


@MISTAKES.model("scaled-after-softmax")
def scaled_too_late(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None = None) -> Any:
    """You scale after the softmax. By then large scores have already made the weights too sharp,
    and dividing only stops them from adding up to 1."""
    root = math.sqrt(key.size(-1))
    output, weights = attention(query * root, key, value, mask)
    return output / root, weights / root


MISTAKES.cite("softmax")
wrong_weighing(
    "softmax-axis",
    "Your softmax runs along the wrong axis. Each query shares out one unit of weight among the "
    "keys, and the keys are the last axis of the scores.",
    *(partial(torch.softmax, dim=dim) for dim in (-2, 0, 1)),
    F.softmax,
)
wrong_weighing(
    "no-softmax",
    "You blend the values with the raw scores. Those can be negative and need not add up to 1, so "
    "they have to be turned into weights first.",
    lambda scores: scores,
)
wrong_weighing(
    "overflow",
    "Your softmax exponentiates the scores as they are, so large ones overflow and very negative "
    "ones give 0 / 0.",
    lambda scores: normalised(scores.exp()),
)
wrong_weighing(
    "one-shift-for-all",
    softmax.ONE_SHIFT,
    lambda scores: normalised((scores - scores.max()).exp()),
)
wrong_weighing(
    "softmax-twice",
    "You take the softmax twice. The second flattens the weights, and gives some back to hidden "
    "keys.",
    lambda scores: scores.softmax(-1).softmax(-1),
)
wrong_weighing(
    "log-weights",
    "You use the logarithms of the weights, as `log_softmax` gives them. A blend needs the weights "
    "themselves.",
    lambda scores: scores.log_softmax(-1),
)

MISTAKES.cite("attention-equation")


@MISTAKES.model("returns-scores")
def returns_scores(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None = None) -> Any:
    """Your output is right, but the second result holds the scores. The weights are what the
    softmax makes of them."""
    return attention(query, key, value, mask)[0], scores.scaled(query, key)


MISTAKES.add(
    "results-swapped",
    "You return the weights first. The order is the output and then the weights.",
    lambda *arguments: attention(*arguments)[::-1],
)
MISTAKES.add(
    "blends-with-scores",
    "Your weights are right, but it is the scores that you multiply the values by.",
    blending(lambda weights, scores, value: scores @ value),
)
MISTAKES.add(
    "blend-misarranged",
    "Your last step is not the matrix product of the weights, with a row for each query, and the "
    "values, with a row for each key. Look at the operator, the order and any transpose.",
    blending(lambda weights, scores, value: weights * value),
    blending(lambda weights, scores, value: value @ weights),
    blending(lambda weights, scores, value: weights.mT @ value),
    blending(lambda weights, scores, value: weights @ value.mT),
)
MISTAKES.add(
    "blends-keys",
    "Your output is a blend of the keys. Keys decide where a query looks, and values are what it "
    "gets back.",
    lambda query, key, value, mask=None: attention(query, key, key, mask),
    section="soft-lookup",
)
MISTAKES.add(
    "blends-queries",
    "You multiply the weights by the queries. It is the values that are blended.",
    lambda query, key, value, mask=None: attention(query, key, query, mask),
    section="soft-lookup",
)

MISTAKES.cite("attention-masks")
wrong_masking(
    "mask-ignored",
    "The mask has no effect. If you do apply it, check that you keep the result: `masked_fill` "
    "returns a new tensor and leaves the old one as it was.",
    lambda scores, mask: scores.softmax(-1),
)
wrong_masking(
    "mask-inverted",
    "You hide the keys that the mask allows, and allow those it hides. True means “may attend”, so "
    "the scores to get rid of are the ones where it is False.",
    lambda scores, mask: filled_with(-math.inf)(scores, ~mask),
    lambda scores, mask: filled_with(-1e9)(scores, ~mask),
    lambda scores, mask: (scores - 1e9 * mask).softmax(-1),
)
wrong_masking(
    "mask-transposed",
    "You transpose the mask. Like the scores, it already has a row for each query and a column for "
    "each key.",
    lambda scores, mask: filled_with(-math.inf)(scores, mask.mT),
    lambda scores, mask: scores.where(mask.mT, -math.inf).softmax(-1),
)
wrong_masking(
    "mask-after-softmax",
    "You apply the mask after the softmax. By then the hidden keys have taken their share of the "
    "weight, so they still affect what is left for the others.",
    lambda scores, mask: scores.softmax(-1) * mask,
    lambda scores, mask: scores.softmax(-1).masked_fill(~mask, -math.inf),
    lambda scores, mask: scores.softmax(-1).masked_fill(~mask, -1e9),
)
wrong_masking(
    "renormalised",
    "You let the hidden keys into the softmax, and then share their weight among the others. That "
    "is right on paper, but a hidden key with much the highest score rounds all the other weights "
    "to 0, and dividing by their total cannot bring them back.",
    lambda scores, mask: normalised(scores.softmax(-1) * mask),
    lambda scores, mask: normalised(scores.softmax(-1) * mask).nan_to_num(),
)
wrong_masking(
    "filled-with-zero",
    "Hidden scores become 0, or nearly 0 (note that -1e-9 is tiny, unlike -1e9). A score of 0 is "
    "an ordinary score: exp(0) is 1, so the key still gets weight.",
    filled_with(0),
)
wrong_masking(
    "filled-with-plus-infinity",
    "Hidden scores become very large and positive, so the hidden keys take all the weight or the "
    "softmax gives NaN. They need a score whose exponential is 0.",
    filled_with(math.inf),
    filled_with(1e9),
)


@MISTAKES.sign("fill-too-mild", models=masking(filled_with(-1), filled_with(-10)))
def loses_to_a_hidden_key(case: Case, results: Tensors) -> bool:
    """Hidden scores become negative, but not negative enough. The softmax only compares scores, so
    when the real ones are lower still, the hidden key wins."""
    # Only the first part that fails is diagnosed, so the mask has worked on ordinary scores.
    weights, mask = results["weights"], case.arguments.get("mask")
    return case.part == "extreme" and mask is not None and bool((weights * ~mask).max() > 1e-9)


wrong_masking(
    "mask-added",
    "You add the boolean mask to the scores. That raises the allowed ones by 1 and hides nothing.",
    lambda scores, mask: (scores + mask).softmax(-1),
)
wrong_masking(
    "zero-times-infinity",
    "You multiply the mask by infinity. Where the factor is 0 the product is NaN, not 0, and it "
    "spreads to the whole row.",
    lambda scores, mask: (scores + ~mask * -math.inf).softmax(-1),
)
MISTAKES.add(
    "mask-as-condition",
    "A tensor of many values has no one truth value, which `if` and `not` ask for. To learn "
    "whether a mask was given, compare it with None. To negate it, use `~`.",
    error="Boolean value of Tensor with more than one",
)
MISTAKES.add(
    "mask-as-index",
    "You index the scores with the mask. Indexing does not broadcast, so that works only when the "
    "two have the same shape. Arithmetic, `where` and `masked_fill` do broadcast.",
    error="The shape of the mask .* does not match the shape of the indexed tensor",
)
MISTAKES.add(
    "mask-required",
    "Your code uses the mask when there is none. When `mask` is None, every key may be attended.",
    error=r"unary ~: 'NoneType'|(masked_fill_?|where)\(\) received an .* got \((bool|NoneType)",
)
MISTAKES.add(
    "dropout",
    "You apply dropout. This function has no training mode, so the dropout would also run during "
    "translation, and the same sentence would come out differently each time.",
    section="attention-equation",
    models=[
        dropping(rate, of_output=of_output)
        for rate in (0.1, 0.2, 0.5)
        for of_output in (False, True)
    ],
    sign=drops_weights,
)
MISTAKES.add(
    "another-scale", scores.ANOTHER_SCALE, section="attention-scale", sign=has_another_scale
)
