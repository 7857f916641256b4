"""Find the bug: write an input on which a plausible way of adding positions goes wrong."""

from functools import partial

import torch
from torch import Tensor

import course_lib
from course_lib.checks.engine.counterexample import LARGEST_ENTRY, counterexample
from course_lib.checks.engine.forms import returns

LONGEST_AXIS = 64


# `course assign` copies both suspects into the notebook.
def add_in_blocks(x: Tensor) -> Tensor:
    _, length, d_model = x.shape
    table = course_lib.sinusoidal_positions(length, d_model)
    blocks = x.tensor_split(1 + length // 48, dim=1)
    return torch.cat([block + table[: block.size(1)] for block in blocks], dim=1)


def add_unless_padding(x: Tensor) -> Tensor:
    _, length, d_model = x.shape
    table = course_lib.sinusoidal_positions(length, d_model)
    is_token = x.sum(dim=-1, keepdim=True).abs().sign()
    return x + is_token * table


def with_positions(x: Tensor) -> Tensor:
    return x + course_lib.sinusoidal_positions(*x.shape[1:])


def with_positions_for_tokens(x: Tensor) -> Tensor:
    return torch.where(x.any(dim=-1, keepdim=True), with_positions(x), x)


def broken_rule(x: Tensor) -> str | None:
    if x.dim() != 3 or not x.numel() or max(x.shape) > LONGEST_AXIS:
        return f"The shape should be (batch, length, d_model), with sizes from 1 to {LONGEST_AXIS}."
    if not x.is_floating_point() or not x.abs().max() <= LARGEST_ENTRY:
        return f"It should hold floats, such as 1.0, between -{LARGEST_ENTRY} and {LARGEST_ENTRY}."
    return None


exposing = partial(counterexample, run=returns("x"), broken_rule=broken_rule)
BLOCKS = exposing("blockwise_sum_counterexample", 4, correct=with_positions, suspect=add_in_blocks)
PADDED = exposing(
    "padded_sum_counterexample", 6, correct=with_positions_for_tokens, suspect=add_unless_padding
)
