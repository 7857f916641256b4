"""Answers to the extend and find-the-bug tasks, written as students write them."""

import math

import pytest
import torch

from course_lib.checks.exercises.decoding.counterexamples import plain_search, straggler_suspect
from course_lib.checks.testing import Samples

samples = Samples()


def add(exercise, verdict, name, answer):
    answer.__name__ = name
    samples.add(exercise, verdict)(answer)


@samples.add("ban_repeats", "passed")
def with_windows(prefixes, logits, n):
    length = prefixes.size(1)
    if length < n:
        return logits
    runs = prefixes.unfold(1, n, 1)
    match = (runs[..., :-1] == prefixes[:, None, length - n + 1 :]).all(-1)
    hits = torch.zeros_like(logits).scatter_add(1, runs[..., -1], match.to(logits.dtype))
    return logits.masked_fill(hits > 0, -math.inf)


def followers(ids, n):
    tail = ids[len(ids) - n + 1 :]
    return [ids[i + n - 1] for i in range(len(ids) - n + 1) if ids[i : i + n - 1] == tail]


def banning(choose, fill=-math.inf, copy=torch.clone):
    """An answer that rules out choose(prefix, ...) in each row."""

    def answer(prefixes, logits, *rest):
        result = copy(logits)
        for row, ids in zip(result, prefixes.tolist(), strict=True):
            row[list(choose(ids, *rest))] = fill
        return result

    return answer


def negative_slice(ids, n):
    return [ids[i + n - 1] for i in range(len(ids) - n + 1) if ids[i : i + n - 1] == ids[1 - n :]]


def one_window_short(ids, n):
    return [ids[i + n - 1] for i in range(len(ids) - n) if ids[i : i + n - 1] == ids[1 - n :]]


for verdict, name, answer in [
    ("passed", "by_followers", banning(followers)),
    ("finite-logit", "zeroed", banning(followers, fill=0)),
    ("finite-logit", "very_low", banning(followers, fill=-1e9)),
    ("every-old-token", "all_seen", banning(lambda ids, n: ids)),
    ("newest-n-gram-missed", "one_window_short", banning(one_window_short)),
    ("single-tokens-missed", "minus_zero", banning(negative_slice)),
    ("one-match-only", "latest_match", banning(lambda ids, n: followers(ids, n)[-1:])),
    ("n-off-by-one", "context_of_n", banning(lambda ids, n: followers(ids, n + 1))),
    ("rows-alike", "first_row", lambda p, x, n: with_windows(p[:1].expand_as(p), x, n)),
    (None, "in_place", banning(followers, copy=lambda logits: logits)),
    ("nothing-ruled-out", "nothing_banned", lambda p, x, n: x),
    ("first-n-gram-missed", "start_skipped", banning(lambda ids, n: followers(ids[1:], n))),
    ("other-logits-changed", "normalised", lambda p, x, n: with_windows(p, x, n).log_softmax(-1)),
]:
    add("ban_repeats", verdict, name, answer)


@samples.add("force_prefix", "passed")
def by_whole_texts(prefixes, logits, pieces, typed):
    extra = torch.zeros_like(logits)
    for row, ids in enumerate(prefixes):
        text = "".join(pieces[i] for i in ids)
        for token, piece in enumerate(pieces):
            longer = text + piece
            if len(text) < len(typed) and (
                not piece or longer[: len(typed)] != typed[: len(longer)]
            ):
                extra[row, token] = -math.inf
    return logits + extra


def forcing(allowed, lets_go=True, **options):
    def choose(ids, pieces, typed):
        rest = typed.removeprefix("".join(pieces[i] for i in ids)[: len(typed)])
        if lets_go and not rest:
            return []
        return [token for token, piece in enumerate(pieces) if piece not in allowed(pieces, rest)]

    return banning(choose, **options)


def fitting(pieces, rest):
    return [p for p in pieces if p and p[: len(rest)] == rest[: len(p)]]


def in_tokens(ids, pieces, typed):
    rest = typed[len(ids) - 1 :]
    return [t for t, piece in enumerate(pieces) if rest and piece not in fitting(pieces, rest)]


for verdict, name, answer in [
    ("passed", "by_the_rest", forcing(fitting)),
    ("finite-logit", "very_low_too", forcing(fitting, fill=-1e4)),
    ("special-tokens-allowed", "empty_fits", forcing(lambda p, r: [*fitting(p, r), ""])),
    ("longest-piece-only", "longest", forcing(lambda p, r: [max(fitting(p, r), key=len)])),
    (
        "stays-within-typed-text",
        "inside",
        forcing(lambda p, r: [x for x in p if x and r.startswith(x)]),
    ),
    ("never-lets-go", "no_release", forcing(fitting, lets_go=False)),
    ("rows-alike", "one_text", lambda p, *rest: by_whole_texts(p[:1].expand_as(p), *rest)),
    ("place-miscounted", "counts_tokens", banning(in_tokens)),
    ("anywhere-in-the-text", "anywhere", forcing(lambda p, r: [x for x in p if x and x in r])),
    (
        "capitals-ignored",
        "any_case",
        lambda p, x, v, t: by_whole_texts(p, x, [s.lower() for s in v], t.lower()),
    ),
]:
    add("force_prefix", verdict, name, answer)


def leader_falls(size, lead):
    table = torch.full((size, size), 1 / size)
    table[0] = table[2] = 0
    table[0, 1], table[0, 2], table[2, 2] = lead, 1 - lead, 1
    return table


for verdict, name, inputs in [
    ("passed", "flat_row", (leader_falls(64, 0.98), 2, 2)),
    ("passed", "just_behind", (leader_falls(27, 0.962).tolist(), 2, 2)),
    (None, "small_vocabulary", (leader_falls(8, 0.98), 4, 4)),
    (None, "one_beam", (leader_falls(64, 0.98), 2, 1)),
    (None, "too_large", (leader_falls(65, 0.98), 2, 2)),
    (None, "not_probabilities", ([[0, 0.98, 0.02], [0.001, 0, 0], [0, 0, 1]], 2, 2)),
    (None, "negative", ([[1.5, -0.5], [0.5, 0.5]], 2, 2)),
    (None, "ragged", ([[0.6, 0.4], [1]], 2, 2)),
    (None, "no_beam", (leader_falls(64, 0.98), 2, 0)),
]:
    add("straggler_counterexample", verdict, name, lambda inputs=inputs: inputs)


@pytest.mark.parametrize("sample", samples, ids=str)
def test_verdict(sample):
    sample.assert_verdict()


@pytest.mark.parametrize("size", [4, 16, 64])
@pytest.mark.parametrize("spread", [1, 4, 10])
def test_random_tables_do_not_expose_the_pruning(size, spread):
    logits = torch.randn(30, size, size, generator=torch.Generator().manual_seed(0))
    for table in (spread * logits).softmax(dim=-1).tolist():
        assert straggler_suspect(table, 4, 4) == plain_search(table, 4, 4)
