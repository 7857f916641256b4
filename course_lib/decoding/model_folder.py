"""The model folder: config.json, model.safetensors and vocabulary.model. Nothing is pickled."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn

from course_lib.data import Vocabulary
from course_lib.errors import CourseError
from course_lib.files import as_json, finish_writing, reading, require_format
from course_lib.model import Transformer, TransformerConfig

FORMAT_VERSION = 2  # the first had no `biases` or `rotary_base`, and opens with their defaults
CONFIG, WEIGHTS, VOCABULARY = "config.json", "model.safetensors", "vocabulary.model"


def model_files(
    model: Transformer, vocabulary: Vocabulary, details: Mapping[str, Any], dtype: torch.dtype
) -> dict[str, bytes]:
    # named_parameters() lists a tied matrix once, so it is stored once.
    weights = {name: p.detach().to("cpu", dtype) for name, p in model.named_parameters()}
    if not all(weight.isfinite().all() for weight in weights.values()):
        raise CourseError(f"Some weights are not finite in {dtype}, so the model was not saved.")
    config = {"format_version": FORMAT_VERSION, "model": asdict(model.config), **details}
    return {
        CONFIG: as_json(config),
        WEIGHTS: safetensors.torch.save(weights),
        VOCABULARY: vocabulary.serialised,
    }


def read_model_folder(folder: Path) -> tuple[Transformer, Vocabulary, dict[str, Any]]:
    """Return the model in float32, its vocabulary, and everything in config.json."""
    if not folder.is_dir():
        raise CourseError(f"There is no model folder at {folder}.")
    finish_writing(folder)
    with reading(folder / CONFIG) as path:
        details = json.loads(path.read_bytes())
    if isinstance(details, dict) and "model_type" in details:
        raise CourseError(
            f"{folder} holds a language model. Use generate, chat or evaluate --text."
        )
    require_format(path, details, FORMAT_VERSION)
    with reading(folder / CONFIG):
        config = TransformerConfig(**details["model"])
    with reading(folder / VOCABULARY) as path:
        vocabulary = Vocabulary(path.read_bytes())
        if len(vocabulary) != config.vocab_size:
            raise ValueError(f"it has {len(vocabulary)} pieces, not {config.vocab_size}")
    with reading(folder / WEIGHTS) as path, torch.random.fork_rng(devices=[]):
        weights = safetensors.torch.load(path.read_bytes())
        model = Transformer(config)
        load_weights(model, weights)
    return model, vocabulary, details


def load_weights(model: nn.Module, weights: Mapping[str, Tensor]) -> None:
    """Copy in exactly one finite tensor, of the right shape, for each parameter."""
    parameters = dict(model.named_parameters())
    if odd_ones := sorted(parameters.keys() ^ weights.keys()):
        raise ValueError(f"the weights and the model's settings disagree about {odd_ones[0]}")
    for name, parameter in parameters.items():
        found, wanted = tuple(weights[name].shape), tuple(parameter.shape)
        if found != wanted:
            raise ValueError(f"{name} has the shape {found}, where the settings need {wanted}")
        if not weights[name].isfinite().all():
            raise ValueError(f"{name} is not finite")
        parameter.detach().copy_(weights[name])
