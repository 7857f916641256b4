"""Extend: attention with linear distance biases (ALiBi; Press, Smith and Lewis, 2022).

The answer must not be in the package, so there is no reference. There are examples worked by
hand, and the properties in `alibi_weights`.
"""

from dataclasses import replace
from functools import partial

import torch
from torch import Generator, Tensor

from course_lib.checks.engine.exercise import Case, Exercise, Part, Tensors
from course_lib.checks.engine.forms import returns
from course_lib.checks.engine.inputs import floats, in_double, normal, picture, sizes
from course_lib.checks.engine.mistakes import Mistakes
from course_lib.checks.exercises.positions import alibi_weights as signs
from course_lib.checks.exercises.positions.alibi_weights import (
    approaching,
    each_step_costs_a_slope,
    is_attention,
    scaled_by,
    steps_of,
)
from course_lib.model import causal_mask


def by_hand(part: str, description: str, shares: list[list[list[int]]], **given: Tensor) -> Case:
    """Every dot product is 0. With each step, head 0's weights halve and head 1's fall to a third.

    `shares` holds the weights of each head and query, in whole numbers. `given` adds or replaces
    arguments.
    """
    weights = floats([shares])
    weights = weights / weights.sum(dim=-1, keepdim=True)
    _, heads, queries, keys = weights.shape
    value = 10 * torch.arange(float(heads * keys)).view(1, heads, keys, 1)
    arguments = {
        "query": torch.zeros(1, heads, queries, 2),
        "key": torch.zeros(1, heads, keys, 2),
        "value": value,
        "slopes": floats([2, 3])[:heads].log(),
    }
    expected = {"output": weights @ value, "weights": weights}
    return Case(part, description, arguments | given, expected)


def cases(generator: Generator) -> list[Case]:
    batch, heads, queries, d_k, d_v = sizes(generator, 5)
    keys = 9 + queries

    def drawn(batch: int, heads: int, queries: int, keys: int) -> Tensors:
        steepest = min(1.5, 20 / keys)  # so that no weight rounds to 0
        return {
            "query": normal(generator, batch, heads, queries, d_k),
            "key": normal(generator, batch, heads, keys, d_k),
            "value": normal(generator, batch, heads, keys, d_v),
            "slopes": steepest * (0.2 + 0.8 * torch.rand(heads, generator=generator)),
        }

    def masked(queries: int, mask: Tensor) -> Tensors:
        return drawn(batch, heads, queries, keys) | {"mask": mask}

    padded = torch.arange(keys) < keys - torch.arange(batch).view(batch, 1, 1, 1)
    double = in_double(drawn(1, 1, 9, 9))
    halving = [[4, 2, 1], [1, 2, 1], [1, 2, 4]]
    low = by_hand(
        "low",
        "scores near -1,800, a slope of log 2 and a hidden key",
        [[[2, 1, 0], [1, 2, 0], [1, 2, 0]]],
        query=torch.full((1, 1, 3, 2), 36.0),
        key=torch.full((1, 1, 3, 2), -36.0),
        mask=picture("##.")[0],
    )
    return [
        by_hand("single", "three tokens, and a slope of log 2", [halving]),
        Case("single", "a sequence of random vectors", drawn(1, 1, keys, keys)),
        Case("single", "a sequence in double precision", double | {"mask": None}),
        Case("single", "200 tokens", drawn(1, 1, 200, 200)),
        by_hand("heads", "slopes of log 2 and log 3", [[[2, 1], [1, 2]], [[3, 1], [1, 3]]]),
        Case("heads", "a batch with several heads", drawn(batch, heads, keys, keys)),
        Case("heads", "a batch whose sizes are all the same", drawn(4, 4, 4, 4)),
        Case("heads", "a slope of 0", drawn(1, 2, 5, 5) | {"slopes": floats([0, 0.5])}),
        by_hand(
            "masked",
            "a slope of log 2, and a hidden key in the middle",
            [[[4, 0, 1], [1, 0, 1], [1, 0, 4]]],
            mask=picture("#.#")[0],
        ),
        Case("masked", "a causal mask", masked(keys, causal_mask(keys))),
        Case("masked", "a batch with a padding mask", masked(keys, padded)),
        by_hand("fewer", "one query, three keys and a slope of log 2", [[[1, 2, 4]]]),
        by_hand("fewer", "two queries and four keys", [[[1, 2, 4, 2], [1, 2, 4, 8]]]),
        Case("fewer", "a batch with fewer queries than keys", drawn(batch, heads, queries, keys)),
        Case("fewer", "fewer queries, and a mask", masked(queries, causal_mask(keys)[-queries:])),
        replace(low, tolerance=1e-3),  # float32 keeps only four decimals of such a score
    ]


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
MISTAKES.add(
    "bias-scaled",
    "Your bias is divided by √d_k along with the dot products. That scale undoes their growth with "
    "the width, and a distance does not grow with the width.",
    section="attention-scale",
    sign=steps_of(signs.scaled_with_the_scores),
)
MISTAKES.add(
    "scores-not-scaled",
    "Your bias is right, but the dot products are not divided by √d_k, as they are in plain "
    "attention.",
    section="attention-scale",
    sign=scaled_by(lambda heads, d_k, d_v: 1),
)
MISTAKES.add(
    "divided-by-d_k",
    "Your bias is right, but the dot products end up divided by d_k. Either the root is missing, "
    "or you scale twice.",
    section="attention-scale",
    sign=scaled_by(lambda heads, d_k, d_v: 1 / d_k),
)
MISTAKES.add(
    "scaled-by-another-width",
    "Your bias is right, but your scale comes from the width of the values, or of all the heads "
    "together. A dot product has only d_k terms, and they set how large it gets.",
    section="attention-scale",
    sign=scaled_by(
        lambda heads, d_k, d_v: d_v**-0.5, lambda heads, d_k, d_v: (heads * d_k) ** -0.5
    ),
)
MISTAKES.add(
    "keys-not-transposed",
    "The keys are not transposed. Each has to be a column before it can meet each query.",
    section="attention-equation",
    models=[lambda query, key, *others: query @ key],
)
MISTAKES.add(
    "softmax-axis",
    "Your weights add up to 1 along the wrong axis. Each query shares out one unit of weight among "
    "the keys, and the keys are the last axis.",
    section="softmax",
    sign=signs.shares_along_another_axis,
)
MISTAKES.add(
    "bias-after-softmax",
    "You lower the weights after the softmax, so they no longer add up to 1. What a far key loses "
    "has to go to the nearer ones, and it is the softmax that shares it out.",
    section="softmax",
    sign=signs.comes_after_the_softmax,
)
MISTAKES.add(
    "fill-too-mild",
    "Hidden scores become negative, but not negative enough. The softmax only compares scores, so "
    "when the real ones are lower still, the hidden key gets weight.",
    sign=signs.leaks_when_scores_are_low,
)
MISTAKES.add(
    "mask-ignored",
    "The mask has no effect. If you do apply it, check that you keep the result: `masked_fill` "
    "returns a new tensor and leaves the old one as it was.",
    sign=signs.ignores_the_mask,
)
MISTAKES.add(
    "mask-after-softmax",
    "You apply the mask after the softmax. By then the hidden keys have taken their share, and "
    "what is left adds up to less than 1.",
    sign=signs.masks_too_late,
)
MISTAKES.add(
    "mask-inverted",
    "You hide the keys that the mask allows, and allow those it hides. True means “may attend”.",
    sign=signs.inverts_the_mask,
)
MISTAKES.add(
    "hidden-keys-take-all",
    "Wherever a key is hidden, it takes all the weight or the softmax gives NaN, as happens when "
    "hidden scores become +inf or very large. They need a score whose exponential is 0.",
    sign=signs.hidden_keys_take_all,
)
MISTAKES.add(
    "filled-with-an-ordinary-score",
    "You replace the hidden scores with an ordinary number, such as 0 or -1e-9 (which is tiny, "
    "unlike -1e9). Its exponential is not 0, so those keys still get weight.",
    sign=signs.fills_with_an_ordinary_score,
)
MISTAKES.add(
    "queries-counted-from-zero",
    "You put the first query at position 0. With fewer queries than keys, they are the newest "
    "tokens, so it is the last query and the last key that share a position.",
    section="decoding-cache",
    sign=steps_of(signs.counted_from_zero),
)
MISTAKES.add(
    "distance-squared",
    "You square the distance. Each step should cost the same, so the bias is linear.",
    section="attention-order",
    sign=signs.near_the_start(steps_of(signs.squared)),
    part="single",
)
MISTAKES.add(
    "distance-one-out",
    "Each query's nearest key is its neighbour, and not itself. You count the queries and the keys "
    "from different starts.",
    section="attention-order",
    sign=steps_of(*(partial(signs.one_step_out, step=step) for step in (-1, 1))),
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
    sign=signs.near_the_start(signs.as_if_slopes_were(torch.ones_like, torch.reciprocal)),
    part="single",
)
MISTAKES.add(
    "scores-returned",
    "Your second result holds the scores. The weights are what the softmax makes of them.",
    section="softmax",
    sign=signs.returns_scores,
    part="single",
)
MISTAKES.add(
    "output-from-other-weights",
    "Your weights are right, but they are not what you blend the values with. Look for the scores, "
    "or weights from before the bias, in that product.",
    section="attention-equation",
    sign=signs.has_the_right_weights,
    part="single",
)
MISTAKES.add(
    "slopes-miss-their-heads",
    "One head works, but with several the slopes do not meet their own heads. Broadcasting lines "
    "shapes up from the right, and the scores have two axes after that of the heads.",
    section="multi-head-masks",
    error="must match the size|is invalid for input of size",
    sign=lambda case, results: bool(each_step_costs_a_slope(case, results)),
    misshapen=lambda case, results: True,
    part="heads",
)
MISTAKES.add(
    "queries-misplaced",
    "With fewer queries than keys, your queries stand at the wrong positions. The last query and "
    "the last key share one.",
    section="decoding-cache",
    sign=lambda case, results: bool(each_step_costs_a_slope(case, results)),
    part="fewer",
)
MISTAKES.add(
    "distances-square",
    "Your distances fit only as many queries as keys. They need a row for each query and a column "
    "for each key.",
    section="decoding-cache",
    error="must match the size",
    misshapen=lambda case, results: True,
    part="fewer",
)

EXERCISE = Exercise(
    name="alibi_attention",
    parts={
        "single": Part("one head", 4),
        "heads": Part("a slope for each head", 3),
        "masked": Part("with a mask", 3),
        "fewer": Part("fewer queries than keys", 3),
        "low": Part("very low scores", 1),
    },
    cases=cases,
    run=returns("output", "weights"),
    properties=[is_attention, each_step_costs_a_slope],
    mistakes=MISTAKES,
)
