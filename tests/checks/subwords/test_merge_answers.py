"""Answers to the exercises that count pairs and make one merge, written as students write them."""

import re
import sys
from collections import Counter, defaultdict
from itertools import pairwise

import pytest

from course_lib.checks import check
from course_lib.checks.testing import Samples

samples = Samples()


@samples.add("count_pairs", "passed")
def with_indices(words):
    counts = defaultdict(int)
    for word, n in words.items():
        for i in range(len(word) - 1):
            counts[word[i], word[i + 1]] += n
    return counts


@samples.add("count_pairs", "passed")
def text_written_out(words):
    return Counter(pair for word, n in words.items() for pair in list(pairwise(word)) * n)


@samples.add("count_pairs", "word-counts-ignored")
def keys_only(words):
    return Counter(pair for word in words for pair in pairwise(word))


@samples.add("count_pairs", "count-overwritten")
def assigned(words):
    counts = {}
    for word, n in words.items():
        counts.update(dict.fromkeys(pairwise(word), n))
    return counts


@samples.add("count_pairs", "once-in-each-word")
def updated_from_a_dict(words):
    counts = Counter()
    for word, n in words.items():
        counts.update(dict.fromkeys(pairwise(word), n))
    return counts


@samples.add("count_pairs", "every-other-pair")
def in_twos(words):
    return Counter(w[i : i + 2] for w in Counter(words).elements() for i in range(0, len(w) - 1, 2))


@samples.add("count_pairs", "last-pair-missed")
def one_short(words):
    return Counter(w[i : i + 2] for w in Counter(words).elements() for i in range(len(w) - 2))


@samples.add("count_pairs", "overlaps-left-out")
def by_what_a_merge_saves(words):
    return {
        pair: sum(n * (len(word) - len(with_a_stack(word, pair))) for word, n in words.items())
        for pair in keys_only(words)
    }


@samples.add("count_pairs", "across-words")
def one_long_list(words):
    return Counter(pairwise(piece for word, n in words.items() for piece in word * n))


@samples.add("count_pairs", "pair-as-string")
def joined_keys(words):
    return Counter(a + b for word in Counter(words).elements() for a, b in pairwise(word))


@samples.add("count_pairs", "not-neighbours")
def wrapping_round(words):
    return Counter((w[i - 1], w[i]) for w in Counter(words).elements() for i in range(len(w)))


@samples.add("merge_pair", "passed")
def with_a_stack(pieces, pair):
    out = []
    for piece in pieces:
        out.append(out.pop() + piece if out and (out[-1], piece) == pair else piece)
    return out


@samples.add("merge_pair", "passed")
def with_a_careful_pattern(pieces, pair):
    pattern = r"(?<!\S)" + re.escape(" ".join(pair)) + r"(?!\S)"
    return re.sub(pattern, lambda _: "".join(pair), " ".join(pieces)).split()


@samples.add("merge_pair", "nothing-merged")
def list_against_tuple(pieces, pair):
    out = list(pieces)
    for i in range(len(out)):
        if out[i : i + 2] == pair:
            out[i : i + 2] = ["".join(pair)]
    return out


@samples.add("merge_pair", "first-place-only")
def returns_early(pieces, pair):
    for i, found in enumerate(pairwise(pieces)):
        if found == pair:
            return [*pieces[:i], "".join(pair), *pieces[i + 2 :]]
    return pieces


@samples.add("merge_pair", "second-piece-kept")
def skips_in_a_for_loop(pieces, pair):
    out = []
    for i in range(len(pieces)):
        if tuple(pieces[i : i + 2]) == pair:
            out.append("".join(pair))
            i += 1
        else:
            out.append(pieces[i])
    return out


@samples.add("merge_pair", "last-piece-lost")
def stops_one_early(pieces, pair):
    out, i = [], 0
    while i < len(pieces) - 1:
        hit = (pieces[i], pieces[i + 1]) == pair
        out.append("".join(pair) if hit else pieces[i])
        i += 1 + hit
    return out


@samples.add("merge_pair", "last-piece-repeated")
def always_adds_the_last(pieces, pair):
    return [*stops_one_early(pieces, pair), pieces[-1]]


@samples.add("merge_pair", "past-the-end")
def unguarded(pieces, pair):
    out, i = [], 0
    while i < len(pieces):
        hit = pieces[i] == pair[0] and pieces[i + 1] == pair[1]
        out.append("".join(pair) if hit else pieces[i])
        i += 1 + hit
    return out


@samples.add("merge_pair", "overlapping-merges")
def places_found_first(pieces, pair):
    starts = [i for i, found in enumerate(pairwise(pieces)) if found == pair]
    kept = [i for i in range(len(pieces)) if i in starts or i - 1 not in starts]
    return ["".join(pair) if i in starts else pieces[i] for i in kept]


@samples.add("merge_pair", "right-to-left")
def backwards_to_keep_the_indices(pieces, pair):
    out = list(pieces)
    for i in reversed(range(len(out) - 1)):
        if tuple(out[i : i + 2]) == pair:
            out[i : i + 2] = ["".join(pair)]
    return out


@samples.add("merge_pair", "text-replaced")
def string_replace(pieces, pair):
    return " ".join(pieces).replace(f"{pair[0]} {pair[1]}", pair[0] + pair[1]).split(" ")


@samples.add("merge_pair", "pattern-not-escaped")
def raw_pattern(pieces, pair):
    a, b = pair
    return re.sub(r"(?<!\S)" + a + " " + b + r"(?!\S)", a + b, " ".join(pieces)).split()


@samples.add("merge_pair", "joined-before-comparing")
def compares_spellings(pieces, pair):
    out = []
    for piece in pieces:
        out.append(out.pop() + piece if out and out[-1] + piece == "".join(pair) else piece)
    return out


@samples.add("merge_pair", None)
def in_place(pieces, pair):
    pieces[:] = with_a_stack(pieces, pair)
    return pieces


@samples.add("merge_pair", "loose-match")
def either_order(pieces, pair):
    return with_a_stack(with_a_stack(pieces, pair), pair[::-1])


@pytest.mark.parametrize("sample", samples, ids=str)
def test_verdict(sample):
    sample.assert_verdict()


def test_an_endless_loop_is_stopped_and_any_debugger_is_put_back():
    def stuck_on_one_piece(pieces, pair):
        while len(pieces) == 1:
            pass
        return with_a_stack(pieces, pair)

    tracer = sys.gettrace()
    result = check("merge_pair", stuck_on_one_piece)
    assert result.points == 4 and "stopped in `stuck_on_one_piece`" in result.message
    assert sys.gettrace() is tracer
