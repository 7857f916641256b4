"""Answers to the exercise on the whole model, written as students write them."""

from dataclasses import replace

import pytest
import torch
import torch.nn.functional as F
from torch import nn

import course_lib
from course_lib import Decoder, Encoder, TokenEmbedding, causal_mask, padding_mask
from course_lib.checks.testing import Samples
from course_lib.model import build

samples = Samples()


@samples.add("Transformer", "passed")
class Transformer(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.config = config
        self.encoder, self.decoder = Encoder(config), Decoder(config)
        self.output = nn.Linear(config.d_model, config.vocab_size, bias=False)
        self.source_embedding = TokenEmbedding(config.vocab_size, config.d_model)
        self.target_embedding = TokenEmbedding(config.vocab_size, config.d_model)
        self.source_positions = build.positions(config)
        self.target_positions = build.positions(config)
        self.dropout = nn.Dropout(config.dropout)
        if config.tie_embeddings:
            self.tie()

    def tie(self):
        self.source_embedding.weight = self.target_embedding.weight = self.output.weight

    def prepare(self, ids, embedding, positions):
        return self.dropout(positions(embedding(ids)))

    def target_mask(self, ids):
        return padding_mask(ids, self.config.pad_id) & causal_mask(ids.size(1))

    def encode(self, src):
        mask = padding_mask(src, self.config.pad_id)
        x = self.prepare(src, self.source_embedding, self.source_positions)
        return self.encoder(x, mask), mask

    def decode(self, tgt, memory, src_mask):
        x = self.prepare(tgt, self.target_embedding, self.target_positions)
        return self.decoder(x, memory, self.target_mask(tgt), src_mask)

    def forward(self, src, tgt):
        return self.output(self.decode(tgt, *self.encode(src)))


@samples.add("Transformer", "passed")
class WithABufferAndEinsum(Transformer):
    def __init__(self, config):
        super().__init__(config)
        self.register_buffer("triangle", torch.ones(600, 600, dtype=torch.bool).tril())

    def tie(self):
        self.target_embedding = self.source_embedding
        self.output.weight = self.source_embedding.weight

    def target_mask(self, ids):
        length = ids.size(1)
        return self.triangle[:length, :length] * (ids != self.config.pad_id).unsqueeze(1)

    def forward(self, src, tgt):
        return torch.einsum("btd,vd->btv", self.decode(tgt, *self.encode(src)), self.output.weight)


@samples.add("Transformer", None)
class LogitsInFloat32(Transformer):
    def forward(self, src, tgt):
        return super().forward(src, tgt).float()


@samples.add("Transformer", "refused")
class Inherited(course_lib.Transformer):
    pass


@samples.add("Transformer", "super-not-called")
class NoSuper(nn.Module):
    def __init__(self, config):
        self.encoder = Encoder(config)


@samples.add("Transformer", "plain-list")
class StacksInAList(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.stacks = [Encoder(config), Decoder(config)]


@samples.add("Transformer", "layers-made-in-forward")
class HeadInForward(Transformer):
    def forward(self, src, tgt):
        head = nn.Linear(self.config.d_model, self.config.vocab_size, bias=False)
        return head(self.decode(tgt, *self.encode(src)))


@samples.add("Transformer", "tied-by-copy")
class Cloned(Transformer):
    def tie(self):
        self.target_embedding.weight = self.source_embedding.weight
        self.output.weight = nn.Parameter(self.source_embedding.weight.clone())


@samples.add("Transformer", "left-untied")
class NeverTied(Transformer):
    def tie(self):
        pass


@samples.add("Transformer", "always-tied")
class AlwaysTied(Transformer):
    def __init__(self, config):
        super().__init__(config)
        self.tie()


@samples.add("Transformer", "head-has-bias")
class WithBias(Transformer):
    def __init__(self, config):
        super().__init__(config)
        self.output = nn.Linear(config.d_model, config.vocab_size)
        if config.tie_embeddings:
            self.tie()


@samples.add("Transformer", "positions-shared")
class OnePositionModule(Transformer):
    def __init__(self, config):
        super().__init__(config)
        self.source_positions = self.target_positions = build.positions(config)


@samples.add("Transformer", "positions-never-added")
class NoPositions(Transformer):
    def prepare(self, ids, embedding, positions):
        return self.dropout(embedding(ids))


@samples.add("Transformer", "dropout-in-eval-mode")
class FunctionalDropout(Transformer):
    def prepare(self, ids, embedding, positions):
        return F.dropout(positions(embedding(ids)), self.config.dropout)


@samples.add("Transformer", "causal-mask-left-out")
class Unmasked(Transformer):
    def target_mask(self, ids):
        return None


@samples.add("Transformer", "softmax-on-logits")
class Probabilities(Transformer):
    def forward(self, src, tgt):
        return F.softmax(super().forward(src, tgt), -1)


@samples.add("Transformer", "head-scaled")
class ScaledHead(Transformer):
    def forward(self, src, tgt):
        return self.output(self.decode(tgt, *self.encode(src)) * self.config.d_model**-0.5)


@samples.add("Transformer", "head-left-out")
class NoHead(Transformer):
    def forward(self, src, tgt):
        return self.decode(tgt, *self.encode(src))


@samples.add("Transformer", "head-uses-embedding")
class AsInTheEquation(Transformer):
    def forward(self, src, tgt):
        return F.linear(self.decode(tgt, *self.encode(src)), self.target_embedding.weight)


@samples.add("Transformer", "last-position-only")
class LastPositionOnly(Transformer):
    def forward(self, src, tgt):
        return super().forward(src, tgt)[:, -1]


@samples.add("Transformer", None)
class AlwaysSinusoids(Transformer):
    def __init__(self, config):
        super().__init__(config)
        self.source_positions = course_lib.SinusoidalPositions(config.d_model)


@pytest.mark.parametrize("sample", samples, ids=str)
def test_verdict(sample):
    sample.assert_verdict()


def test_the_translator_searches_with_the_students_own_code():
    reference = course_lib.Translator.pretrained()

    def translate(answer):
        model = answer(reference.model.config)
        model.load_state_dict(reference.model.state_dict())
        return replace(reference, model=model).translate("A dog is chasing a red ball.", beam=1)

    assert translate(Transformer) == translate(course_lib.Transformer) != translate(NoPositions)
