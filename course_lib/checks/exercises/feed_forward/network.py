"""The network as its equation has it, and inputs for it. Most of these exercises use both."""

from collections.abc import Callable

import torch
from torch import Generator, Tensor

from course_lib.checks.engine.exercise import Case, Tensors
from course_lib.checks.engine.inputs import floats, in_double, normal, sizes

Activation = Callable[[Tensor], Tensor]
TOLERANCE = 1e-3  # large terms cancel in these sums, and the order of adding them is free


def network(
    x: Tensor, w1: Tensor, b1: Tensor, w2: Tensor, b2: Tensor, activation: Activation = torch.relu
) -> Tensor:
    return activation(x @ w1 + b1) @ w2 + b2


def by_hand(*tokens: list[int]) -> Tensors:
    """Three units. For the token [1, 2], their inputs are 2, -1 and 3."""
    return {
        "x": floats(tokens),
        "w1": floats([[1, 0, -1], [0, 1, 1]]),
        "b1": floats([1, -3, 2]),
        "w2": floats([[1, 0], [2, 1], [0, -2]]),
        "b2": floats([3, 1]),
    }


def drawn(generator: Generator, *leading: int, d_model: int, d_ff: int) -> Tensors:
    return {
        "x": normal(generator, *leading, d_model),
        "w1": normal(generator, d_model, d_ff),
        "b1": normal(generator, d_ff),
        "w2": normal(generator, d_ff, d_model),
        "b2": normal(generator, d_model),
    }


def matrices(generator: Generator) -> dict[str, Tensors]:
    """Inputs with a row for each token, under their descriptions."""
    tokens, d_model, d_ff = (size + 1 for size in sizes(generator, 3))
    uneven = drawn(generator, tokens, d_model=d_model, d_ff=d_ff)
    small = by_hand([1, 2])
    return {
        "one token and three units": small,
        "two tokens and three units": by_hand([1, 2], [-3, 4]),
        "one token in double precision": in_double(small),
        "tokens with large entries": by_hand([2000, -3000], [-3000, 2000]),
        "sizes that all differ": uneven,
        "sizes that are all the same": drawn(generator, 5, d_model=5, d_ff=5),
    }


def other_shapes(generator: Generator) -> dict[str, Tensors]:
    """Inputs with fewer or more leading axes than one."""
    batch, length, groups, d_model, d_ff = sizes(generator, 5)
    two = by_hand([1, 2], [-3, 4])
    return {
        "a vector with no leading axis": two | {"x": two["x"][0]},
        "a batch of two sentences": two | {"x": torch.stack([two["x"], 2 * two["x"] + 2])},
        "a batch": drawn(generator, batch, length, d_model=d_model, d_ff=d_ff),
        "a batch of one token": drawn(generator, 1, 1, d_model=d_model, d_ff=d_ff),
        "three leading axes": drawn(generator, groups, batch, length, d_model=d_model, d_ff=d_ff),
    }


def forward_cases(generator: Generator) -> list[Case]:
    """Cases for the parts "single", "batched" and "training"."""
    backward = {
        "a backward pass through one token": by_hand([1, 2]),
        "a backward pass through a batch": drawn(generator, 2, 3, d_model=4, d_ff=5),
    }
    parts = {
        "single": matrices(generator),
        "batched": other_shapes(generator),
        "training": backward,
    }
    return [
        Case(part, description, arguments, tolerance=TOLERANCE, gradients=part == "training")
        for part, inputs in parts.items()
        for description, arguments in inputs.items()
    ]
