"""Answers to the exercises on tying, encoding and decoding, written as students write them."""

import math

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from course_lib import causal_mask, padding_mask
from course_lib.checks.testing import Samples

samples = Samples()


@samples.add("tie_tables", "passed")
def one_new_parameter(model):
    table = nn.Parameter(model.source_embedding.weight.detach().clone())
    for role in (model.source_embedding, model.target_embedding, model.output):
        role.weight = table
    return model


@samples.add("tie_tables", "passed")
def one_embedding_module(model):
    model.target_embedding = model.source_embedding
    model.output.weight = model.source_embedding.weight


@samples.add("tie_tables", "tied-by-copy")
def copies_the_numbers(model):
    model.target_embedding.weight.data.copy_(model.source_embedding.weight)
    model.output.weight.data.copy_(model.source_embedding.weight)


@samples.add("tie_tables", "tied-by-memory")
def assigns_the_data(model):
    model.target_embedding.weight.data = model.source_embedding.weight.data
    model.output.weight = nn.Parameter(model.source_embedding.weight)


@samples.add("tie_tables", "table-transposed")
def transposes_for_the_head(model):
    model.target_embedding.weight = model.source_embedding.weight
    model.output.weight = nn.Parameter(model.source_embedding.weight.T)


@samples.add("tie_tables", "not-a-parameter")
def assigns_a_tensor(model):
    model.output.weight = model.source_embedding.weight.clone()


@samples.add("tie_tables", "left-untied")
def two_way(model):
    model.output.weight = model.target_embedding.weight


@samples.add("tie_tables", "wrong-table-kept")
def written_left_to_right(model):
    model.source_embedding.weight = model.target_embedding.weight = model.output.weight


@samples.add("tie_tables", None)
def freezes_the_table(model):
    one_new_parameter(model).output.requires_grad_(False)


def source_input(model, source):
    return model.source_positions(model.source_embedding(source))


def run_encoder(model, source, x):
    mask = padding_mask(source, model.config.pad_id)
    return model.encoder(x, source_mask=mask), mask


@samples.add("encode_source", "passed")
def with_its_own_dropout(model, source):
    x = model.source_embedding.weight[source] * math.sqrt(model.config.d_model)
    x = model.source_positions(x)
    if model.training:
        x = x * (torch.rand_like(x) > model.config.dropout) / (1 - model.config.dropout)
    return run_encoder(model, source, x)


@samples.add("encode_source", "passed")
def layer_by_layer(model, source):
    mask = source.ne(model.config.pad_id)[:, None]
    x = F.dropout(source_input(model, source), model.config.dropout, model.training)
    for layer in model.encoder.layers:
        x = layer(x, mask)
    return [model.encoder.final_norm(x), mask]


@samples.add("encode_source", "refused")
def asks_the_model(model, source):
    return model.encode(source)


@samples.add("encode_source", "positions-never-added")
def positions_thrown_away(model, source):
    x = model.source_embedding(source)
    model.source_positions(x)
    return run_encoder(model, source, model.dropout(x))


@samples.add("encode_source", "one-position-for-all")
def token_by_token(model, source):
    x = torch.cat([source_input(model, column) for column in source.split(1, dim=1)], dim=1)
    return run_encoder(model, source, model.dropout(x))


@samples.add("encode_source", "embeddings-added-twice")
def adds_the_positions_itself(model, source):
    x = model.source_embedding(source)
    return run_encoder(model, source, model.dropout(x + model.source_positions(x)))


@samples.add("encode_source", "scaled-twice")
def scales_as_the_paper_says(model, source):
    x = model.source_embedding(source) * math.sqrt(model.config.d_model)
    return run_encoder(model, source, model.dropout(model.source_positions(x)))


@samples.add("encode_source", "not-scaled")
def indexes_the_table(model, source):
    x = model.source_positions(model.source_embedding.weight[source])
    return run_encoder(model, source, model.dropout(x))


@samples.add("encode_source", None)
def always_float32(model, source):
    memory, mask = layer_by_layer(model, source)
    return memory.float(), mask


@samples.add("decode_target", None)
def decodes_to_float32(model, target, memory, source_mask):
    x = model.dropout(model.target_positions(model.target_embedding(target)))
    mask = padding_mask(target, model.config.pad_id) & causal_mask(target.size(1))
    return model.decoder(x, memory, mask, source_mask).float()


@samples.add("encode_source", "pad-id-assumed")
def above_zero(model, source):
    mask = (source > 0).unsqueeze(1)
    return model.encoder(model.dropout(source_input(model, source)), mask), mask


@samples.add("encode_source", "padding-mask-inverted")
def true_at_the_padding(model, source):
    mask = (source == model.config.pad_id).unsqueeze(1)
    return model.encoder(model.dropout(source_input(model, source)), mask), mask


@samples.add("encode_source", "no-query-axis")
def flat_mask(model, source):
    mask = source != model.config.pad_id
    return model.encoder(model.dropout(source_input(model, source)), mask), mask


@samples.add("encode_source", "encoder-unmasked")
def only_returns_the_mask(model, source):
    memory = model.encoder(model.dropout(source_input(model, source)))
    return memory, padding_mask(source, model.config.pad_id)


@samples.add("encode_source", "dropout-left-out")
def no_dropout(model, source):
    return run_encoder(model, source, source_input(model, source))


@samples.add("encode_source", "dropout-in-eval-mode")
def functional_dropout(model, source):
    return run_encoder(model, source, F.dropout(source_input(model, source), model.config.dropout))


@samples.add("encode_source", "dropout-before-positions")
def drops_the_embeddings(model, source):
    x = model.source_positions(model.dropout(model.source_embedding(source)))
    return run_encoder(model, source, x)


@samples.add("encode_source", "dropout-at-another-rate")
def the_papers_rate(model, source):
    return run_encoder(model, source, F.dropout(source_input(model, source), 0.1, model.training))


@samples.add("encode_source", "dropout-elsewhere")
def drops_the_memory_too(model, source):
    memory, mask = run_encoder(model, source, model.dropout(source_input(model, source)))
    return model.dropout(memory), mask


def target_input(model, target):
    return model.dropout(model.target_positions(model.target_embedding(target)))


def both_masks(model, target):
    return padding_mask(target, model.config.pad_id) & causal_mask(target.shape[1])


@samples.add("decode_target", "passed")
def with_tril(model, target, memory, source_mask):
    mask = (target != model.config.pad_id)[:, None].repeat(1, target.shape[1], 1).tril()
    x = target_input(model, target)
    return model.decoder(x, memory, source_mask=source_mask, target_mask=mask)


@samples.add("decode_target", "passed")
def sentence_by_sentence(model, target, memory, source_mask):
    rows = zip(target.split(1), memory.split(1), source_mask.split(1), strict=True)
    return torch.cat(
        [model.decoder(target_input(model, t), m, both_masks(model, t), s) for t, m, s in rows]
    )


@samples.add("decode_target", "refused")
def asks_the_model_to_decode(model, *inputs):
    return model.decode(*inputs)


@samples.add("decode_target", "causal-mask-left-out")
def only_padding(model, target, memory, source_mask):
    mask = padding_mask(target, model.config.pad_id)
    return model.decoder(target_input(model, target), memory, mask, source_mask)


@samples.add("decode_target", "masks-joined-with-or")
def adds_the_masks(model, target, memory, source_mask):
    mask = padding_mask(target, model.config.pad_id) + causal_mask(target.size(1))
    return model.decoder(target_input(model, target), memory, mask, source_mask)


@samples.add("decode_target", "target-padding-ignored")
def only_causal(model, target, memory, source_mask):
    mask = causal_mask(target.size(1))
    return model.decoder(target_input(model, target), memory, mask, source_mask)


@samples.add("decode_target", "target-mask-in-cross-attention")
def masks_in_the_wrong_order(model, target, memory, source_mask):
    return model.decoder(
        target_input(model, target), memory, source_mask, both_masks(model, target)
    )


@samples.add("decode_target", "target-mask-in-cross-attention")
def one_mask_for_both(model, target, memory, source_mask):
    mask = both_masks(model, target)
    return model.decoder(target_input(model, target), memory, mask, mask)


@samples.add("decode_target", "cross-attention-unmasked")
def forgets_the_source_mask(model, target, memory, source_mask):
    return model.decoder(target_input(model, target), memory, both_masks(model, target))


@samples.add("decode_target", "pad-id-assumed")
def pads_with_zero(model, target, memory, source_mask):
    mask = padding_mask(target, 0) & causal_mask(target.size(1))
    return model.decoder(target_input(model, target), memory, mask, source_mask)


@samples.add("decode_target", "other-sides-blocks")
def pasted_from_encode(model, target, memory, source_mask):
    x = model.dropout(source_input(model, target))
    return model.decoder(x, memory, both_masks(model, target), source_mask)


@samples.add("decode_target", "head-in-decode")
def goes_on_to_the_logits(model, *inputs):
    return model.output(with_tril(model, *inputs))


def one_draw_along(axis):
    def encode(model, source):
        x, mask = source_input(model, source), padding_mask(source, model.config.pad_id)
        return model.encoder(x * model.dropout(torch.ones_like(x.narrow(axis, 0, 1))), mask), mask

    return encode


for axis in range(3):
    samples.add("encode_source", None)(one_draw_along(axis))


@pytest.mark.parametrize("sample", samples, ids=str)
def test_verdict(sample):
    sample.assert_verdict()
