"""Answers to the padding and batching exercises, written as students write them."""

from itertools import zip_longest

import numpy as np
import pytest
import torch

from course_lib.checks.testing import Samples
from course_lib.data import pad, token_batches

samples = Samples()


@samples.add("pad_rows", "passed")
def filled_in(rows, pad_id):
    table = torch.full((len(rows), max(map(len, rows))), pad_id)
    for i, row in enumerate(rows):
        table[i, : len(row)] = torch.tensor(row)
    return table


@samples.add("pad_rows", "passed")
def by_columns(rows, pad_id):
    return torch.tensor(list(zip_longest(*rows, fillvalue=pad_id))).T


@samples.add("pad_rows", "pad-id-assumed")
def zeros(rows, pad_id):
    return torch.tensor([row + [0] * (max(map(len, rows)) - len(row)) for row in rows])


@samples.add("pad_rows", "padded-in-front")
def on_the_left(rows, pad_id):
    return torch.tensor([[pad_id] * (max(map(len, rows)) - len(row)) + row for row in rows])


@samples.add("pad_rows", "rows-cut-short")
def max_of_the_lists(rows, pad_id):
    return filled_in(rows, pad_id)[:, : len(max(rows))]


@samples.add("pad_rows", "rows-reordered")
def longest_on_top(rows, pad_id):
    return filled_in(sorted(rows, key=lambda row: -len(row)), pad_id)


@samples.add("pad_rows", "length-first")
def not_turned_back(rows, pad_id):
    return torch.tensor(list(zip_longest(*rows, fillvalue=pad_id)))


@samples.add("pad_rows", "ids-not-int64")
def capital_t(rows, pad_id):
    return torch.Tensor(filled_in(rows, pad_id).tolist())


@samples.add("pad_rows", None)
def extended_in_place(rows, pad_id):
    for row in rows:
        row += [pad_id] * (max(map(len, rows)) - len(row))
    return torch.tensor(rows)


@samples.add("pad_rows", "refused")
def from_torch(rows, pad_id):
    return torch.nn.utils.rnn.pad_sequence(list(map(torch.tensor, rows)), True, pad_id)


@samples.add("pad_rows", "refused")
def from_the_library(rows, pad_id):
    return pad(rows)


def batcher(
    name,
    verdict,
    order=lambda lengths: sorted(range(len(lengths)), key=lambda i: lengths[i]),
    is_full=lambda held, new, budget: held and (len(held) + 1) * max(*held, new) > budget,
    restart=lambda index: [index],
    finish=lambda batches, batch: [*batches, batch] if batch else batches,
):
    """The usual loop, with one of its lines written in another way."""

    def answer(lengths, max_tokens):
        batches, batch = [], []
        for i in order(lengths):
            if is_full([lengths[j] for j in batch], lengths[i], max_tokens):
                batches.append(batch)
                batch = restart(i)
            else:
                batch.append(i)
        return finish(batches, batch)

    answer.__name__ = name
    return samples.add("budget_batches", verdict)(answer)


usual = batcher("usual", "passed")
batcher("ties_reversed", "passed", order=lambda lengths: np.argsort(-np.array(lengths))[::-1])
batcher("never_closed", "last-batch-dropped", finish=lambda batches, batch: batches)
batcher("starts_empty", "sentence-lost-at-cut", restart=lambda index: [])
batcher("at_least", "exact-fit-refused", is_full=lambda h, n, most: h and (len(h) + 1) * n >= most)
batcher("as_it_is", "checked-too-late", is_full=lambda h, n, most: len(h) * n > most)
batcher("by_the_sum", "padding-not-counted", is_full=lambda h, n, most: h and sum(h) + n > most)
batcher("stale", "old-width", is_full=lambda h, n, most: h and (len(h) + 1) * max(h) > most)
batcher("as_given", "not-sorted", order=lambda lengths: range(len(lengths)))
batcher("descending", "longest-first", order=lambda lengths: np.argsort(lengths)[::-1])
batcher("unguarded", "empty-batch", is_full=lambda h, n, most: (len(h) + 1) * n > most)
batcher("always_closed", "empty-batch", finish=lambda batches, batch: [*batches, batch])
batcher("counts_sentences", "size-is-no-product", is_full=lambda h, n, most: len(h) == most)


@samples.add("budget_batches", "passed")
def by_slicing(lengths, max_tokens):
    left, batches = torch.tensor(lengths).argsort().tolist(), []
    while left:
        size = max(1, sum(n * lengths[i] <= max_tokens for n, i in enumerate(left, 1)))
        batches, left = [left[:size][::-1], *batches], left[size:]
    return batches


@samples.add("budget_batches", "lengths-for-indices")
def the_lengths_themselves(lengths, max_tokens):
    return [[lengths[i] for i in batch] for batch in usual(lengths, max_tokens)]


@samples.add("budget_batches", "indices-of-sorted-list")
def sorted_in_place(lengths, max_tokens):
    lengths.sort()
    return usual(lengths, max_tokens)


@samples.add("budget_batches", "long-sentences-dropped")
def filtered(lengths, max_tokens):
    return [b for b in usual(lengths, max_tokens) if all(lengths[i] <= max_tokens for i in b)]


@samples.add("budget_batches", "one-in-each-batch")
def one_sentence_each(lengths, max_tokens):
    return [[i] for i in range(len(lengths))]


@samples.add("budget_batches", "refused")
def handed_over(lengths, max_tokens):
    return token_batches(lengths, max_tokens)


@pytest.mark.parametrize("sample", samples, ids=str)
def test_verdict(sample):
    sample.assert_verdict()
