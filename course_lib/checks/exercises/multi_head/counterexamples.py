"""Find the bug: write an input on which plausible two-headed attention goes wrong."""

from functools import partial

from torch import Tensor

import course_lib
from course_lib.checks.engine.counterexample import counterexample, out_of_range
from course_lib.checks.engine.forms import returns

LONGEST_AXIS = 32


# `course assign` copies both suspects into the notebook.
def shortcut_suspect(x: Tensor, context: Tensor) -> Tensor:
    query = course_lib.split_heads(x, 2)
    is_self_attention = context.shape == x.shape
    key = query if is_self_attention else course_lib.split_heads(context, 2)
    is_real = (context != 0).any(dim=-1)
    blended, _ = course_lib.scaled_dot_product_attention(query, key, key, is_real[:, None, None])
    return course_lib.merge_heads(blended)


def zero_padding_suspect(x: Tensor, context: Tensor) -> Tensor:
    query = course_lib.split_heads(x, 2)
    key = course_lib.split_heads(context, 2)
    is_real = (key != 0).any(dim=-1)
    blended, _ = course_lib.scaled_dot_product_attention(query, key, key, is_real.unsqueeze(-2))
    return course_lib.merge_heads(blended)


def correct(x: Tensor, context: Tensor) -> Tensor:
    query, key = course_lib.split_heads(x, 2), course_lib.split_heads(context, 2)
    mask = context.any(dim=-1)[:, None, None]
    return course_lib.merge_heads(course_lib.scaled_dot_product_attention(query, key, key, mask)[0])


def broken_rule(x: Tensor, context: Tensor) -> str | None:
    both = [x, context]
    if not all(each.dim() == 3 and each.numel() for each in both):
        return "Each tensor should have three axes, none of them empty."
    if max(*x.shape, *context.shape) > LONGEST_AXIS:
        return f"No axis should be longer than {LONGEST_AXIS}."
    if (len(x), x.size(2)) != (len(context), context.size(2)) or x.size(2) % 2:
        return "The two should have the same batch size, and the same even d_model."
    if not all(each.is_floating_point() for each in both):
        return "Both tensors should hold floats, such as 1.0."
    if rule := out_of_range(*both):
        return rule
    if not context.flatten(1).any(dim=1).all():
        return "Each sentence of the context should have a token that is not padding."
    return None


against_two_heads = partial(
    counterexample, run=returns("x", "context"), broken_rule=broken_rule, correct=correct
)
SHORTCUT = against_two_heads("shortcut_counterexample", 4, suspect=shortcut_suspect)
PADDING = against_two_heads("zero_padding_counterexample", 6, suspect=zero_padding_suspect)
