"""Llama (Touvron et al., 2023) is our `LanguageModel` with the four blocks of chapter 15."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn

from course_lib.conversion import hub, llama_config
from course_lib.conversion.hub import INDEX, WEIGHTS
from course_lib.conversion.llama_names import rows_in_halves, rows_in_pairs, their_name
from course_lib.devices import require_memory
from course_lib.errors import CourseError
from course_lib.files import as_json, reading
from course_lib.layouts import LanguageModel
from course_lib.layouts.special_tokens import SpecialTokens
from course_lib.model import TransformerConfig

CONFIG = "config.json"


def new_llama(config: TransformerConfig, start: int, end: int) -> LanguageModel:
    model = LanguageModel(config)
    model.embedding.scale = 1.0  # it does not multiply its embeddings by √d_model
    model.special_tokens = SpecialTokens(start=start, end=end, pad=end, mask=end)
    model.context.extend_to(config.max_positions)
    return model


def load_llama(source: str | Path) -> LanguageModel:
    """A Llama, by its name on the Hugging Face hub or from a folder, in float32 and eval mode."""
    config, start, end = llama_config.read(source)
    require_memory(str(source), 4 * llama_config.count_parameters(config))
    with torch.device("meta"):  # shapes with no numbers, since drawing them would take seconds
        model = new_llama(config, start, end)
    ours = {their_name(name): (name, weight.shape) for name, weight in model.named_parameters()}
    weights = {"context.length": torch.tensor(config.max_positions)}
    tied_copy = None
    for theirs, weight in _stored_weights(source):
        if theirs in ours:
            name, shape = ours.pop(theirs)
            if weight.shape != shape:
                raise CourseError(
                    f"In {source}, {theirs} has the shape {tuple(weight.shape)}, where its "
                    f"{CONFIG} needs {tuple(shape)}."
                )
            weights[name] = nn.Parameter(rows_in_pairs(name, weight, config).float())
        elif theirs == "lm_head.weight":
            tied_copy = weight
        elif not theirs.endswith("rotary_emb.inv_freq"):  # which follows from the base
            raise CourseError(f"{source} has a weight that our blocks have no use for: {theirs}.")
    if ours:
        raise CourseError(f"{source} lacks the weight {min(ours)}.")
    if tied_copy is not None and not torch.equal(tied_copy.float(), weights["embedding.weight"]):
        raise CourseError(f"{source} has tie_word_embeddings=True, but another lm_head.weight.")
    weights.setdefault("output.weight", weights["embedding.weight"])
    model.load_state_dict(weights, assign=True)
    return model.eval()


def llama_files(model: LanguageModel, dtype: torch.dtype) -> dict[str, bytes]:
    """The folder that `transformers` opens. A tied matrix is stored once."""
    weights = {
        their_name(name): rows_in_halves(name, weight.detach().to("cpu", dtype), model.config)
        for name, weight in model.named_parameters()
    }
    if not all(weight.isfinite().all() for weight in weights.values()):
        raise CourseError(f"Some weights are not finite in {dtype}, so the model was not saved.")
    return {
        CONFIG: as_json(llama_config.describe(model)),
        WEIGHTS: safetensors.torch.save(weights, {"format": "pt"}),
    }


def _stored_weights(source: str | Path) -> Iterator[tuple[str, Tensor]]:
    for name in _weight_files(source):
        with reading(hub.find(source, name)) as path:
            weights = safetensors.torch.load_file(path)
        yield from weights.items()


def _weight_files(source: str | Path) -> list[str]:
    if hub.has(source, WEIGHTS):
        return [WEIGHTS]
    if not hub.has(source, INDEX):
        raise CourseError(f"{source} has no {WEIGHTS}. Pickled weights and GGUF are not read.")
    with reading(hub.find(source, INDEX)) as path:
        index: dict[str, Any] = json.loads(path.read_bytes())
        return sorted({Path(name).name for name in index["weight_map"].values()})
