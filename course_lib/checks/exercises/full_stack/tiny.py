"""The tiny models and batches on which this assignment's answers are tried."""

import pickle
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from functools import lru_cache
from typing import Any

import torch
from torch import Generator, Tensor, nn

from course_lib.checks.engine.draws import unnoticed_draws
from course_lib.checks.engine.exercise import Results
from course_lib.checks.engine.modules import draw_parameters
from course_lib.model import Transformer, TransformerConfig

TINY = TransformerConfig(
    vocab_size=11,
    d_model=6,
    heads=2,
    d_ff=9,
    encoder_layers=1,
    decoder_layers=1,
    max_positions=8,
    dropout=0.0,
)
# Here the source and the target share no block, so using one side's for the other shows.
SEPARATE = replace(TINY, tie_embeddings=False, positions="learned", pre_norm=True)
TABLES = ("source_embedding.weight", "target_embedding.weight", "output.weight")


def drawn_model(config: TransformerConfig, generator: Generator, **changes: Any) -> dict[str, Any]:
    """The arguments of a case that describe a model. `build_model` makes it from them."""
    config = replace(config, **changes)
    return {"config": config, "parameters": draw_parameters(example(config), generator)}


def in_double_precision(model: dict[str, Any]) -> dict[str, Any]:
    """The factor fills the extra digits, so that a detour through float32 shows."""
    return model | {
        "parameters": {name: 0.9 * x.double() for name, x in model["parameters"].items()}
    }


@lru_cache(maxsize=128)
def example(config: TransformerConfig) -> Transformer:
    """A model to look at. Every caller gets the same one, so it must not be changed."""
    with unnoticed_draws():
        return Transformer(config)


@lru_cache(maxsize=128)
def _pickled_blocks(config: TransformerConfig) -> bytes:
    """A model without its parameters. Loading it is several times faster than building one."""
    with unnoticed_draws():
        model = Transformer(config)
    for block in model.modules():
        for name in dict(block.named_parameters(recurse=False)):
            setattr(block, name, None)
    return pickle.dumps(model.eval())


def build_model(arguments: Mapping[str, Any]) -> Transformer:
    """The model's own parameters take the place of those in the arguments, for the probe."""
    config, values = arguments["config"], arguments["parameters"]
    model = pickle.loads(_pickled_blocks(config))
    blocks = dict(model.named_modules())
    for name, value in values.items():
        is_tied = config.tie_embeddings and name in TABLES[1:]
        values[name] = values[TABLES[0]] if is_tied else nn.Parameter(value.detach().clone())
        path, _, attribute = name.rpartition(".")
        blocks[path].register_parameter(attribute, values[name])
    return model.train() if arguments.get("training") else model


def snapshot(model: Transformer) -> Results:
    """All that an answer might change in a model, as plain data."""
    blocks = model.named_modules(remove_duplicate=False)
    parameters = model.named_parameters(remove_duplicate=False)
    return {
        "config": asdict(model.config),
        "mode": model.training,
        **{name: type(block).__name__ for name, block in blocks},
        **{name: (each.dtype, each.requires_grad, each.tolist()) for name, each in parameters},
    }


def detached(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """A copy to build from when the model's own parameters must stay out of the arguments."""
    return {**arguments, "parameters": dict(arguments["parameters"])}


def separate_model(arguments: Mapping[str, Any]) -> Transformer:
    return build_model(detached(arguments))


def sentences(generator: Generator, lengths: Sequence[int], pad_id: int) -> Tensor:
    """Rows of these lengths, padded at the end. The lowest real id opens the last row."""
    real = torch.tensor([token for token in range(TINY.vocab_size) if token != pad_id])
    tokens = real[torch.randint(len(real), (len(lengths), max(lengths)), generator=generator)]
    tokens[-1, 0] = real[0]
    return tokens.masked_fill(torch.arange(max(lengths)) >= torch.tensor(lengths)[:, None], pad_id)


def with_a_gap(tokens: Tensor, pad_id: int) -> Tensor:
    """Put padding in the middle of the first row."""
    tokens[0, 1] = pad_id
    return tokens
