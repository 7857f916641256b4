"""Answers to the packing exercise, written as students write them."""

import pytest
import torch

from course_lib.checks.testing import Samples

samples = Samples()
NAME = "pack_sentences"


def packer(
    name,
    verdict,
    order=lambda sentences: sorted(sentences, key=len)[::-1],
    close=lambda sentence, end_id: [*sentence, end_id],
    open_rows=lambda rows: rows,
    spare=0,
    number=lambda row: [i for sentence in row for i in range(len(sentence))],
):
    """The usual loop, with one of its lines written in another way."""

    def answer(sentences, width, end_id, pad_id):
        rows = []
        for sentence in (close(each, end_id) for each in order(sentences)):
            room = width - len(sentence) - spare
            row = next((row for row in open_rows(rows) if sum(map(len, row)) <= room), None)
            rows.append([sentence]) if row is None else row.append(sentence)
        tokens = torch.full((len(rows), width), pad_id)
        positions = torch.zeros_like(tokens)
        for i, row in enumerate(rows):
            ids = [token for sentence in row for token in sentence]
            tokens[i, : len(ids)] = torch.tensor(ids)
            positions[i, : len(ids)] = torch.tensor(number(row))
        return tokens, positions

    answer.__name__ = name
    return samples.add(NAME, verdict)(answer)


def used(row):
    return sum(map(len, row))


first_fit = packer("first_fit", "passed")
packer("fullest_row", "passed", open_rows=lambda rows: sorted(rows, key=used, reverse=True))
packer("emptiest_row", "passed", open_rows=lambda rows: sorted(rows, key=used))
packer("unclosed", "no-end-tokens", close=lambda sentence, end_id: sentence)
packer("through_a_set", "sentences-lost", order=lambda sentences: set(map(tuple, sentences)))
packer("only_padded", "one-in-each-row", open_rows=lambda rows: [])
packer("strictly_less", "exact-fit-refused", spare=1)
packer("last_row_only", "gaps-not-revisited", open_rows=lambda rows: rows[-1:])
packer("ascending", "short-sentences-first", order=lambda sentences: sorted(sentences, key=len))
packer("unsorted", "short-sentences-first", order=list)
packer("one_range", "positions-run-on", number=lambda row: range(used(row)))
packer("from_one", "positions-from-one", number=lambda r: [i + 1 for s in r for i in range(len(s))])
packer("as_they_come", None, order=list, open_rows=lambda rows: rows[-1:])
packer(
    "end_token_in_front", "end-tokens-misplaced", close=lambda sentence, end_id: [end_id, *sentence]
)


@samples.add(NAME, "sentences-split")
def one_stream(sentences, width, end_id, pad_id):
    ids = [token for sentence in sentences for token in [*sentence, end_id]]
    tokens = torch.tensor(ids + [pad_id] * (-len(ids) % width)).view(-1, width)
    return tokens, torch.zeros_like(tokens)


@samples.add(NAME, "pad-id-assumed")
def on_zeros(sentences, width, end_id, pad_id):
    return first_fit(sentences, width, end_id, 0)


@samples.add(NAME, "restart-at-end-token")
def reset_before_writing(sentences, width, end_id, pad_id):
    tokens, positions = first_fit(sentences, width, end_id, pad_id)
    for row, ids in zip(positions, tokens.tolist(), strict=True):
        for i in range(1, width):
            row[i] = 0 if ids[i] in (end_id, pad_id) else row[i - 1] + 1
    return tokens, positions


@samples.add(NAME, "padding-numbered")
def padding_marked(sentences, width, end_id, pad_id):
    tokens, positions = first_fit(sentences, width, end_id, pad_id)
    return tokens, positions.masked_fill(tokens == pad_id, -1)


@pytest.mark.parametrize("sample", samples, ids=str)
def test_verdict(sample):
    sample.assert_verdict()
