"""The known mistakes in attention with linear distance biases."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from course_lib.checks.engine.exercise import Case, Sign, Tensors
from course_lib.checks.engine.mistakes import Mistakes, always, breaks, varying
from course_lib.checks.exercises.positions.alibi_weights import (
    allowed,
    approaching,
    each_step_costs_a_slope,
    gain,
    is_all_ones,
    is_attention,
    moves_by,
    plain_weights,
)
from course_lib.model import causal_mask


def with_arguments(case: Case, **changed: Any) -> Case:
    return replace(case, arguments={**case.arguments, **changed})


def steps_of(*patterns: Callable[[Case], Tensor | float]) -> Sign:
    """A sign: the weights follow one of these patterns of steps, and not the right one."""
    return lambda case, results: (
        bool(each_step_costs_a_slope(case, results))
        and any(moves_by(case, gain(case, results), pattern(case)) for pattern in patterns)
    )


def counted_from_zero(case: Case) -> Tensor:
    queries, keys = allowed(case).shape[-2:]
    return torch.where(causal_mask(keys)[:queries, 1:], 1, -1)


def scaled_by(*scales: Callable[[int, int, int], float]) -> Sign:
    """A sign: the bias is right, given one of these scales for the heads, d_k and d_v."""

    def sign(case: Case, results: Tensors) -> bool:
        _, heads, _, d_k = case.arguments["key"].shape
        d_v = case.arguments["value"].size(-1)
        gains = (gain(case, results, scale(heads, d_k, d_v)) for scale in scales)
        is_wrong = bool(each_step_costs_a_slope(case, results))
        return is_wrong and any(moves_by(case, each, approaching(case)) for each in gains)

    return sign


def squared(case: Case) -> Tensor:
    """From one key to the next, the square of the distance changes by an odd number."""
    keys = allowed(case).size(-1)
    return 2 * (torch.arange(keys)[:, None] - torch.arange(1, keys)) + 1


def one_step_out(case: Case, step: int) -> Tensor:
    keys = allowed(case).size(-1)
    return torch.where(torch.arange(keys)[:, None] + step >= torch.arange(1, keys), 1, -1)


def near_the_start(sign: Sign) -> Sign:
    """For a mistake that makes the bias so steep that far keys' weights round to 0."""

    def cropped(case: Case, results: Tensors) -> bool:
        inputs = {name: case.arguments[name][..., :4, :] for name in ("query", "key", "value")}
        return sign(with_arguments(case, **inputs), {"weights": results["weights"][..., :4, :4]})

    return cropped


def misuses_the_slopes(case: Case, results: Tensors) -> bool:
    slopes = case.arguments["slopes"]
    others = (with_arguments(case, slopes=each) for each in (slopes**0, 1 / slopes))
    is_wrong = bool(each_step_costs_a_slope(case, results))
    return is_wrong and any(not each_step_costs_a_slope(each, results) for each in others)


MISTAKES = Mistakes("attention-masks")
MISTAKES.add(
    "no-bias",
    "Your weights are those of plain attention, which ignores order. If you do compute a bias, "
    "check that it reaches the softmax, and that it differs from key to key.",
    section="attention-order",
    sign=steps_of(lambda case: 0),
)
MISTAKES.add(
    "distance-rewarded",
    "The further away a key is, the more weight you give it. Distance should lower a score.",
    section="softmax",
    sign=steps_of(lambda case: -approaching(case)),
)
MISTAKES.add(
    "signed-distance",
    "Your bias goes on rising or falling straight past the query, as it does when the distance has "
    "a sign. Code for causal models often has such a convention, since one side is hidden there. "
    "Here both sides can be seen.",
    sign=steps_of(lambda case: 1, lambda case: -1),
)

MISTAKES.cite("attention-scale")
MISTAKES.add(
    "bias-scaled",
    "Your bias is divided by √d_k along with the dot products. That scale undoes their growth with "
    "the width, and a distance does not grow with the width.",
    sign=steps_of(lambda case: approaching(case) / math.sqrt(case.arguments["key"].size(-1))),
)
MISTAKES.add(
    "scores-not-scaled",
    "Your bias is right, but the dot products are not divided by √d_k, as they are in plain "
    "attention.",
    sign=scaled_by(lambda heads, d_k, d_v: 1),
)
MISTAKES.add(
    "divided-by-d_k",
    "Your bias is right, but the dot products end up divided by d_k. Either the root is missing, "
    "or you scale twice.",
    sign=scaled_by(lambda heads, d_k, d_v: 1 / d_k),
)
MISTAKES.add(
    "scaled-by-another-width",
    "Your bias is right, but your scale comes from the width of the values, or of all the heads "
    "together. A dot product has only d_k terms, and they set how large it gets.",
    sign=scaled_by(
        lambda heads, d_k, d_v: d_v**-0.5, lambda heads, d_k, d_v: (heads * d_k) ** -0.5
    ),
)
MISTAKES.add(
    "keys-not-transposed",
    "The keys are not transposed. Each has to be a column before it can meet each query.",
    lambda query, key, *others: query @ key,
    section="attention-equation",
)


@MISTAKES.sign("softmax-axis", section="softmax")
def shares_along_another_axis(case: Case, results: Tensors) -> bool:
    """Your weights add up to 1 along the wrong axis. Each query shares out one unit of weight among
    the keys, and the keys are the last axis."""
    *others, along_keys = (is_all_ones(results["weights"].sum(dim=axis)) for axis in range(4))
    return any(others) and not along_keys


@MISTAKES.sign("bias-after-softmax", section="softmax", part="single")
def comes_after_the_softmax(case: Case, results: Tensors) -> bool:
    """You lower the weights after the softmax, so they no longer add up to 1. What a far key loses
    has to go to the nearer ones, and it is the softmax that shares it out."""
    weights = results["weights"]
    if not (weights.sum(dim=-1) < 0.999).any():
        return False
    changes = [weights - plain_weights(case), gain(case, results)]
    return any(moves_by(case, change, approaching(case)) for change in changes)


MISTAKES.cite("attention-masks")


@MISTAKES.sign("fill-too-mild", part="low")
def leaks_when_scores_are_low(case: Case, results: Tensors) -> bool:
    """Hidden scores become negative, but not negative enough. The softmax only compares scores, so
    when the real ones are lower still, the hidden key gets weight."""
    return bool((results["weights"][~allowed(case)] > 0).any())


@MISTAKES.sign("mask-ignored")
def ignores_the_mask(case: Case, results: Tensors) -> bool:
    """The mask has no effect. If you do apply it, check that you keep the result: `masked_fill`
    returns a new tensor and leaves the old one as it was."""
    unmasked = with_arguments(case, mask=None)
    return (
        not is_attention(unmasked, results)
        and not each_step_costs_a_slope(unmasked, results)
        and not allowed(case).all()
    )


@MISTAKES.sign("mask-after-softmax")
def masks_too_late(case: Case, results: Tensors) -> bool:
    """You apply the mask after the softmax. By then the hidden keys have taken their share, and
    what is left adds up to less than 1."""
    weights, has_hidden = results["weights"], ~allowed(case).all(dim=-1)
    totals = weights.sum(dim=-1)
    return (
        is_all_ones(totals[~has_hidden])
        and bool((totals[has_hidden] < 0.999).any() and not weights[~allowed(case)].any())
        and not each_step_costs_a_slope(case, results)
    )


@MISTAKES.sign("mask-inverted")
def inverts_the_mask(case: Case, results: Tensors) -> bool:
    """You hide the keys that the mask allows, and allow those it hides. True means “may attend”."""
    # A query with no hidden key is left with none at all, so its weights could be anything.
    weights, hidden = results["weights"], ~allowed(case)
    totals = (weights * hidden).sum(dim=-1)[hidden.any(dim=-1)]
    follows_the_inverse = not each_step_costs_a_slope(with_arguments(case, mask=hidden), results)
    return bool(hidden.any()) and is_all_ones(totals) and follows_the_inverse


@MISTAKES.sign("hidden-keys-take-all")
def hidden_keys_take_all(case: Case, results: Tensors) -> bool:
    """Wherever a key is hidden, it takes all the weight or the softmax gives NaN, as happens when
    hidden scores become +inf or very large. They need a score whose exponential is 0."""
    weights, hidden = results["weights"], ~allowed(case)
    has_hidden = hidden.any(dim=-1)
    totals = (weights * hidden).sum(dim=-1)[has_hidden].nan_to_num(1)
    # The other queries are unharmed, unlike when the mask is multiplied by infinity.
    return bool(hidden.any()) and is_all_ones(totals) and is_all_ones(weights[~has_hidden].sum(-1))


@MISTAKES.sign("filled-with-an-ordinary-score")
def fills_with_an_ordinary_score(case: Case, results: Tensors) -> bool:
    """You replace the hidden scores with an ordinary number, such as 0 or -1e-9 (which is tiny,
    unlike -1e9). Its exponential is not 0, so those keys still get weight."""
    # The hidden keys then weigh the same, or differ by a bias that comes afterwards.
    weights, hidden = results["weights"], ~allowed(case)
    inverse = with_arguments(case, mask=hidden)
    return (
        bool(hidden.any() and (weights[hidden] > 0).all())
        and not each_step_costs_a_slope(case, results)
        and any(moves_by(inverse, weights.log(), steps) for steps in (0, approaching(case)))
    )


MISTAKES.add(
    "queries-counted-from-zero",
    "You put the first query at position 0. With fewer queries than keys, they are the newest "
    "tokens, so it is the last query and the last key that share a position.",
    section="decoding-cache",
    sign=steps_of(counted_from_zero),
)
MISTAKES.add(
    "distance-squared",
    "You square the distance. Each step should cost the same, so the bias is linear.",
    section="attention-order",
    sign=near_the_start(steps_of(squared)),
    part="single",
)
MISTAKES.add(
    "distance-one-out",
    "Each query's nearest key is its neighbour, and not itself. You count the queries and the keys "
    "from different starts.",
    section="attention-order",
    sign=steps_of(*varying(one_step_out, "step", -1, 1)),
    part="single",
)
MISTAKES.add(
    "one-side-only",
    "Only the keys on one side of a query pay for their distance. Here both sides can be seen, and "
    "both pay.",
    sign=steps_of(
        lambda case: approaching(case).clamp(min=0), lambda case: approaching(case).clamp(max=0)
    ),
)
MISTAKES.add(
    "slope-misused",
    "Each step costs the same, but not the head's slope: you leave the slope out, or divide by it.",
    section="attention-order",
    sign=near_the_start(misuses_the_slopes),
    part="single",
)


@MISTAKES.sign("scores-returned", section="softmax", part="single")
def returns_scores(case: Case, results: Tensors) -> bool:
    """Your second result holds the scores. The weights are what the softmax makes of them."""
    return has_the_right_weights(case, {"weights": results["weights"].softmax(-1)})


@MISTAKES.sign("output-from-other-weights", section="attention-equation", part="single")
def has_the_right_weights(case: Case, results: Tensors) -> bool:
    """Your weights are right, but they are not what you blend the values with. Look for the scores,
    or weights from before the bias, in that product."""
    return is_all_ones(results["weights"].sum(-1)) and not each_step_costs_a_slope(case, results)


MISTAKES.add(
    "slopes-miss-their-heads",
    "One head works, but with several the slopes do not meet their own heads. Broadcasting lines "
    "shapes up from the right, and the scores have two axes after that of the heads.",
    section="multi-head-masks",
    error="must match the size|is invalid for input of size",
    sign=breaks(each_step_costs_a_slope),
    misshapen=always,
    part="heads",
)
MISTAKES.add(
    "queries-misplaced",
    "With fewer queries than keys, your queries stand at the wrong positions. The last query and "
    "the last key share one.",
    section="decoding-cache",
    sign=breaks(each_step_costs_a_slope),
    part="fewer",
)
MISTAKES.add(
    "distances-square",
    "Your distances fit only as many queries as keys. They need a row for each query and a column "
    "for each key.",
    section="decoding-cache",
    error="must match the size",
    misshapen=always,
    part="fewer",
)
