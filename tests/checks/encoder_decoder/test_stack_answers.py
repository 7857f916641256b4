"""Answers to the two stack exercises, written as students write them."""

from functools import partial, reduce

import pytest
from torch import nn

import course_lib
from course_lib import DecoderLayer, EncoderLayer, LayerNorm
from course_lib.checks.testing import Samples
from course_lib.model import build

samples = Samples()
encoder, decoder = partial(samples.add, "Encoder"), partial(samples.add, "Decoder")


@encoder("passed")
class Appends(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.layers = self.make_layers(config)
        self.final_norm = self.make_norm(config)

    def make_layers(self, config):
        layers = nn.ModuleList()
        for _ in range(config.encoder_layers):
            layers.append(EncoderLayer(config))
        return layers

    def make_norm(self, config):
        return build.final_norm(config)

    def forward(self, x, source_mask=None):
        for i in range(len(self.layers)):
            x = self.layers[i](x, source_mask=source_mask)
        return self.final_norm(x)


@encoder("passed")
class NoneForNoNorm(nn.Module):
    def __init__(self, c):
        super().__init__()
        self.final_norm = LayerNorm(c.d_model, c.layer_norm_eps) if c.pre_norm else None
        self.layers = nn.Sequential(*[EncoderLayer(c) for _ in range(c.encoder_layers)])

    def forward(self, x, mask=None):
        x = reduce(lambda h, layer: layer(h, mask), self.layers, x)
        return x if self.final_norm is None else self.final_norm(x)


@encoder("refused")
class Inherits(course_lib.Encoder):
    pass


@encoder("plain-list")
class PlainList(Appends):
    def make_layers(self, config):
        return [EncoderLayer(config) for _ in range(config.encoder_layers)]


@encoder("one-layer-repeated")
class Multiplied(Appends):
    def make_layers(self, config):
        return nn.ModuleList([EncoderLayer(config)] * config.encoder_layers)


@encoder("no-final-norm")
class NoNorm(Appends):
    def make_norm(self, config):
        return nn.Identity()


@encoder("no-final-norm")
class NormNotCalled(Appends):
    def forward(self, x, mask=None):
        for layer in self.layers:
            x = layer(x, mask)
        return x


@encoder("final-norm-on-post-norm")
class AlwaysNorm(Appends):
    def make_norm(self, config):
        return LayerNorm(config.d_model, config.layer_norm_eps)


@encoder("torchs-final-norm")
class TorchsNorm(Appends):
    def make_norm(self, c):
        return nn.LayerNorm(c.d_model, c.layer_norm_eps) if c.pre_norm else nn.Identity()


@encoder("final-norm-epsilon")
class DefaultEpsilon(Appends):
    def make_norm(self, config):
        return LayerNorm(config.d_model) if config.pre_norm else nn.Identity()


@encoder("final-norm-misplaced")
class NormInTheLoop(Appends):
    def forward(self, x, mask=None):
        for layer in self.layers:
            x = self.final_norm(layer(x, mask))
        return x


@encoder("layers-not-chained")
class LastOnly(Appends):
    def forward(self, x, mask=None):
        for layer in self.layers:
            output = layer(x, mask)
        return self.final_norm(output)


@encoder("layers-not-chained")
class StopsOneShort(Appends):
    def forward(self, x, mask=None):
        for i in range(len(self.layers) - 1):
            x = self.layers[i](x, mask)
        return self.final_norm(x)


@encoder("input-added-twice")
class ExtraShortcut(Appends):
    def forward(self, x, mask=None):
        for layer in self.layers:
            x = x + layer(x, mask)
        return self.final_norm(x)


@encoder("container-called")
class CallsTheList(Appends):
    def forward(self, x, mask=None):
        return self.final_norm(self.layers(x, mask))


@encoder("masks-only-the-bottom")
class MasksOnlyTheBottom(Appends):
    def forward(self, x, mask=None):
        for i, layer in enumerate(self.layers):
            x = layer(x, mask if i == 0 else None)
        return self.final_norm(x)


@encoder("dropout-elsewhere")
class DropsItsInput(Appends):
    def forward(self, x, mask=None):
        return super().forward(nn.functional.dropout(x, 0.1, self.training), mask)


@decoder("passed")
class Loops(Appends):
    def make_layers(self, config):
        return nn.ModuleList([DecoderLayer(config) for _ in range(config.decoder_layers)])

    def step(self, layer, x, memory, target_mask, source_mask):
        return layer(x, memory, source_mask=source_mask, target_mask=target_mask)

    def forward(self, x, memory, target_mask=None, source_mask=None):
        for layer in self.layers:
            x = self.step(layer, x, memory, target_mask, source_mask)
        return self.final_norm(x)


@decoder("passed")
class Numbered(Appends):
    def make_layers(self, config):
        return nn.ModuleDict({str(i): DecoderLayer(config) for i in range(config.decoder_layers)})

    def forward(self, x, *others):
        return self.final_norm(reduce(lambda h, layer: layer(h, *others), self.layers.values(), x))


@decoder("refused")
class Borrows(Loops):
    def make_layers(self, config):
        return course_lib.Decoder(config).layers


@decoder("wrong-depth")
class EncodersDepth(Loops):
    def make_layers(self, config):
        return nn.ModuleList([DecoderLayer(config) for _ in range(config.encoder_layers)])


@decoder("both-masks-left-out")
class NoMasks(Loops):
    def step(self, layer, x, memory, target_mask, source_mask):
        return layer(x, memory)


@decoder(None)
class BothMasksOrNeither(Loops):
    def step(self, layer, x, memory, target_mask, source_mask):
        if target_mask is None or source_mask is None:
            return layer(x, memory)
        return layer(x, memory, target_mask, source_mask)


@decoder("masks-swapped")
class SourceMaskFirst(Loops):
    def step(self, layer, x, memory, target_mask, source_mask):
        return layer(x, memory, source_mask, target_mask)


@decoder("queries-from-memory")
class MemoryFirst(Loops):
    def step(self, layer, x, memory, target_mask, source_mask):
        return layer(memory, x, target_mask, source_mask)


@encoder("passed")
class AlsoNamesItsLastLayer(Appends):
    def __init__(self, config):
        super().__init__(config)
        self.last = self.layers[-1]


@pytest.mark.parametrize("sample", samples, ids=str)
def test_verdict(sample, assert_verdict):
    assert_verdict(sample)
