"""Answers to the prefix mask, the reach of a stack and the find-the-bug tasks."""

from functools import partial, reduce

import pytest
import torch

import course_lib
from course_lib import causal_mask, padding_mask
from course_lib.checks.testing import Samples

samples = Samples()
prefix, reach = partial(samples.add, "prefix_lm_mask"), partial(samples.add, "stack_reach")


def with_blocks(tokens, pad_id, size_of):
    mask = causal_mask(tokens.size(1)).repeat(len(tokens), 1, 1)
    for b, row in enumerate(tokens.tolist()):
        mask[b, : size_of(row), : size_of(row)] = True
    return mask & padding_mask(tokens, pad_id)


@prefix("passed")
def in_a_loop(tokens, sep, pad):
    return with_blocks(tokens, pad, lambda row: row.index(sep) + 1 if sep in row else len(row))


@prefix("passed")
def from_the_first_separator(tokens, sep, pad):
    position = torch.arange(tokens.size(1))
    end = torch.where(tokens == sep, position, tokens.size(1)).amin(1, keepdim=True)
    return (position <= torch.maximum(position, end)[..., None]) & (tokens != pad)[:, None]


@prefix("inverted")
def true_means_hidden(tokens, sep, pad):
    return ~in_a_loop(tokens, sep, pad)


@prefix("prefix-causal")
def joined_with_and(tokens, sep, pad):
    return in_a_loop(tokens, sep, pad) & causal_mask(tokens.size(1))


@prefix("everything-allowed")
def padding_joined_with_or(tokens, sep, pad):
    return in_a_loop(tokens, sep, pad) | padding_mask(tokens, pad)


@prefix("prefix-sees-target")
def rows_for_columns(tokens, sep, pad):
    in_prefix = torch.arange(tokens.size(1)) <= (tokens == sep).int().argmax(1, keepdim=True)
    return (in_prefix[..., None] | causal_mask(tokens.size(1))) & padding_mask(tokens, pad)


@prefix("separator-outside-prefix")
def before_the_separator(tokens, sep, pad):
    in_prefix = (tokens == sep).cumsum(1) == 0
    return (in_prefix[:, None] | causal_mask(tokens.size(1))) & padding_mask(tokens, pad)


@prefix("prefix-too-long")
def one_too_many(tokens, sep, pad):
    return with_blocks(tokens, pad, lambda row: row.index(sep) + 2)


@prefix("padding-left-out")
def no_padding(tokens, sep, pad):
    return in_a_loop(tokens, sep, -1)


@prefix("masks-queries")
def both_ways(tokens, sep, pad):
    return in_a_loop(tokens, sep, pad) & (tokens != pad)[..., None]


@prefix("later-separator-counts")
def last_separator(tokens, sep, pad):
    return with_blocks(tokens, pad, lambda row: len(row) - (sep in row and row[::-1].index(sep)))


@prefix("missing-separator")
def by_argmax(tokens, sep, pad):
    return with_blocks(tokens, pad, lambda row: (torch.tensor(row) == sep).int().argmax() + 1)


@prefix("rows-mixed-up")
def first_row_for_all(tokens, sep, pad):
    return in_a_loop(tokens[:1], sep, -1) & padding_mask(tokens, pad)


@prefix(None)
def floats(tokens, sep, pad):
    return in_a_loop(tokens, sep, pad).float()


def with_shortcuts(masks):
    return [mask.float() + torch.eye(len(mask)) for mask in masks]


@reach("passed")
def by_products(masks):
    return reduce(lambda below, mask: (mask @ below).clamp(max=1), with_shortcuts(masks)) > 0


@reach("passed")
def down_from_the_top(masks):
    result = torch.zeros_like(masks[0])
    for i in range(len(result)):
        seen = {i}
        for mask in reversed(masks):
            seen |= set(mask[list(seen)].nonzero()[:, 1].tolist())
        result[i, list(seen)] = True
    return result


@reach("refused")
def by_running_a_layer(masks):
    layer = course_lib.EncoderLayer(course_lib.TransformerConfig(d_model=8, d_ff=2))
    return layer(torch.ones(1, len(masks[0]), 8), masks[0])


@reach("single-step")
def union(masks):
    return reduce(torch.logical_or, masks)


@reach("layers-reversed")
def left_to_right(masks):
    return reduce(lambda below, mask: (below @ mask).clamp(max=1), with_shortcuts(masks)) > 0


@reach("transposed")
def inputs_as_rows(masks):
    return by_products(masks).T


@reach("shortcut-forgotten")
def attention_only(masks):
    return reduce(lambda below, mask: mask.float() @ below.float() > 0, masks)


@reach("route-count-overflows")
def counts_routes(masks):
    return reduce(lambda below, mask: mask @ below, with_shortcuts(masks)) > 0


@reach("too-many-hops")
def any_number_of_hops(masks):
    return by_products(masks * len(masks[0]))


X = torch.tensor([[[1.0, 0.0, 2.0, 0.0], [0.0, 3.0, 0.0, 1.0]]])
MEMORY = torch.tensor([[[2.0, 0.0, 0.0, 1.0], [0.0, 0.0, 4.0, 1.0], [1.0, 1.0, 1.0, 0.0]]])
EVERY_KEY = torch.ones(1, 1, 3, dtype=torch.bool)


@samples.add("mask_table_counterexample", "passed")
def equal_lengths():
    return X, MEMORY[:, :2], torch.tensor([[[True, False]]])


@samples.add("mask_table_counterexample", None)
def different_lengths():
    return X, MEMORY, EVERY_KEY


@samples.add("mask_table_counterexample", None)
def every_key_hidden():
    return X, MEMORY[:, :2], torch.tensor([[[False, False]]])


@samples.add("memory_mask_counterexample", "passed")
def centred_rows():
    return X, MEMORY - MEMORY.mean(-1, keepdim=True), EVERY_KEY


@samples.add("memory_mask_counterexample", None)
def random_rows():
    return (
        torch.randn(4, 5, 4),
        torch.randn(4, 5, 4),
        torch.tensor([1, 0, 1, 1, 0]).bool().repeat(4, 1, 1),
    )


@samples.add("memory_mask_counterexample", None)
def mask_without_a_query_axis():
    return X, 0 * MEMORY, EVERY_KEY[0]


@pytest.mark.parametrize("sample", samples, ids=str)
def test_verdict(sample):
    sample.assert_verdict()
