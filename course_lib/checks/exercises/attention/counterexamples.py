"""Find the bug: write an input on which a plausible attention function goes wrong."""

import math
from functools import partial

import torch
from torch import Tensor

from course_lib.checks.engine.counterexample import counterexample, out_of_range
from course_lib.checks.engine.forms import returns
from course_lib.model import scaled_dot_product_attention

LONGEST_AXIS = 64


# `course assign` copies both suspects into the notebook.
def first_suspect(query: Tensor, key: Tensor, value: Tensor, mask: Tensor) -> Tensor:
    scores = query @ key.transpose(-2, -1) / math.sqrt(key.size(-1))
    weights = scores.masked_fill(~mask, -10_000).softmax(dim=-1)
    return weights @ value


def second_suspect(query: Tensor, key: Tensor, value: Tensor, mask: Tensor) -> Tensor:
    scores = query @ key.transpose(-2, -1) / math.sqrt(key.size(-1))
    weights = scores.masked_fill(~mask, -math.inf).softmax(dim=-1)
    kept = weights.masked_fill(weights < 1e-5, 0)
    return kept / kept.sum(dim=-1, keepdim=True) @ value


def broken_rule(query: Tensor, key: Tensor, value: Tensor, mask: Tensor) -> str | None:
    numbers = [query, key, value]
    if not all(
        x.dim() == 2 and x.numel() and max(x.shape) <= LONGEST_AXIS for x in [*numbers, mask]
    ):
        return f"Each tensor should have two axes, with sizes from 1 to {LONGEST_AXIS}."
    (queries, d_k), keys = query.shape, len(key)
    if (key.size(1), len(value), mask.shape) != (d_k, keys, (queries, keys)):
        return "The shapes should be (queries, d_k), (keys, d_k), (keys, d_v) and (queries, keys)."
    if not all(tensor.is_floating_point() for tensor in numbers) or mask.dtype != torch.bool:
        return "The query, key and value should hold floats, such as 1.0, and the mask booleans."
    if rule := out_of_range(*numbers):
        return rule
    if not mask.any(dim=-1).all():
        return "The mask should allow each query at least one key."
    return None


against_attention = partial(
    counterexample,
    run=returns("query", "key", "value", "mask"),
    broken_rule=broken_rule,
    correct=lambda *inputs: scaled_dot_product_attention(*inputs)[0],
)
FIRST = against_attention("first_counterexample", 4, suspect=first_suspect)
SECOND = against_attention("second_counterexample", 6, suspect=second_suspect)
