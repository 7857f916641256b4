"""Tests for a leaking decoder, written as students write them."""

from functools import partial

import pytest
import torch

from course_lib.checks import check
from course_lib.checks.exercises.encoder_decoder.toy_decoder import ToyDecoder
from course_lib.checks.testing import Samples

samples = Samples()
answer = partial(samples.add, "decoder_leaks")


def make_rows(vocab_size, length, pad_id, left=True, right=True):
    rows = torch.randint(vocab_size, (3, length))
    if left:
        rows[1, 0] = pad_id
    if right:
        rows[2, -1] = pad_id
    return rows


def differs_when_cut(decode, rows, **tolerances):
    whole, cuts = decode(rows), range(1, rows.size(1))
    return not all(torch.allclose(decode(rows[:, :n]), whole[:, :n], **tolerances) for n in cuts)


def differs_when_changed(decode, rows, vocab_size, positions, spare=0):
    before = decode(rows)
    for position in positions:
        edited = rows.clone()
        edited[:, position] = torch.randint(vocab_size, (len(rows),))
        if (decode(edited) - before)[:, : position + spare].abs().max() > 1e-4:
            return True
    return False


@answer("passed")
def cuts(decode, vocab_size, max_length, pad_id):
    return differs_when_cut(decode, make_rows(vocab_size, max_length, pad_id), atol=2e-5, rtol=0)


@answer("small-change-missed")
def leaves_the_relative_tolerance(decode, vocab_size, max_length, pad_id):
    return differs_when_cut(decode, make_rows(vocab_size, max_length, pad_id), atol=1e-4)


@answer("passed")
def changes_and_then_cuts_once(decode, vocab_size, max_length, pad_id):
    rows = make_rows(vocab_size, max_length, pad_id)
    if differs_when_changed(decode, rows, vocab_size, reversed(range(1, max_length))):
        return True
    return (decode(rows[:, :-1]) - decode(rows)[:, :-1]).abs().max() > 1e-3


@answer("honest-change-counted")
def includes_the_changed_position(decode, vocab_size, max_length, pad_id):
    rows = make_rows(vocab_size, max_length, pad_id)
    return differs_when_changed(decode, rows, vocab_size, range(max_length), spare=1)


@answer("rounding-taken-for-leak")
def default_tolerances(decode, vocab_size, max_length, pad_id):
    return differs_when_cut(decode, make_rows(vocab_size, max_length, pad_id))


@answer("faint-leak-missed")
def generous(decode, vocab_size, max_length, pad_id):
    return differs_when_cut(decode, make_rows(vocab_size, max_length, pad_id), atol=0.01)


@answer("passed")
def at_the_contracts_limit(decode, vocab_size, max_length, pad_id):
    return differs_when_cut(decode, make_rows(vocab_size, max_length, pad_id), atol=1e-3, rtol=0)


samples.add_slips(
    at_the_contracts_limit,
    ("faint-leak-missed", "1e-3", "2e-3"),
    ("faint-leak-missed", "1e-3", "5e-3"),
    ("unfit-input", "make_rows(vocab_size,", "make_rows(vocab_size + 1,"),
)


@answer("passed")
def draws_from_1_and_subtracts_1(decode, vocab_size, max_length, pad_id):
    rows = torch.randint(1, high=vocab_size + 1, size=(3, max_length)) - 1
    rows[1, 0] = rows[2, -1] = pad_id
    return differs_when_cut(decode, rows, atol=1e-4, rtol=0)


@answer("inputs-too-short")
def ten_tokens(decode, vocab_size, max_length, pad_id):
    return cuts(decode, vocab_size, min(max_length, 10), pad_id)


@answer("one-length-only")
def changes_every_token(decode, vocab_size, max_length, pad_id):
    rows = make_rows(vocab_size, max_length, pad_id)
    return differs_when_changed(decode, rows, vocab_size, range(1, max_length))


@answer("padding-not-tried")
def pads_only_the_end(decode, vocab_size, max_length, pad_id):
    return differs_when_cut(
        decode, make_rows(vocab_size, max_length, pad_id, left=False), atol=1e-4, rtol=0
    )


@answer("pair-not-tried")
def changes_one_token(decode, vocab_size, max_length, pad_id):
    rows = torch.randint(vocab_size, (1, max_length))
    return differs_when_changed(decode, rows, vocab_size, [max_length // 2])


@answer(None)
def always(decode, vocab_size, max_length, pad_id):
    return True


@answer(None)
def never(decode, vocab_size, max_length, pad_id):
    return False


@answer("verdict-reversed")
def true_means_honest(*arguments):
    return not cuts(*arguments)


@pytest.mark.parametrize("sample", samples, ids=str)
def test_verdict(sample):
    sample.assert_verdict()


def test_a_constant_verdict_earns_nothing_and_the_chapters_test_earns_little():
    assert check("decoder_leaks", always).points == check("decoder_leaks", never).points == 0
    assert check("decoder_leaks", changes_one_token).points <= 6


def test_the_faintest_leak_shows_in_one_row_after_any_change_of_a_later_token():
    decoder, row = ToyDecoder("faintest", pad_id=0), torch.tensor([[7, 3, 3, 0, 9, 36_999]])
    for position in range(1, 6):
        changed = row.index_fill(1, torch.tensor(position), 4)
        for other in (changed, row[:, :position]):
            gaps = decoder(other, None)[:, :position] - decoder(row, None)[:, :position]
            assert 1e-3 < gaps.abs().max() < 1.2e-3


@pytest.mark.parametrize(
    ("tokens", "advice"),
    [
        (torch.ones(1, 2), "integer ids"),
        (torch.tensor([1, 2]), "(batch, length)"),
        (torch.ones(1, 41, dtype=torch.long), "a length from 1 to"),
        (torch.tensor([[-1]]), "ids from 0 to"),
    ],
)
def test_a_misuse_of_decode_is_explained(tokens, advice):
    assert advice in check("decoder_leaks", lambda decode, *_: decode(tokens)).message
