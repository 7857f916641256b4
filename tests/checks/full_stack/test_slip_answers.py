"""Right answers to the rebuild exercises, each with the small edits that spoil it."""

import pytest
from torch import nn

import course_lib
from course_lib import TokenEmbedding, causal_mask, padding_mask
from course_lib.checks import check
from course_lib.checks.testing import Samples
from course_lib.model import build

samples = Samples()


@samples.add("tie_tables", "passed")
def tie_tables(model):
    model.target_embedding.weight = model.source_embedding.weight
    model.output.weight = model.source_embedding.weight


samples.add_slips(
    tie_tables,
    ("model-unchanged", ".weight =", ".table ="),
    (None, "model.output.weight =", "model.eval().output.weight ="),
)


@samples.add("encode_source", "passed")
def encode_source(model, source):
    mask = padding_mask(source, model.config.pad_id)
    x = model.source_embedding(source)
    x = model.source_positions(x)
    x = model.dropout(x)
    return model.encoder(x, mask), mask


samples.add_slips(
    encode_source,
    (
        "final-norm-twice",
        "model.encoder(x, mask), mask",
        "model.encoder.final_norm(model.encoder(x, mask)), mask",
    ),
    ("stack-skipped", "model.encoder(x, mask), mask", "x, mask"),
    (
        "positions-added-twice",
        "model.source_positions(x)",
        "model.source_positions(model.source_positions(x))",
    ),
    ("padded-queries-hidden", "model.encoder(x, mask)", "model.encoder(x, mask & mask.mT)"),
    ("positions-of-ids", "model.source_positions(x)", "model.source_positions(source)"),
    ("ids-for-vectors", "model.encoder(x,", "model.encoder(source,"),
    (
        "mask-from-vectors",
        "mask = padding_mask(source, model.config.pad_id)\n    x = model.source_embedding(source)",
        "x = model.source_embedding(source); mask = padding_mask(x, model.config.pad_id)",
    ),
)


@samples.add("decode_target", "passed")
def decode_target(model, target, memory, source_mask):
    mask = padding_mask(target, model.config.pad_id) & causal_mask(target.shape[1])
    x = model.target_embedding(target)
    x = model.target_positions(x)
    x = model.dropout(x)
    return model.decoder(x, memory, mask, source_mask)


samples.add_slips(
    decode_target,
    ("tokens-for-length", "causal_mask(target.shape[1])", "causal_mask(target)"),
    ("causal-mask-of-another-size", "target.shape[1]", "target.shape[0]"),
    ("source-mask-in-self-attention", "padding_mask(target, model.config.pad_id)", "source_mask"),
)


@samples.add("Transformer", "passed")
def make_transformer(*settings):
    class Transformer(nn.Module):
        def __init__(self, config):
            super().__init__()
            self.config = config
            self.source_embedding = TokenEmbedding(config.vocab_size, config.d_model)
            self.target_embedding = TokenEmbedding(config.vocab_size, config.d_model)
            self.source_positions = build.positions(config)
            self.target_positions = build.positions(config)
            self.dropout = nn.Dropout(config.dropout)
            self.encoder = course_lib.Encoder(config)
            self.decoder = course_lib.Decoder(config)
            self.output = nn.Linear(config.d_model, config.vocab_size, bias=False)
            if config.tie_embeddings:
                self.target_embedding.weight = self.source_embedding.weight
                self.output.weight = self.source_embedding.weight

        def encode(self, source):
            mask = padding_mask(source, self.config.pad_id)
            return self.encoder(
                self.dropout(self.source_positions(self.source_embedding(source))), mask
            ), mask

        def decode(self, target, memory, source_mask):
            mask = padding_mask(target, self.config.pad_id) & causal_mask(target.shape[1])
            return self.decoder(
                self.dropout(self.target_positions(self.target_embedding(target))),
                memory,
                mask,
                source_mask,
            )

        def forward(self, source, target):
            memory, source_mask = self.encode(source)
            return self.output(self.decode(target, memory, source_mask))

    return Transformer(*settings)


samples.add_slips(
    make_transformer,
    ("config-not-kept", "\n            self.config = config", ""),
    ("ties-backwards", "if config.tie_embeddings", "if not config.tie_embeddings"),
    ("other-kind-of-stack", "course_lib.Decoder", "course_lib.Encoder"),
    ("attribute-missing", "self.dropout", "self.drop"),
    (
        "activation-on-logits",
        "self.output(self.decode(target, memory, source_mask))",
        "self.output(self.decode(target, memory, source_mask)).relu()",
    ),
    ("sentences-mixed-up", "self.decode(target,", "self.decode(source,"),
    ("target-shifted", "self.decode(target,", "self.decode(target[:, :-1],"),
    (
        "tokens-for-logits",
        "self.output(self.decode(target, memory, source_mask))",
        "self.output(self.decode(target, memory, source_mask)).argmax(-1)",
    ),
)


@pytest.mark.parametrize("sample", samples, ids=str)
def test_verdict_of_the_public_check(sample):
    result = check(sample.exercise, sample.answer)
    assert (result.mistake if result.status == "failed" else result.status) == sample.verdict
