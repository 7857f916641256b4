"""Right answers, and copies of them with one slip each."""

from collections import Counter
from itertools import pairwise

import pytest
import torch

from course_lib.checks import check
from course_lib.checks.exercises.subwords.counting import count as count_pairs
from course_lib.checks.exercises.subwords.merging import merge as merge_pair
from course_lib.checks.exercises.subwords.texts import MARK
from course_lib.checks.testing import Samples

samples = Samples()


@samples.add("count_pairs", "passed")
def plain_count_pairs(words):
    counts = Counter()
    for word, n in words.items():
        for i in range(len(word) - 1):
            counts[(word[i], word[i + 1])] += n
    return counts


samples.add_slips(
    plain_count_pairs,
    ("first-pair-missed", "range(len", "range(1, len"),
    ("one-word-only", "n\n    return", "n\n        return"),
    ("missing-key", "Counter()", "{}"),
    ("list-as-key", "(word[i], word[i + 1])", "[word[i], word[i + 1]]"),
    ("pair-backwards", "], word[i + 1", " + 1], word[i"),
    ("characters-paired", ":\n        for", ':\n        word = "".join(word)\n        for'),
)


@samples.add("count_pairs", "passed")
def other_count_pairs(words):
    result = {}
    for pieces, freq in words.items():
        for a, b in pairwise(pieces):
            result[(a, b)] = result.get((a, b), 0) + freq
    return result


samples.add_slips(
    other_count_pairs,
    ("count-starts-wrongly", "), 0) +", "), 1) +"),
    ("unpacked-wrongly", ".items()", ""),
    ("wrong-amount", ") + freq", ") * freq"),
)


@samples.add("merge_pair", "passed")
def plain_merge_pair(pieces, pair):
    out, i = [], 0
    while i < len(pieces):
        if i + 1 < len(pieces) and (pieces[i], pieces[i + 1]) == pair:
            out.append(pieces[i] + pieces[i + 1])
            i += 2
        else:
            out.append(pieces[i])
            i += 1
    return out


samples.add_slips(
    plain_merge_pair,
    ("end-of-word-missed", "i + 1 < ", "i + 2 < "),
    ("joined-wrongly", "pieces[i] + pieces[i + 1]", "pair"),
    ("pieces-lost", ", 0\n    while", ", 1\n    while"),
    (
        "first-piece-kept",
        ".append(pieces[i] + pieces[i + 1])",
        " += [pieces[i], pieces[i] + pieces[i + 1]]",
    ),
    ("other-pieces-lost", "out.append(pieces[i])\n            ", ""),
)


@samples.add("merge_pair", "passed")
def other_merge_pair(pieces, pair):
    out = []
    skip = False
    for i in range(len(pieces)):
        if skip:
            skip = False
            continue
        if i < len(pieces) - 1 and pieces[i] == pair[0] and pieces[i + 1] == pair[1]:
            out.append(pair[0] + pair[1])
            skip = True
        else:
            out.append(pieces[i])
    return out


samples.add_slips(
    other_merge_pair,
    ("stops-after-a-merge", "continue", "break"),
    ("pieces-repeated", "\n        else:\n            out", "\n        out"),
    ("wrong-container", "return out\n", "return tuple(out)\n"),
)


@samples.add("learn_merges", "passed")
def plain_learn_merges(word_counts, limit):
    words = {(MARK, *w): n for w, n in word_counts.items()}
    merges = []
    for _ in range(limit):
        counts = count_pairs(words)
        if not counts:
            break
        best = min(counts, key=lambda p: (-counts[p], p))
        merges.append(best)
        words = {tuple(merge_pair(list(w), best)): n for w, n in words.items()}
    return merges


samples.add_slips(
    plain_learn_merges,
    ("one-merge-too-few", "range(limit", "range(1, limit"),
    ("merge-is-not-a-pair", "append(best)", "append(list(best))"),
    ("counts-not-compared", "-counts[p], p", "p, -counts[p]"),
    (
        "merge-is-not-a-pair",
        "min(counts, key=lambda p: (-counts[p], p))",
        "counts.most_common(1)[0]",
    ),
)


@samples.add("learn_merges", "passed")
def other_learn_merges(word_counts, limit):
    words = {}
    for w, c in word_counts.items():
        words[(MARK, *w)] = c
    merges = []
    while len(merges) < limit:
        counts = count_pairs(words)
        if len(counts) == 0:
            break
        top = max(counts.values())
        best = sorted(p for p in counts if counts[p] == top)[0]
        merges.append(best)
        new = {}
        for w, c in words.items():
            new[tuple(merge_pair(list(w), best))] = c
        words = new
    return merges


samples.add_slips(
    other_learn_merges,
    ("words-not-kept-up", "= {}\n        for", "= dict(words)\n        for"),
    (
        "counts-carried-over",
        " = []\n    while len(merges) < limit:\n        counts ",
        ", counts = [], Counter()\n    while len(merges) < limit:\n        counts +",
    ),
    ("one-merge-only", "words = new", "return merges"),
    ("merges-reordered", "return merges\n", "return sorted(merges)\n"),
)


@samples.add("encode_word", "passed")
def plain_encode_word(word, merges):
    pieces = [MARK, *word]
    for pair in merges:
        pieces = merge_pair(pieces, pair)
    return pieces


samples.add_slips(
    plain_encode_word,
    ("word-not-split", ", *word", ", word"),
    ("stops-after-one-merge", "\n        pieces =", "\n        return"),
    ("string-for-pieces", "[MARK, *word]", "MARK + list(word)"),
    ("one-merge-skipped", "merges:", "merges[1:]:"),
    ("mark-removed", "return pieces\n", "return pieces[1:]\n"),
    ("arguments-swapped", "pieces, pair", "pair, pieces"),
)


@samples.add("encode_word", "passed")
def other_encode_word(word, merges):
    pieces = list(MARK + word)
    for m in merges:
        if m in pairwise(pieces):
            pieces = merge_pair(pieces, m)
    return pieces


samples.add_slips(
    other_encode_word,
    ("pieces-pile-up", "\n            pieces = ", "\n            pieces += "),
)


@samples.add("pad_rows", "passed")
def plain_pad_rows(rows, pad_id):
    width = max(len(r) for r in rows)
    return torch.tensor([r + [pad_id] * (width - len(r)) for r in rows])


samples.add_slips(
    plain_pad_rows,
    ("too-wide", "rows)\n    return", "rows) + 1\n    return"),
    ("rows-missing", "in rows])", "in rows[-1:]])"),
    ("rows-end-to-end", "in rows])\n", "in rows]).flatten()\n"),
    ("filled-with-other-ids", "[pad_id", "r[-1:"),
)


@samples.add("pad_rows", "passed")
def other_pad_rows(rows, pad_id):
    longest = max(map(len, rows))
    out = torch.full((len(rows), longest), pad_id, dtype=torch.int64)
    for i, row in enumerate(rows):
        out[i, : len(row)] = torch.tensor(row)
    return out


samples.add_slips(
    other_pad_rows,
    ("ids-not-copied", ")\n    return", ")\n        return"),
)


@samples.add("budget_batches", "passed")
def plain_budget_batches(lengths, max_tokens):
    order = sorted(range(len(lengths)), key=lambda i: lengths[i])
    batches, cur = [], []
    for i in order:
        if cur and (len(cur) + 1) * lengths[i] > max_tokens:
            batches.append(cur)
            cur = []
        cur.append(i)
    if cur:
        batches.append(cur)
    return batches


samples.add_slips(
    plain_budget_batches,
    ("one-list-reused", "cur = []\n        ", "cur.clear()\n        "),
    ("sentences-repeated", "\n            cur = []", ""),
    ("room-left-unused", ") + 1) *", ") + 2) *"),
    ("no-sentences", ", []\n    for", ", [order.pop(0)]\n    for"),
)


@samples.add("budget_batches", "passed")
def other_budget_batches(lengths, max_tokens):
    batches = []
    batch = []
    longest = 0
    for i, n in sorted(enumerate(lengths), key=lambda x: x[1]):
        if max(longest, n) * (len(batch) + 1) <= max_tokens or not batch:
            batch.append(i)
            longest = max(longest, n)
        else:
            batches.append(batch)
            batch = [i]
            longest = n
    if batch:
        batches.append(batch)
    return batches


samples.add_slips(
    other_budget_batches,
    (
        "one-flat-list",
        "append(batch)\n            batch = [i]\n            longest = n\n    if "
        "batch:\n        batches.append",
        "extend(batch)\n            batch = [i]\n            longest = n\n    if "
        "batch:\n        batches.extend",
    ),
)


@pytest.mark.parametrize("sample", samples, ids=str)
def test_verdict(sample):
    sample.assert_verdict()


def test_feedback_shows_pairs_as_tuples():
    message = check("learn_merges", lambda word_counts, limit: [("x", "y")]).message
    assert "[('x', 'y')]" in message and "[['" not in message
