"""More answers to the rebuild exercises, and what is said about them."""

from dataclasses import replace

import pytest
import torch
import torch.nn.functional as F

from course_lib import causal_mask, padding_mask
from course_lib.checks import check
from course_lib.checks.testing import Samples

samples = Samples()


@samples.add("tie_tables", "head-replaced")
def embedding_as_the_head(model):
    model.output = model.target_embedding = model.source_embedding


@samples.add("tie_tables", "config-changed")
def updates_the_config(model):
    model.output.weight = model.target_embedding.weight = model.source_embedding.weight
    model.config = replace(model.config, tie_embeddings=True)


def encode(model, source, x=None, mask=None):
    x = model.source_positions(model.source_embedding(source)) if x is None else x
    mask = padding_mask(source, model.config.pad_id) if mask is None else mask
    return model.encoder(model.dropout(x), mask), mask


@samples.add("encode_source", "embedding-gradients-cut")
def looks_up_without_gradients(model, source):
    with torch.no_grad():
        x = model.source_embedding(source)
    return encode(model, source, model.source_positions(x))


@samples.add("encode_source", "positions-by-batch")
def length_first(model, source):
    x = model.source_positions(model.source_embedding(source.T))
    return encode(model, source, x.transpose(0, 1))


@samples.add("encode_source", "other-sides-blocks")
def the_targets_table(model, source):
    return encode(model, source, model.source_positions(model.target_embedding(source)))


@samples.add("encode_source", "padding-masks-queries")
def new_axis_last(model, source):
    return encode(model, source, mask=(source != model.config.pad_id).unsqueeze(-1))


@samples.add("encode_source", "dropout-in-eval-mode")
def dropout_at_its_default_rate(model, source):
    return encode(model, source, F.dropout(model.source_positions(model.source_embedding(source))))


@samples.add("encode_source", "mode-changed")
def calls_eval(model, source):
    return encode(model.eval(), source)


@samples.add("encode_source", "final-norm-left-out")
def only_the_layers(model, source):
    x = model.dropout(model.source_positions(model.source_embedding(source)))
    mask = padding_mask(source, model.config.pad_id)
    for layer in model.encoder.layers:
        x = layer(x, mask)
    return x, mask


def decode(model, target, memory, source_mask, order=causal_mask, padding=padding_mask):
    x = model.dropout(model.target_positions(model.target_embedding(target)))
    mask = padding(target, model.config.pad_id) & order(target.size(1))
    return model.decoder(x, memory, mask, source_mask)


def square(length):
    return torch.ones(length, length, dtype=torch.bool)


@samples.add("decode_target", "causal-mask-inverted")
def as_pytorch_does(*inputs):
    return decode(*inputs, order=lambda length: square(length).triu(1))


@samples.add("decode_target", "causal-mask-transposed")
def upper_triangle(*inputs):
    return decode(*inputs, order=lambda length: square(length).triu())


@samples.add("decode_target", "diagonal-blocked")
def strictly_earlier(*inputs):
    return decode(*inputs, order=lambda length: ~square(length).triu())


@samples.add("decode_target", "padding-masks-queries")
def hides_rows(*inputs):
    return decode(*inputs, padding=lambda ids, pad_id: (ids != pad_id)[:, :, None])


@samples.add("decode_target", "memory-ignored")
def blank_memory(model, target, memory, source_mask):
    return decode(model, target, torch.zeros_like(memory), source_mask)


@samples.add("decode_target", "queries-from-the-encoder")
def memory_first(model, target, memory, source_mask):
    x = model.dropout(model.target_positions(model.target_embedding(target)))
    mask = padding_mask(target, model.config.pad_id) & causal_mask(target.size(1))
    return model.decoder(memory, x, mask, source_mask)


@samples.add("decode_target", "one-ahead")
def one_ahead(*inputs):
    return decode(*inputs, order=lambda length: square(length).tril(1))


@samples.add("encode_source", "padding-assumed-last")
def counts_the_real_tokens(model, source):
    lengths = (source != model.config.pad_id).sum(1)
    return encode(model, source, mask=torch.arange(source.size(1)) < lengths[:, None, None])


@samples.add("encode_source", "causal-encoder")
def causal_encoder(model, source):
    mask = padding_mask(source, model.config.pad_id)
    return encode(model, source, mask=mask & causal_mask(source.size(1)))[0], mask


@samples.add("encode_source", "padding-cleared")
def zeroes_the_padding(model, source):
    memory, mask = encode(model, source)
    return memory * mask.mT, mask


def shifts_again(model, target, *others):
    return decode(model, target.roll(1, dims=1), *others)


@samples.add("decode_target", "dropout-elsewhere")
def drops_the_memory(model, target, memory, source_mask):
    return decode(model, target, model.dropout(memory), source_mask)


def detaches_the_memory(model, target, memory, source_mask):
    return decode(model, target, memory.detach(), source_mask)


@pytest.mark.parametrize(
    ("exercise", "answer", "statement"),
    [
        ("decode_target", one_ahead, "Causality is broken: in sentence 0, target position 0 can"),
        ("encode_source", counts_the_real_tokens, "can read the padding at source position 1"),
        ("encode_source", causal_encoder, "position 0 cannot read the token at source position 1"),
        ("encode_source", zeroes_the_padding, "the fault lies further on"),
        ("decode_target", shifts_again, "the decoder's input should be the target's own"),
        ("decode_target", drops_the_memory, "you apply it elsewhere too"),
        ("decode_target", detaches_the_memory, "No gradient can flow back from the memory"),
    ],
)
def test_a_failure_says_which_property_broke(exercise, answer, statement):
    result = check(exercise, answer)
    assert result.status == "failed"
    assert statement in result.message


@pytest.mark.parametrize("sample", samples, ids=str)
def test_verdict(sample):
    sample.assert_verdict()


@pytest.mark.parametrize(
    ("tied", "forgotten"), [("target_embedding", "output"), ("output", "target_embedding")]
)
def test_a_missing_tie_is_named_and_the_right_one_is_not_blamed(tied, forgotten):
    def tie_tables(model):
        model.get_submodule(tied).weight = model.source_embedding.weight

    result = check("tie_tables", tie_tables)
    assert result.mistake == "left-untied"
    assert f"`{forgotten}.weight` is not tied" in result.message
    assert "should not be" not in result.message
