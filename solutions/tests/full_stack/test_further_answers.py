"""Larger copies that are very nearly right."""

import copy
from dataclasses import replace

import pytest
import torch

import course_lib
from course_lib.checks import check
from course_lib.checks.testing import Samples

samples = Samples()


@samples.add("grow_vocabulary", "digits-lost")
def converts_after_loading(model, extra):
    grown = course_lib.Transformer(
        replace(model.config, vocab_size=model.config.vocab_size + extra)
    )
    weights = model.state_dict()
    for name in ["source_embedding.weight", "target_embedding.weight", "output.weight"]:
        weights[name] = torch.cat([weights[name], weights[name].mean(0).repeat(extra, 1)])
    grown.load_state_dict(weights)
    return grown.to(model.output.weight.dtype).train(model.training)


def deepen(model, extra, factor=0, parts=("output", "contract"), **settings):
    model = copy.deepcopy(model)
    for stack in (model.encoder, model.decoder):
        for _ in range(extra):
            layer = type(stack.layers[0])(replace(model.config, **settings))
            for name, parameter in layer.named_parameters():
                if any(part in name for part in parts):
                    parameter.data *= factor
            stack.layers.append(layer.to(model.output.weight.dtype).train(model.training))
    encoders, decoders = len(model.encoder.layers), len(model.decoder.layers)
    model.config = replace(model.config, encoder_layers=encoders, decoder_layers=decoders)
    return model


@samples.add("deepen_model", "nothing-silenced")
def nearly_silent(model, extra):
    return deepen(model, extra, factor=1e-6)


@samples.add("deepen_model", "layers-of-another-kind")
def layers_with_the_default_dropout(model, extra):
    return deepen(model, extra, dropout=0.1)


@samples.add("deepen_model", "parameter-reused")
def one_zero_bias_for_all(model, extra):
    model = deepen(model, extra)
    last = model.decoder.layers[-1]
    last.self_attention.output.bias = last.cross_attention.output.bias
    return model


@pytest.mark.parametrize("sample", samples, ids=str)
def test_verdict(sample):
    sample.assert_verdict()


def test_changed_logits_are_traced_to_the_sublayer():
    parts = ["self_attention.output", "contract"]
    result = check("deepen_model", lambda *both: deepen(*both, parts=parts))
    assert "its input is `decoder.layers.1.cross_attention_residual`" in result.message
