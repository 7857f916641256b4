"""A run's whole state as one safetensors file.

The tensors are `model.*`, `optimiser.*`, `average.*`, `best.*`, `losses` (one for each step),
`vocabulary` (its bytes) and `record` (JSON: the format version, how far the run has come, and its
history and settings). There is no random state to keep: each step derives its own from the seed.
"""

import json
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from course_lib.files import reading, require_format
from course_lib.training.migration import from_format_1

FORMAT_VERSION = 2
CHECKPOINT = "checkpoint.safetensors"


@dataclass(frozen=True)
class Checkpoint:
    record: dict[str, Any]
    vocabulary: bytes
    tensors: dict[str, Tensor]

    def section(self, name: str) -> dict[str, Tensor]:
        prefix = f"{name}."
        return {k.removeprefix(prefix): v for k, v in self.tensors.items() if k.startswith(prefix)}

    def serialised(self) -> bytes:
        tensors = {name: t.detach().cpu().contiguous() for name, t in self.tensors.items()}
        record = json.dumps({**self.record, "format_version": FORMAT_VERSION}).encode()
        for name, content in (("record", record), ("vocabulary", self.vocabulary)):
            tensors[name] = torch.tensor(np.frombuffer(content, dtype=np.uint8))
        return safetensors.torch.save(tensors)


def read_checkpoint(path: Path) -> Checkpoint:
    with reading(path):
        tensors = safetensors.torch.load(path.read_bytes())
        record = json.loads(tensors.pop("record").numpy().tobytes())
    require_format(path, record, FORMAT_VERSION)
    with reading(path):
        if record["format_version"] == 1:
            record, tensors = from_format_1(record, tensors)
        return Checkpoint(record, tensors.pop("vocabulary").numpy().tobytes(), tensors)


def optimiser_tensors(model: nn.Module, optimisers: list[Optimizer]) -> dict[str, Tensor]:
    """The optimisers' state, under the names of the weights that it belongs to."""
    return {
        f"{name}.{key}": value
        for name, weight in model.named_parameters()
        for optimiser in optimisers
        for key, value in optimiser.state.get(weight, {}).items()
    }


def restore_optimisers(
    model: nn.Module, optimisers: list[Optimizer], tensors: dict[str, Tensor]
) -> None:
    saved: dict[Tensor, dict[str, Tensor]] = defaultdict(dict)
    for full_name, tensor in tensors.items():
        name, _, key = full_name.rpartition(".")
        saved[model.get_parameter(name)][key] = tensor.clone()
    for optimiser in optimisers:  # each knows its weights by their place in its groups
        weights = [weight for group in optimiser.param_groups for weight in group["params"]]
        state = {place: saved[weight] for place, weight in enumerate(weights) if weight in saved}
        optimiser.load_state_dict({**optimiser.state_dict(), "state": state})
