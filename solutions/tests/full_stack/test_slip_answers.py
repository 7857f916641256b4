"""Right answers to the extend exercises, each with the small edits that spoil it."""

import copy
from dataclasses import replace

import pytest
import torch
from torch import nn

import course_lib
from course_lib.checks import check
from course_lib.checks.testing import Samples

samples = Samples()


@samples.add("grow_vocabulary", "passed")
def grow_vocabulary(model, extra):
    new = copy.deepcopy(model)
    new.config = replace(model.config, vocab_size=model.config.vocab_size + extra)

    def grow(w):
        mean = w.mean(0, keepdim=True)
        return nn.Parameter(torch.cat([w, mean.repeat(extra, 1)]).detach())

    new.source_embedding.weight = grow(model.source_embedding.weight)
    if model.config.tie_embeddings:
        new.target_embedding.weight = new.output.weight = new.source_embedding.weight
    else:
        new.target_embedding.weight = grow(model.target_embedding.weight)
        new.output.weight = grow(model.output.weight)
    return new


samples.add_slips(
    grow_vocabulary,
    (
        "settings-lost",
        "replace(model.config, vocab_size",
        "course_lib.TransformerConfig(vocab_size",
    ),
    ("dtype-not-kept", ".detach())", ".detach().float())"),
    (
        "weights-not-copied",
        "copy.deepcopy(model)",
        "course_lib.Transformer(model.config).to(model.output.weight.dtype).train(model.training)",
    ),
    (
        "weights-do-not-fit",
        "    return new",
        "    new.load_state_dict(model.state_dict(), strict=False)\n    return new",
    ),
    (
        "separate-tables-made-equal",
        "grow(model.output.weight)",
        "grow(model.target_embedding.weight)",
    ),
    ("table-of-another-size", "mean.repeat(extra, 1)", "mean"),
    ("new-rows-first", "[w, mean.repeat(extra, 1)]", "[mean.repeat(extra, 1), w]"),
    ("old-rows-changed", "[w, mean", "[0 * w, mean"),
    ("new-rows-rounded", "w.mean(0, keepdim=True)", "w.float().mean(0, keepdim=True)"),
    ("rows-summed", "w.mean(0,", "w.sum(0,"),
    ("mean-of-all-entries", "w.mean(0, keepdim=True)", "w.mean().expand(1, w.shape[1])"),
    ("a-row-left-out", "w.mean(0,", "w[1:].mean(0,"),
    ("new-rows-not-the-mean", "w.mean(0, keepdim=True)", "w[-1:]"),
    ("rows-do-not-join", "mean.repeat(extra, 1)", "mean.repeat(1, extra)"),
    (
        "original-changed",
        "copy.deepcopy(model)",
        "copy.deepcopy(model); model.requires_grad_(False)",
    ),
)


@samples.add("kept_activations", "passed")
def kept_activations(config, batch, source_length, target_length):
    d, h, S, T = config.d_model, config.heads, source_length, target_length
    dk = config.d_k or d // h
    dv = config.d_v or d // h

    def att(q, k):
        return q * d + q * h * dk + k * h * dk + k * h * dv + h * q * k + q * h * dv

    def ff(n):
        return n * d + n * config.d_ff

    enc = config.encoder_layers * (att(S, S) + ff(S))
    dec = config.decoder_layers * (att(T, T) + att(T, S) + ff(T))
    return batch * (enc + dec + S * d + T * d + T * config.vocab_size)


samples.add_slips(
    kept_activations,
    ("logits-counted-twice", "T * config.vocab_size", "(S + T) * config.vocab_size"),
    ("hidden-layer-left-out", " + n * config.d_ff", ""),
    ("hidden-layer-counted-twice", "n * config.d_ff", "2 * n * config.d_ff"),
    (
        "width-of-one-head",
        "q * h * dk + k * h * dk + k * h * dv + h * q * k + q * h * dv",
        "q * dk + k * dk + k * dv + h * q * k + q * dv",
    ),
    ("encoder-left-out", "enc + dec", "dec"),
    ("vectors-overcounted", "return q * d +", "return 3 * q * d +"),
    ("an-attention-left-out", "att(T, S) +", ""),
    ("a-feed-forward-left-out", " + ff(T)", ""),
    ("logits-miscounted", "T * config.vocab_size", "config.vocab_size"),
    ("hidden-layers-miscounted", "n * config.d_ff", "n * 4 * d"),
    ("heads-miscounted", "h * q * k", "h * h * q * k"),
    ("depths-mixed-up", "config.decoder_layers", "config.encoder_layers"),
    ("batch-misapplied", "batch * (enc + dec +", "batch * (enc + dec) + ("),
    ("settings-counted", " + S * d +", " + config.pre_norm * (S + T) * d + S * d +"),
    ("widths-mixed-up", "config.d_v or d // h", "dk"),
)


@samples.add("deepen_model", "passed")
def deepen_model(model, extra):
    new = copy.deepcopy(model)
    c = model.config
    new.config = replace(
        c, encoder_layers=c.encoder_layers + extra, decoder_layers=c.decoder_layers + extra
    )

    def zero(linear):
        nn.init.zeros_(linear.weight)
        nn.init.zeros_(linear.bias)

    for _ in range(extra):
        e, d = course_lib.EncoderLayer(c), course_lib.DecoderLayer(c)
        for a in (e.self_attention, d.self_attention, d.cross_attention):
            zero(a.output)
        for f in (e.feed_forward, d.feed_forward):
            zero(f.contract)
        new.encoder.layers.append(e)
        new.decoder.layers.append(d)
    new.to(model.output.weight.dtype)
    new.train(model.training)
    return new


samples.add_slips(
    deepen_model,
    ("config-of-another-size", "c.decoder_layers + extra", "c.encoder_layers + extra"),
    ("another-depth", "range(extra)", "range(1)"),
    (
        "old-layers-changed",
        "    new.to(",
        "    zero(new.encoder.layers[0].feed_forward.contract)\n    new.to(",
    ),
    ("sublayer-missed", ", d.cross_attention", ""),
)


@pytest.mark.parametrize("sample", samples, ids=str)
def test_verdict_of_the_public_check(sample):
    result = check(sample.exercise, sample.answer)
    assert (result.mistake if result.status == "failed" else result.status) == sample.verdict
