"""Right answers to the rebuild exercises, each with the small edits that spoil it."""

import pytest
from torch import nn

import course_lib
from course_lib import causal_mask, padding_mask
from course_lib.checks import check
from course_lib.checks.testing import Samples
from course_lib.model import build

samples = Samples()


@samples.add("EncoderLayer", "passed")
def make_encoder_layer(*settings):
    class EncoderLayer(nn.Module):
        def __init__(self, config):
            super().__init__()
            self.self_attention = build.attention(config)
            self.self_attention_residual = build.residual(config)
            self.feed_forward = build.feed_forward(config)
            self.feed_forward_residual = build.residual(config)

        def forward(self, x, source_mask=None):
            first, second = self.self_attention_residual, self.feed_forward_residual
            x = first(x, lambda y: self.self_attention(y, y, source_mask)[0])
            return second(x, self.feed_forward)

    return EncoderLayer(*settings)


samples.add_slips(
    make_encoder_layer,
    (
        "feed-forward-skipped",
        "return second(x, self.feed_forward)",
        "second(x, self.feed_forward); return x",
    ),
    ("second-activation", "(x, self.feed_forward)", "(x, lambda y: self.feed_forward(y).relu())"),
    ("first-sentence-only", "(x, self.feed_forward)", "(x, lambda y: self.feed_forward(y)[0])"),
    ("residuals-swapped", "first, second =", "second, first ="),
    (
        "normalised-twice",
        "(x, self.feed_forward)",
        "(second.norm(x), self.feed_forward)",
    ),
    ("weights-for-output", "source_mask)[0]", "source_mask)[1]"),
    ("mask-as-context", "(y, y, source_mask)", "(y, source_mask)"),
    (
        "mask-reshaped",
        "(y, y, source_mask)",
        "(y, y, None if source_mask is None else source_mask.squeeze(1))",
    ),
    (
        "padding-cleared",
        "second(x, self.feed_forward)",
        "second(x, self.feed_forward) * (1 if source_mask is None else source_mask.mT)",
    ),
)


@samples.add("Encoder", "passed")
def make_encoder(*settings):
    class Encoder(nn.Module):
        def __init__(self, config):
            super().__init__()
            self.layers = nn.ModuleList(
                [course_lib.EncoderLayer(config) for _ in range(config.encoder_layers)]
            )
            self.final_norm = build.final_norm(config)

        def forward(self, x, source_mask=None):
            for layer in self.layers:
                x = layer(x, source_mask)
            return self.final_norm(x)

    return Encoder(*settings)


samples.add_slips(
    make_encoder,
    ("another-depth", "config.encoder_layers", "6"),
    (
        "final-norm-backwards",
        "build.final_norm(config)",
        "nn.Identity() if config.pre_norm else build.norm(config)",
    ),
    ("layer-not-built", "course_lib.EncoderLayer(config)", "course_lib.EncoderLayer"),
)


@samples.add("decoder_mask", "passed")
def decoder_mask(tokens, pad_id):
    n = tokens.shape[1]
    return causal_mask(n) & padding_mask(tokens, pad_id)


samples.add_slips(
    decoder_mask,
    ("one-ahead", "causal_mask(n)", "causal_mask(n + 1)[1:, :n]"),
    ("batch-for-length", "tokens.shape[1]", "len(tokens)"),
    ("triangle-off-by-one", "causal_mask(n)", "causal_mask(n - 1)"),
    ("tokens-for-length", "causal_mask(n)", "causal_mask(tokens)"),
    ("no-query-axis", "padding_mask(tokens, pad_id)", "(tokens != pad_id)"),
    ("padding-by-size", "padding_mask(tokens, pad_id)", "(tokens > pad_id).unsqueeze(1)"),
    (
        "diagonal-forced",
        "padding_mask(tokens, pad_id)",
        "(padding_mask(tokens, pad_id) | causal_mask(n).T)",
    ),
)


@samples.add("DecoderLayer", "passed")
def make_decoder_layer(*settings):
    class DecoderLayer(nn.Module):
        def __init__(self, config):
            super().__init__()
            self.self_attention = build.attention(config)
            self.cross_attention = build.cross_attention(config)
            self.feed_forward = build.feed_forward(config)
            self.self_attention_residual = build.residual(config)
            self.cross_attention_residual = build.residual(config)
            self.feed_forward_residual = build.residual(config)

        def forward(self, x, memory, target_mask=None, source_mask=None):
            own, cross = self.self_attention, self.cross_attention
            x = self.self_attention_residual(x, lambda y: own(y, y, target_mask)[0])
            x = self.cross_attention_residual(x, lambda y: cross(y, memory, source_mask)[0])
            return self.feed_forward_residual(x, self.feed_forward)

    return DecoderLayer(*settings)


samples.add_slips(
    make_decoder_layer,
    ("self-attention-reads-memory", "(y, y, target_mask)", "(y, memory, target_mask)"),
    ("attentions-swapped", "own, cross =", "cross, own ="),
    (
        "masks-joined",
        "(y, y, target_mask)",
        "(y, y, target_mask if None in (target_mask, source_mask) else target_mask & source_mask)",
    ),
)


@samples.add("Decoder", "passed")
def make_decoder(*settings):
    class Decoder(nn.Module):
        def __init__(self, config):
            super().__init__()
            self.layers = nn.ModuleList(
                [course_lib.DecoderLayer(config) for _ in range(config.decoder_layers)]
            )
            self.final_norm = build.final_norm(config)

        def forward(self, x, memory, target_mask=None, source_mask=None):
            for layer in self.layers:
                x = layer(x, memory, target_mask, source_mask)
            return self.final_norm(x)

    return Decoder(*settings)


samples.add_slips(
    make_decoder,
    ("other-kind-of-layer", "course_lib.DecoderLayer", "course_lib.EncoderLayer"),
    ("memory-returned", "self.final_norm(x)", "self.final_norm(memory)"),
    ("memory-overwritten", "x = layer(", "x = memory = layer("),
)


@pytest.mark.parametrize("sample", samples, ids=str)
def test_verdict_of_the_public_check(sample):
    result = check(sample.exercise, sample.answer)
    assert (result.mistake if result.status == "failed" else result.status) == sample.verdict
