"""Extend: attention with linear distance biases (ALiBi; Press, Smith and Lewis, 2022).

The answer must not be in the package, so there is no reference. There are examples worked by
hand, and the properties in `alibi_weights`.
"""

from dataclasses import replace

import torch
from torch import Generator, Tensor

from course_lib.checks.engine.exercise import Case, Exercise, Part, Tensors
from course_lib.checks.engine.forms import returns
from course_lib.checks.engine.inputs import floats, in_double, normal, picture, sizes
from course_lib.checks.exercises.positions.alibi_mistakes import MISTAKES
from course_lib.checks.exercises.positions.alibi_weights import (
    each_step_costs_a_slope,
    is_attention,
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
