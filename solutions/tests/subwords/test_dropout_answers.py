"""Answers to the dropout exercise, written as students write them."""

import random
from itertools import pairwise

import pytest

from course_lib.checks.testing import Samples

samples = Samples()
NAME = "encode_with_dropout"


def places(pieces, merges):
    return [(merges.index(pair), i) for i, pair in enumerate(pairwise(pieces)) if pair in merges]


def join_at(pieces, i):
    return [*pieces[:i], pieces[i] + pieces[i + 1], *pieces[i + 2 :]]


def join_everywhere(pieces, i):
    pair = tuple(pieces[i : i + 2])
    while pair in pairwise(pieces):
        pieces = join_at(pieces, list(pairwise(pieces)).index(pair))
    return pieces


def in_rounds(
    name,
    verdict,
    mark="▁",
    survivors=lambda found, p, rng: [place for place in found if rng.random() > p],
    best=min,
    join=join_at,
    rounds=99,
):
    """The usual loop, with one of its lines written in another way."""

    def answer(word, merges, dropout, rng):
        pieces = list(mark + word)
        for _ in range(rounds):
            if not (left := survivors(places(pieces, merges), dropout, rng)):
                break
            pieces = join(pieces, best(left)[1])
        return pieces

    answer.__name__ = name
    return samples.add(NAME, verdict)(answer)


def by_merge(found, p, rng):
    kept = {number: rng.random() >= p for number, _ in found}
    return [place for place in found if kept[place[0]]]


usual = in_rounds("usual", "passed")
in_rounds("unmarked", "no-mark", mark="")
in_rounds("no_draws", "dropout-ignored", survivors=lambda found, p, rng: found)
in_rounds("below", "kept-with-dropout", survivors=lambda f, p, r: [x for x in f if r.random() < p])
in_rounds("no_loop", "one-round", rounds=1)
in_rounds("one_draw", "only-the-best-place", survivors=lambda f, p, r: f * (r.random() >= p))
in_rounds("first_found", "wrong-survivor", best=lambda left: left[0])
in_rounds("dict_of_pairs", "one-draw-for-each-pair", survivors=by_merge)
in_rounds("last_of_a_tie", "rightmost-place", best=lambda left: min(left[::-1], key=lambda x: x[0]))
in_rounds("with_merge_pair", "merged-at-every-place", join=join_everywhere)
in_rounds("fixed_rate", None, survivors=lambda f, p, r: [x for x in f if r.random() > 0.1])


@samples.add(NAME, "passed")
def drawing_only_as_needed(word, merges, dropout, rng):
    pieces = list("▁" + word)
    while True:
        for _, i in sorted(places(pieces, merges)):
            if not rng.uniform(0, 1) < dropout:
                pieces = join_at(pieces, i)
                break
        else:
            return pieces


@samples.add(NAME, "one-draw-for-the-word")
def all_or_nothing(word, merges, dropout, rng):
    return list("▁" + word) if rng.random() < dropout else usual(word, merges, 0, rng)


@samples.add(NAME, "dropped-for-good")
def merges_thinned_first(word, merges, dropout, rng):
    return usual(word, [pair for pair in merges if rng.random() >= dropout], 0, rng)


@samples.add(NAME, "draws-from-elsewhere")
def with_its_own_generator(word, merges, dropout, rng):
    return usual(word, merges, dropout, random)


@pytest.mark.parametrize("sample", samples, ids=str)
def test_verdict(sample):
    sample.assert_verdict()
