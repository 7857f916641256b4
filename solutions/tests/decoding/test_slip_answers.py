"""Right answers, and copies of them with one slip each."""

import math

import pytest
import torch

from course_lib.checks.testing import Samples

samples = Samples()


@samples.add("ban_repeats", "passed")
def plain_ban_repeats(prefixes, logits, n):
    out = logits.clone()
    for r, row in enumerate(prefixes.tolist()):
        tail = row[len(row) - n + 1 :]
        for i in range(len(row) - n + 1):
            if row[i : i + n - 1] == tail:
                out[r, row[i + n - 1]] = -math.inf
    return out


samples.add_slips(
    plain_ban_repeats,
    ("position-for-token", "row[i + n - 1]", "i + n - 1"),
    ("matched-token-ruled-out", "[i + n - 1]", "[i]"),
    ("past-the-end", ") - n + 1)", "))"),
    ("rows-carried-over", "out[r, row", "out[r:, row"),
    ("ending-not-compared", "row[i : i + n - 1] == tail", "True"),
    ("one-token-compared", "row[i : i + n - 1] == tail", "n == 1 or row[i + n - 2] == row[-1]"),
)


@samples.add("ban_repeats", "passed")
def other_ban_repeats(prefixes, logits, n):
    result = logits.clone()
    for r in range(prefixes.size(0)):
        seq = prefixes[r].tolist()
        grams = {tuple(seq[i : i + n]) for i in range(len(seq) - n + 1)}
        last = seq[len(seq) - (n - 1) :]
        for t in range(logits.size(1)):
            if (*last, t) in grams:
                result[r, t] = float("-inf")
    return result


samples.add_slips(
    other_ban_repeats,
    ("inverted", "in grams", "not in grams"),
    ("plus-infinity", '("-inf"', '("inf"'),
    ("runs-missed", "len(seq) - n + 1", "0, len(seq) - n + 1, n"),
)


@samples.add("force_prefix", "passed")
def plain_force_prefix(prefixes, logits, pieces, typed):
    out = logits.clone()
    for r, row in enumerate(prefixes.tolist()):
        text = "".join(pieces[t] for t in row)
        if text.startswith(typed):
            continue
        rest = typed[len(text) :]
        for t, p in enumerate(pieces):
            if not (p and (rest.startswith(p) or p.startswith(rest))):
                out[r, t] = -math.inf
    return out


samples.add_slips(
    plain_force_prefix,
    ("must-finish-the-text", "rest.startswith(p) or ", ""),
    ("rows-skipped", "continue", "break"),
    ("first-character-only", "rest.startswith(p) or p.startswith(rest)", "p[0] == rest[0]"),
)


@samples.add("force_prefix", "passed")
def other_force_prefix(prefixes, logits, pieces, typed):
    result = torch.full_like(logits, -math.inf)
    for r in range(len(prefixes)):
        text = "".join(pieces[i] for i in prefixes[r].tolist())
        if len(text) >= len(typed):
            result[r] = logits[r]
            continue
        for t, piece in enumerate(pieces):
            new = text + piece
            if piece != "" and (typed.startswith(new) or new.startswith(typed)):
                result[r, t] = logits[r, t]
    return result


samples.add_slips(
    other_force_prefix,
    ("space-ruled-out", 'piece != ""', "piece.strip()"),
    ("capitals-ignored", "startswith(new", "lower().startswith(new.lower()"),
    ("everything-ruled-out", 'piece != ""', 'piece == "?"'),
    ("one-piece-only", "t]\n    return", "t]\n                break\n    return"),
)


@pytest.mark.parametrize("sample", samples, ids=str)
def test_verdict(sample):
    sample.assert_verdict()
