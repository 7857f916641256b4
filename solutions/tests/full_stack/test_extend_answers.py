"""Answers to the extend and find-the-bug exercises, written as students write them."""

import copy
from dataclasses import replace
from functools import partial

import pytest
import torch
from torch import nn

import course_lib
from course_lib.checks.testing import Samples

samples = Samples()


def roles(model):
    return [model.source_embedding, model.target_embedding, model.output]


def extend_tables(model, extra, row=lambda table: table.mean(0)):
    for role in roles(model):
        table = role.weight.detach()
        role.weight = nn.Parameter(torch.vstack([table, *[row(table)] * extra]))
    model.config = replace(model.config, vocab_size=model.config.vocab_size + extra)
    return model


def retie(model):
    if model.config.tie_embeddings:
        model.output.weight = model.target_embedding.weight = model.source_embedding.weight
    return model


@samples.add("grow_vocabulary", "passed")
def new_parameters(model, extra):
    return retie(extend_tables(copy.deepcopy(model), extra))


@samples.add("grow_vocabulary", "passed")
def new_data(model, extra):
    model = copy.deepcopy(model)
    for table in {role.weight for role in roles(model)}:
        table.data = torch.cat([table, (table.sum(0) / len(table)).repeat(extra, 1)]).detach()
    model.config = replace(model.config, vocab_size=len(table))
    return model


@samples.add("grow_vocabulary", "tied-by-copy")
def ties_lost(model, extra):
    return extend_tables(copy.deepcopy(model), extra)


@samples.add("grow_vocabulary", "always-tied")
def one_table_for_all(model, extra):
    model = extend_tables(copy.deepcopy(model), extra)
    model.output.weight = model.target_embedding.weight = model.source_embedding.weight
    return model


@samples.add("grow_vocabulary", "original-changed")
def shallow_copy(model, extra):
    return retie(extend_tables(copy.copy(model), extra))


@samples.add("grow_vocabulary", "shares-with-original")
def borrows_the_stacks(model, extra):
    grown = new_parameters(model, extra)
    grown.encoder, grown.decoder = model.encoder, model.decoder
    return grown


@samples.add("grow_vocabulary", "config-not-updated")
def old_config(model, extra):
    grown = new_parameters(model, extra)
    grown.config = model.config
    return grown


@samples.add("grow_vocabulary", "config-is-frozen")
def edits_the_config(model, extra):
    copy.deepcopy(model).config.vocab_size += extra


@samples.add("grow_vocabulary", "new-rows-zero")
def zero_rows(model, extra):
    return retie(extend_tables(copy.deepcopy(model), extra, lambda table: 0 * table[0]))


@samples.add("grow_vocabulary", "new-rows-scaled")
def mean_of_the_embeddings(model, extra):
    scale = model.source_embedding.scale
    return retie(extend_tables(copy.deepcopy(model), extra, lambda table: (scale * table).mean(0)))


@samples.add("grow_vocabulary", "another-tables-mean")
def one_mean_for_all_three(model, extra):
    mean = model.source_embedding.weight.detach().mean(0)
    return retie(extend_tables(copy.deepcopy(model), extra, lambda table: mean))


@samples.add("grow_vocabulary", "mode-not-kept")
def always_in_eval_mode(model, extra):
    return new_parameters(model, extra).eval()


def tally(c, batch, m, n, reads=1, tables=None, memories=1, logits=1):
    """A list of shapes. The options are for the wrong answers."""
    d_k = c.d_model // c.heads if c.d_k is None else c.d_k
    d_v = c.d_model // c.heads if c.d_v is None else c.d_v
    shapes = [(memories * m, c.d_model), (n, c.d_model), (logits * n, c.vocab_size)]
    blocks = [(m, m, reads)] * c.encoder_layers + [(n, n, reads), (n, m, 1)] * c.decoder_layers
    for q, k, uses in blocks:
        shapes += [(uses * q, c.d_model), (q, c.heads * d_k), (k, c.heads * d_k)]
        shapes += [(k, c.heads * d_v), (q, c.heads * d_v)]
        shapes += [(q * k, c.heads if tables is None else tables)]
    for length in [m] * c.encoder_layers + [n] * c.decoder_layers:
        shapes += [(length, c.d_model), (length, c.d_ff)]
    return batch * sum(rows * columns for rows, columns in shapes)


samples.add("kept_activations", "passed")(tally)


@samples.add("kept_activations", "passed")
def token_by_token(c, batch, m, n):
    d, encoders, decoders = c.d_model, c.encoder_layers, c.decoder_layers
    both = c.heads * ((c.d_k or d / c.heads) + (c.d_v or d / c.heads))
    each_source = encoders * (2 * d + 2 * both + c.d_ff + c.heads * m) + decoders * both + d
    each_target = decoders * (3 * d + 3 * both + c.d_ff + c.heads * (n + m)) + d + c.vocab_size
    return batch * (m * each_source + n * each_target)


for verdict, answer in {
    "counted-at-every-use": lambda c, *s: tally(c, *s, reads=3, memories=2 * c.decoder_layers),
    "memory-counted-in-every-layer": lambda c, *s: tally(c, *s, memories=c.decoder_layers),
    "logits-left-out": lambda *s: tally(*s, logits=0),
    "weights-left-out": lambda *s: tally(*s, tables=0),
    "weights-of-one-head": lambda *s: tally(*s, tables=1),
    "scores-counted": lambda c, *s: tally(c, *s, tables=2 * c.heads),
    "one-sentence": lambda c, batch, m, n: tally(c, 1, m, n),
    "widths-assumed": lambda c, *s: tally(replace(c, d_k=None, d_v=None), *s),
}.items():
    samples.add("kept_activations", verdict)(answer)


@samples.add("kept_activations", "lengths-mixed-up")
def lengths_exchanged(c, batch, m, n):
    return tally(c, batch, n, m)


@samples.add("kept_activations", "vectors-left-out")
def memory_left_out(*sizes):
    return tally(*sizes, memories=0)


@samples.add("kept_activations", "refused")
def runs_the_model(c, batch, m, n):
    ids = partial(torch.ones, batch, dtype=torch.long)
    return course_lib.Transformer(c)(ids(m), ids(n)).numel()


def add_layers(model, extra, silence, fresh=True):
    model = copy.deepcopy(model)
    for stack in (model.encoder, model.decoder):
        for _ in range(extra):
            top = stack.layers[-1]
            layer = type(top)(model.config) if fresh else copy.deepcopy(top)
            for name, parameter in layer.named_parameters():
                if any(part in name for part in silence):
                    parameter.data.zero_()
            stack.layers.append(layer.to(model.output.weight.dtype).train(model.training))
    encoders, decoders = len(model.encoder.layers), len(model.decoder.layers)
    model.config = replace(model.config, encoder_layers=encoders, decoder_layers=decoders)
    return model


@samples.add("deepen_model", "passed")
def copies_of_the_top_layer(model, extra):
    return add_layers(model, extra, ["output", "contract"], fresh=False)


@samples.add("deepen_model", "passed")
def silent_values(model, extra):
    return add_layers(model, extra, ["value", "output.bias", "contract"])


@samples.add("deepen_model", "new-layers-cannot-learn")
def all_zeros(model, extra):
    return add_layers(model, extra, ["weight", "bias"])


@samples.add("deepen_model", "new-layers-cannot-learn")
def dead_units(model, extra):
    return add_layers(model, extra, ["output", "expand", "contract.bias"])


@samples.add("deepen_model", "layer-repeated")
def one_layer_many_times(model, extra):
    deeper = copies_of_the_top_layer(model, extra)
    layers = deeper.encoder.layers
    deeper.encoder.layers = nn.ModuleList([*layers[:-extra], *[layers[-1]] * extra])
    return deeper.train(model.training)


@samples.add("deepen_model", "bias-left")
def biases_forgotten(model, extra):
    return add_layers(model, extra, ["output.weight", "contract.weight"])


@samples.add("deepen_model", "new-layers-at-the-bottom")
def at_the_bottom(model, extra):
    deeper = copies_of_the_top_layer(model, extra)
    layers = list(deeper.decoder.layers)
    deeper.decoder.layers = nn.ModuleList(layers[-extra:] + layers[:-extra])
    return deeper.train(model.training)


def add_batch(exercise, verdict, source, target):
    def batch():
        return torch.tensor(source), torch.tensor(target)

    samples.add(f"{exercise}_counterexample", verdict)(batch)


add_batch("trimming", "passed", [[4, 0], [4, 9]], [[2, 1, 1], [2, 0, 0]])
add_batch("trimming", None, [[4, 9], [4, 0]], [[2], [2]])
add_batch("trimming", None, [[4, 0, 9]], [[2]])  # exposes the bug, but is not fair
add_batch("trimming", None, [[0], [4]], [[2], [2]])
add_batch("trimming", None, [[4, 0], [4, 10]], [[2], [2]])
add_batch("trimming", None, [[4.0, 0], [4, 9]], [[2], [2]])
add_batch("trimming", None, [[4, 0], [4, 9]], [[2]])
add_batch("spreading", "passed", [[1], [2], [3]], [[2, 4, 5], [2, 6, 7], [2, 8, 0]])
add_batch("spreading", None, [[1], [2]], [[2, 4], [2, 6]])
add_batch("spreading", None, [[1], [2]], [[2, 4, 5], [2, 0, 0]])


@pytest.mark.parametrize("sample", samples, ids=str)
def test_verdict(sample):
    sample.assert_verdict()
