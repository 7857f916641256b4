"""Answers to the exercises that learn merges and replay them, written as students write them."""

from collections import Counter
from itertools import pairwise

import pytest

from course_lib.checks import check
from course_lib.checks.testing import Samples

samples = Samples()


def join(pieces, pair):
    out = []
    for piece in pieces:
        out.append(out.pop() + piece if out and (out[-1], piece) == pair else piece)
    return out


def replace(pieces, pair):
    return " ".join(pieces).replace(" ".join(pair), "".join(pair)).split()


def tally(words):
    counts = Counter()
    for pieces, n in words:
        for pair in pairwise(pieces):
            counts[pair] += n
    return counts


def smallest_winner(counts):
    return min(pair for pair in counts if counts[pair] == max(counts.values()))


def learner(
    name,
    verdict,
    start=lambda word: ["▁", *word],
    pick=smallest_winner,
    apply=join,
    done=lambda counts: not counts,
):
    """The usual loop, with one of its lines written in another way."""

    def answer(word_counts, limit):
        words, merges = [(start(word), n) for word, n in word_counts.items()], []
        for _ in range(limit):
            if done(counts := tally(words)):
                break
            merges.append(pick(counts))
            words = [(apply(pieces, merges[-1]), n) for pieces, n in words]
        return merges

    answer.__name__ = name
    return samples.add("learn_merges", verdict)(answer)


usual = learner("usual", "passed")
learner("negated_counts", "passed", pick=lambda c: min((-n, p) for p, n in c.items())[1])
learner("bare_letters", "no-mark", start=list)
learner("marked_letter", "mark-attached", start=lambda word: ["▁" + word[0], *word[1:]])
learner("result_unused", "merge-not-applied", apply=lambda pieces, pair: pieces)
learner("min_for_the_tie", "rarest-pair", pick=lambda c: min(c, key=lambda p: (c[p], p)))
learner("on_strings", "text-replaced", apply=replace)
learner("plain_max", "tie-to-first-seen", pick=lambda c: max(c, key=c.get))
learner("max_of_tuples", "tie-to-last", pick=lambda c: max((n, p) for p, n in c.items())[1])
learner("by_spelling", "tie-by-joined-piece", pick=lambda c: max(sorted(c, key="".join), key=c.get))
learner("no_way_out", "nothing-left-to-merge", done=lambda counts: False)
learner("twice_or_stop", "single-pairs-left", done=lambda c: max(c.values(), default=0) < 2)
learner("lower_case", None, start=lambda word: ["▁", *word.lower()])
learner("mark_at_the_end", "mark-at-the-end", start=lambda word: [*word, "▁"])


@samples.add("learn_merges", "word-counts-ignored")
def from_a_set(word_counts, limit):
    return usual(Counter(list(word_counts)), limit)


@samples.add("learn_merges", "counted-once")
def top_of_one_count(word_counts, limit):
    counts = tally(("▁" + word, n) for word, n in word_counts.items())
    return [pair for pair, _ in counts.most_common(limit)]


@samples.add("learn_merges", "one-merge-too-many")
def inclusive_limit(word_counts, limit):
    return usual(word_counts, limit + 1)


@samples.add("encode_word", "passed")
def replayed(word, merges, apply=join, mark="▁"):
    pieces = list(mark + word)
    for pair in merges:
        pieces = apply(pieces, pair)
    return pieces


@samples.add("encode_word", "passed")
def earliest_possible(word, merges):
    pieces = list("▁" + word)
    while possible := set(pairwise(pieces)) & set(merges):
        pieces = join(pieces, min(possible, key=merges.index))
    return pieces


@samples.add("encode_word", "no-mark")
def unmarked(word, merges):
    return replayed(word, merges, mark="")


@samples.add("encode_word", "merges-forgotten")
def from_the_letters_each_time(word, merges):
    result = letters = list("▁" + word)
    for pair in merges:
        result = join(letters, pair)
    return result


@samples.add("encode_word", "latest-merge-first")
def popped(word, merges):
    return replayed(word, reversed(merges))


@samples.add("encode_word", "merges-sorted")
def tidied(word, merges):
    return replayed(word, sorted(set(merges)))


@samples.add("encode_word", "stops-at-unused-merge")
def until_nothing_changes(word, merges):
    pieces = list("▁" + word)
    for pair in merges:
        if (merged := join(pieces, pair)) == pieces:
            break
        pieces = merged
    return pieces


@samples.add("encode_word", "leftmost-first")
def along_the_word(word, merges):
    pieces, i = list("▁" + word), 0
    while i < len(pieces) - 1:
        if (pieces[i], pieces[i + 1]) in merges:
            pieces[i : i + 2], i = [pieces[i] + pieces[i + 1]], 0
        else:
            i += 1
    return pieces


@samples.add("encode_word", "longest-piece-first")
def longest_match(word, merges):
    known, text, pieces = {a + b for a, b in merges}, "▁" + word, []
    while text:
        end = next((n for n in range(len(text), 1, -1) if text[:n] in known), 1)
        pieces, text = [*pieces, text[:end]], text[end:]
    return pieces


@samples.add("encode_word", "text-replaced")
def in_a_string(word, merges):
    return replayed(word, merges, apply=replace)


@samples.add("encode_word", None)
def lower_case(word, merges):
    return replayed(word.lower(), merges)


@pytest.mark.parametrize("sample", samples, ids=str)
def test_verdict(sample):
    sample.assert_verdict()


def test_a_wrong_rule_for_ties_costs_only_the_part_for_ties():
    [answer] = [sample.answer for sample in samples if str(sample) == "plain_max"]
    assert check("learn_merges", answer).message.count("[ ]") == 1
