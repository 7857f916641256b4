"""Read a published model's files, from a folder or from the Hugging Face hub."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors.torch
from tokenizers import Tokenizer
from torch import Tensor, nn

from course_lib.errors import CourseError
from course_lib.files import reading

WEIGHTS, INDEX = "model.safetensors", "model.safetensors.index.json"
ACTIVATIONS: dict[str, Any] = {
    "relu": "relu",
    "gelu": "gelu",
    "gelu_new": "gelu_tanh",
    "gelu_pytorch_tanh": "gelu_tanh",
}


def load_tokenizer(source: str | Path) -> Tokenizer:
    """The model's `tokenizers.Tokenizer`. Its `encode(text).ids` are what the model reads."""
    with reading(find(source, "tokenizer.json")) as path:
        return Tokenizer.from_buffer(path.read_bytes())


def read_settings(source: str | Path, allowed: Mapping[str, list[Any]]) -> dict[str, Any]:
    """config.json, once it is known to ask for nothing that our blocks can't do."""
    with reading(find(source, "config.json")) as path:
        settings = dict(json.loads(path.read_bytes()))
    for name, values in allowed.items():
        if name in settings and settings[name] not in values:
            needed = " or ".join(map(repr, values))
            raise CourseError(f"{source} has {name}={settings[name]!r}, and this needs {needed}.")
    return settings


def read_weights(source: str | Path) -> dict[str, Tensor]:
    with reading(find(source, WEIGHTS)) as path:
        return safetensors.torch.load_file(path)


def renamed(weights: Mapping[str, Tensor], names: Mapping[str, str]) -> dict[str, Tensor]:
    """Apply each substitution of a pattern, in order, to every weight's name."""
    result = {}
    for name, weight in weights.items():
        for theirs, ours in names.items():
            name = re.sub(theirs, ours, name)
        result[name] = weight
    return result


def fill(model: nn.Module, weights: Mapping[str, Tensor], source: str | Path) -> None:
    """Give every parameter its weight. The file may hold others too, such as unused heads."""
    for name, parameter in model.named_parameters():
        if name not in weights or weights[name].shape != parameter.shape:
            raise CourseError(
                f"{source} has no weight of shape {tuple(parameter.shape)} to serve as {name}."
            )
        parameter.detach().copy_(weights[name])


def as_list(ids: int | list[int] | None) -> list[int]:
    """A config gives a special token as one id, as several or not at all."""
    return [] if ids is None else [ids] if isinstance(ids, int) else ids


def has(source: str | Path, name: str) -> bool:
    if Path(source).is_dir():
        return Path(source, name).is_file()
    try:
        find(source, name)
    except _Absent:
        return False
    return True


def find(source: str | Path, name: str) -> Path:
    """A file of a model folder, or of a model on the hub, which is downloaded once and kept."""
    import huggingface_hub as hub  # slow to import
    from huggingface_hub.errors import EntryNotFoundError, LocalEntryNotFoundError

    if Path(source).is_dir():
        return Path(source, name)
    if isinstance(source, Path) or not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", source):
        raise _Absent(f"There is no model folder at {source}.")
    kept = hub.try_to_load_from_cache(source, name)
    if isinstance(kept, str):
        return Path(kept)
    if kept is not None:  # the cache remembers what the hub lacks, too
        raise _Absent(f"{source} has no {name}.")
    try:
        return Path(hub.hf_hub_download(source, name))
    except Exception as error:  # the hub's client passes on errors of many kinds
        is_offline = isinstance(error, LocalEntryNotFoundError)
        is_absent = isinstance(error, EntryNotFoundError) and not is_offline
        if is_offline:  # with no network, the model is what has been kept of it
            kept_files = (hub.try_to_load_from_cache(source, each) for each in (WEIGHTS, INDEX))
            is_absent = any(isinstance(each, str) for each in kept_files)
        cause = str(error).strip().partition("\n")[0]
        raise (_Absent if is_absent else CourseError)(
            f"{source} is not a folder, and its {name} could not be had from the Hugging Face "
            f"hub.\n{cause}"
        ) from error


class _Absent(CourseError):
    """The model has no such file."""
