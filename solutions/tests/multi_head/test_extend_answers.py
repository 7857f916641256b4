"""Answers to exercises 4 to 8 of 02-multi-head. They live here because they give those away."""

import copy

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from course_lib import MultiHeadAttention, split_heads
from course_lib.checks import check
from course_lib.checks.testing import Samples

samples = Samples()


def widths(block):
    return len(block.key.bias) // block.heads, len(block.value.bias) // block.heads


def terms(block, weights, values, matrix):
    pieces = zip(values.chunk(block.heads, -1), matrix.chunk(block.heads, 1), strict=True)
    written = torch.stack([F.linear(v, w) for v, w in pieces], dim=1)
    return weights[..., None] * written[:, :, None]


@samples.add("head_contributions", "passed")
def head_by_head(block, x, context, mask):
    return terms(block, block(x, context, mask)[1], block.value(context), block.output.weight)


@samples.add("head_contributions", "passed")
def through_the_whole_layer(block, x, context, mask):
    weighted = block(x, context, mask)[1][..., None] * block.value(context)[:, None, None]
    own = torch.eye(block.heads).repeat_interleave(widths(block)[1], dim=1)
    return block.output(weighted * own[:, None, None]) - block.output.bias


@samples.add("head_contributions", "output-bias-counted")
def bias_in_every_term(block, x, context, mask):
    return head_by_head(block, x, context, mask) + block.output.bias


@samples.add("head_contributions", "value-bias-left-out")
def values_from_the_weight(block, x, context, mask):
    values = context @ block.value.weight.T
    return terms(block, block(x, context, mask)[1], values, block.output.weight)


@samples.add("head_contributions", "output-weight-transposed")
def rows_as_in_the_equation(block, x, context, mask):
    values = split_heads(block.value(context), block.heads)
    written = values @ block.output.weight.view(block.heads, -1, x.size(-1))
    return block(x, context, mask)[1][..., None] * written[:, :, None]


@samples.add("head_contributions", "mask-ignored")
def mask_not_passed(block, x, context, mask):
    return head_by_head(block, x, context, None)


@samples.add("head_contributions", None)
def shared_equally_among_keys(block, x, context, mask):
    right = head_by_head(block, x, context, mask)
    return right.mean(3, keepdim=True).expand_as(right)


@samples.add("head_contributions", None)
def heads_reversed(block, x, context, mask):
    return head_by_head(block, x, context, mask).flip(1)


@samples.add("head_contributions", None)
def bias_zeroed_in_the_block(block, x, context, mask):
    block.output.bias.data.zero_()
    return through_the_whole_layer(block, x, context, mask)


@samples.add("remove_head", "passed")
@torch.no_grad()
def into_a_new_block(block, head):
    d_k, d_v = widths(block)
    new = MultiHeadAttention(len(block.output.bias), block.heads - 1, d_k=d_k, d_v=d_v)
    for name, width in [("query", d_k), ("key", d_k), ("value", d_v)]:
        keep = torch.arange(block.heads * width) // width != head
        getattr(new, name).weight.copy_(getattr(block, name).weight[keep])
        getattr(new, name).bias.copy_(getattr(block, name).bias[keep])
    new.output.weight.copy_(block.output.weight[:, keep])
    new.output.bias.copy_(block.output.bias)
    return new


@samples.add("remove_head", "old-block-changed")
def in_place(block, head):
    def cut(t):
        width = len(t) // block.heads
        return torch.cat([t[: head * width], t[(head + 1) * width :]])

    for layer in (block.query, block.key, block.value):
        layer.weight, layer.bias = nn.Parameter(cut(layer.weight)), nn.Parameter(cut(layer.bias))
    block.output.weight = nn.Parameter(cut(block.output.weight.T).T)
    block.heads -= 1
    return block


@samples.add("remove_head", "passed")
def in_a_copy(block, head):
    return in_place(copy.deepcopy(block), head)


@samples.add("remove_head", "memory-shared")
def same_output_bias(block, head):
    new = in_a_copy(block, head)
    new.output.bias.data = block.output.bias.data
    return new


@samples.add("remove_head", "widths-not-kept")
def default_widths(block, head):
    new = MultiHeadAttention(block.query.in_features, block.heads - 1)
    new.load_state_dict(in_a_copy(block, head).state_dict())
    return new


@samples.add("remove_head", "own-class-used")
def with_the_class_from_exercise_3(block, head):
    class MultiHeadAttention(nn.Module):
        def __init__(self, d_model, heads, *, dropout=0.0):
            super().__init__()

    return MultiHeadAttention(block.query.in_features, block.heads - 1, d_k=widths(block)[0])


@samples.add("remove_head", "another-head-removed")
def always_the_last(block, head):
    return in_a_copy(block, block.heads - 1)


@samples.add("remove_head", "output-layer-trimmed")
def first_columns(block, head):
    new = in_a_copy(block, head)
    new.output.weight.data = block.output.weight[:, : len(new.value.bias)].clone()
    return new


@samples.add("remove_head", "bias-not-copied")
def fresh_output_bias(block, head):
    new = in_a_copy(block, head)
    new.output.bias = nn.Linear(*new.output.weight.T.shape).bias
    return new


@samples.add("remove_head", "nothing-copied")
def written_to_the_dictionary(block, head):
    d_k, d_v = widths(block)
    new = MultiHeadAttention(block.query.in_features, block.heads - 1, d_k=d_k, d_v=d_v)
    new.state_dict().update(in_a_copy(block, head).state_dict())
    return new


@samples.add("remove_head", "heads-not-counted-down")
def count_not_updated(block, head):
    new = in_a_copy(block, head)
    new.heads = block.heads
    return new


@samples.add("remove_head", "values-cut-in-the-wrong-place")
def values_of_the_first_heads(block, head):
    new = in_a_copy(block, head)
    new.value = in_a_copy(block, block.heads - 1).value
    return new


def grown(block, d_k, d_v, fills, scaled=("key.weight",), groups=None):
    """`fills` makes the new rows of query, key and value, and the new columns of output."""
    new, state = MultiHeadAttention(len(block.output.bias), block.heads, d_k=d_k, d_v=d_v), {}
    for name, old in block.state_dict().items():
        layer = name.split(".")[0]
        old = old * (d_k / widths(block)[0]) ** 0.5 if name in scaled else old
        if name != "output.bias":
            fill = fills[["query", "key", "value", "output"].index(layer)]
            rows = (old.T if layer == "output" else old).unflatten(0, (groups or block.heads, -1))
            room = (d_k if layer in ("query", "key") else d_v) * block.heads // len(rows)
            extra = fill(len(rows), room - rows.size(1), *rows.shape[2:])
            rows = torch.cat([rows, extra], dim=1).flatten(0, 1)
            old = rows.T if layer == "output" else rows
        state[name] = old
    new.load_state_dict(state)
    return new


HALF_RANDOM = [torch.zeros, torch.randn, torch.zeros, torch.randn]


@samples.add("widen_heads", "passed")
def keys_scaled(block, d_k, d_v):
    return grown(block, d_k, d_v, HALF_RANDOM)


@samples.add("widen_heads", "passed")
def tiny_noise_and_queries_scaled(block, d_k, d_v):
    fills = [lambda *shape: 1e-5 * torch.randn(shape), torch.zeros] * 2
    return grown(block, d_k, d_v, fills, scaled=("query.weight", "query.bias"))


@samples.add("widen_heads", "added-at-the-end")
def padded_as_one_matrix(block, d_k, d_v):
    return grown(block, d_k, d_v, [torch.zeros] * 4, groups=1)


@samples.add("widen_heads", "scale-changed")
def not_scaled(block, d_k, d_v):
    return grown(block, d_k, d_v, [torch.zeros] * 4, scaled=())


@samples.add("widen_heads", "scale-changed")
def scaled_twice(block, d_k, d_v):
    return grown(block, d_k, d_v, HALF_RANDOM, scaled=("query.weight", "query.bias", "key.weight"))


@samples.add("widen_heads", "bias-not-scaled")
def only_the_query_weight(block, d_k, d_v):
    return grown(block, d_k, d_v, HALF_RANDOM, scaled=("query.weight",))


@samples.add("widen_heads", "new-coordinates-speak")
def all_random(block, d_k, d_v):
    return grown(block, d_k, d_v, [torch.randn] * 4)


@samples.add("widen_heads", "new-coordinates-stuck")
def all_zeros(block, d_k, d_v):
    return grown(block, d_k, d_v, [torch.zeros] * 4)


@samples.add("widen_heads", "new-coordinates-are-twins")
def ones_and_zeros(block, d_k, d_v):
    return grown(block, d_k, d_v, [torch.ones, torch.zeros] * 2)


@samples.add("widen_heads", "memory-shared")
def nothing_to_do(block, d_k, d_v):
    return block if (d_k, d_v) == widths(block) else keys_scaled(block, d_k, d_v)


@samples.add("widen_heads", "new-biases-speak")
def new_values_keep_a_bias(block, d_k, d_v):
    new = keys_scaled(block, d_k, d_v)
    new.value.bias.data[new.value.bias == 0] = 1
    return new


@samples.add("widen_heads", "widths-not-passed")
def widths_swapped(block, d_k, d_v):
    return MultiHeadAttention(block.query.in_features, block.heads, d_k=d_v, d_v=d_k)


@samples.add("shortcut_counterexample", "passed")
def equal_lengths():
    return torch.randn(2, 3, 4), torch.randn(2, 3, 4)


@samples.add("shortcut_counterexample", None)
def really_self_attention():
    return (torch.randn(2, 3, 4),) * 2


@samples.add("zero_padding_counterexample", "passed")
def half_a_token_is_zero():
    return torch.ones(1, 1, 4), torch.tensor([[[1.0, 1, 0, 0], [1, 1, 1, 1]]])


@samples.add("zero_padding_counterexample", None)
def random_with_padding():
    return 10 * torch.randn(2, 5, 8), F.pad(10 * torch.randn(2, 3, 8), (0, 0, 0, 2))


@pytest.mark.parametrize("sample", samples, ids=str)
def test_verdict(sample):
    sample.assert_verdict()


@pytest.mark.parametrize(
    ("context", "rule"),
    [
        (torch.ones(1, 2), "three axes"),
        (torch.ones(1, 33, 2), "longer than 32"),
        (torch.ones(2, 1, 2), "same batch size"),
        (torch.ones(1, 1, 2, dtype=torch.long), "floats"),
        (torch.full((1, 1, 2), torch.nan), "between -100 and 100"),
        (torch.zeros(1, 1, 2), "not padding"),
    ],
)
def test_an_unfair_input_is_told_which_rule_it_breaks(context, rule):
    result = check("shortcut_counterexample", lambda: (torch.ones(1, 1, 2), context))
    assert result.points == 0 and rule in result.message
