"""More answers to the rebuild exercises, most of them written without sight of the checks."""

import re
from collections import Counter
from itertools import pairwise

import pytest
import torch

from course_lib.checks import check
from course_lib.checks.testing import Samples

samples = Samples()


@samples.add("count_pairs", "count-overwritten")
def updated_word_by_word(words):
    counts = {}
    for word, n in words.items():
        counts.update({pair: places * n for pair, places in Counter(pairwise(word)).items()})
    return counts


@samples.add("merge_pair", "passed")
def recursive(pieces, pair):
    if len(pieces) < 2:
        return pieces
    if tuple(pieces[:2]) == pair:
        return ["".join(pair), *recursive(pieces[2:], pair)]
    return pieces[:1] + recursive(pieces[1:], pair)


@samples.add("merge_pair", "next-place-skipped")
def moves_on_by_two_in_the_shorter_list(pieces, pair):
    out, i = list(pieces), 0
    while i < len(out) - 1:
        if (out[i], out[i + 1]) == pair:
            out[i : i + 2] = ["".join(pair)]
            i += 1
        i += 1
    return out


@samples.add("merge_pair", "pattern-not-escaped")
def raw_replacement(pieces, pair):
    pattern = re.compile(r"(?<!\S)" + re.escape(" ".join(pair)) + r"(?!\S)")
    return pattern.sub("".join(pair), " ".join(pieces)).split()


def learn(word_counts, limit, mark="▁", keep_counts=True):
    words, merges = [([mark, *word], n) for word, n in word_counts.items()], []
    for _ in range(limit):
        counts = Counter()
        for pieces, n in words:
            for pair in pairwise(pieces):
                counts[pair] += n
        if counts:
            merges.append(max(sorted(counts), key=counts.get))
            words = [
                (recursive(pieces, merges[-1]), n if keep_counts else 1) for pieces, n in words
            ]
    return merges


@samples.add("learn_merges", "underscore-for-mark")
def typed_by_eye(word_counts, limit):
    return learn(word_counts, limit, mark="_")


@samples.add("learn_merges", "word-counts-ignored")
def counts_lost_after_the_first_merge(word_counts, limit):
    return learn(word_counts, limit, keep_counts=False)


@samples.add("encode_word", "one-pass")
def letter_by_letter(word, merges):
    out = ["▁"]
    for letter in word:
        if (out[-1], letter) in merges:
            out[-1] += letter
        else:
            out.append(letter)
    return out


@samples.add("pad_rows", "ragged-rows")
def length_of_the_greatest_list(rows, pad_id):
    return torch.tensor([row + [pad_id] * (len(max(rows)) - len(row)) for row in rows])


@samples.add("budget_batches", "index-of-first-equal")
def looks_each_length_up(lengths, max_tokens):
    batches = []
    for length in sorted(lengths):
        if not batches or (len(batches[-1]) + 1) * length > max_tokens:
            batches.append([])
        batches[-1].append(lengths.index(length))
    return batches


@pytest.mark.parametrize("sample", samples, ids=str)
def test_verdict(sample):
    sample.assert_verdict()


def test_counts_are_shown_with_pairs_for_keys():
    assert "{('a', 'b'): 2, ('c', 'a'): 1}" in check("count_pairs", updated_word_by_word).message
