"""A LoRA adapter's folder, as `peft` reads and writes it."""

import json
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import nn

from course_lib.conversion import hub
from course_lib.conversion.llama_names import rows_in_halves, rows_in_pairs, their_name
from course_lib.errors import CourseError
from course_lib.files import as_json, reading
from course_lib.layouts import LanguageModel
from course_lib.model.lora import LoRALinear, adapters_of

CONFIG, WEIGHTS = "adapter_config.json", "adapter_model.safetensors"
MATRICES = {"down": "lora_A", "up": "lora_B"}
ALLOWED: dict[str, list[Any]] = {
    "peft_type": ["LORA"],
    "init_lora_weights": [True, False, "gaussian"],  # the others alter the matrix beneath it too
}
# Each of these would change what the adapter computes.
REFUSED = [
    *("use_dora", "rank_pattern", "alpha_pattern", "modules_to_save", "fan_in_fan_out"),
    *("lora_bias", "layer_replication", "trainable_token_indices", "alora_invocation_tokens"),
    *("target_parameters", "use_qalora"),
]


def read_settings(source: str | Path) -> dict[str, Any]:
    with reading(hub.find(source, CONFIG)) as path:
        settings = dict(json.loads(path.read_bytes()))
    odd_ones = [name for name in REFUSED if settings.get(name)]
    odd_ones += [name for name, good in ALLOWED.items() if settings.get(name, good[0]) not in good]
    if odd_ones:
        name = odd_ones[0]
        raise CourseError(f"{source} has {name}={settings[name]!r}, and only plain LoRA is read.")
    if not isinstance(settings.get("base_model_name_or_path"), str):
        raise CourseError(f"{path} does not say which model it adapts: base_model_name_or_path.")
    return settings


def load_adapter(model: LanguageModel, source: str | Path) -> None:
    """Put the folder's adapters on the model's linear layers."""
    settings = read_settings(source)
    with reading(hub.find(source, CONFIG)):
        rank = settings["r"]
        scale = settings["lora_alpha"] / (rank**0.5 if settings.get("use_rslora") else rank)
    with reading(hub.find(source, WEIGHTS)) as file, torch.random.fork_rng(devices=[]):
        weights = safetensors.torch.load(file.read_bytes())
        for path, linear in list(model.stack.named_modules(prefix="stack")):
            if isinstance(linear, nn.Linear) and _key(path, "down") in weights:
                adapter = LoRALinear(linear, rank, scale).eval()
                for name in MATRICES:
                    stored = weights.pop(_key(path, name))
                    matrix = rows_in_pairs(f"{path}.{name}", stored, model.config)
                    adapter.load_state_dict({name: matrix}, strict=False)
                model.set_submodule(path, adapter)
    if weights:
        raise CourseError(f"{source} adapts more than the layers' matrices: {min(weights)}.")


def adapter_files(model: LanguageModel, base: str) -> dict[str, bytes]:
    adapters = adapters_of(model)
    weights = {
        _key(path, name): rows_in_halves(f"{path}.{name}", matrix.detach().cpu(), model.config)
        for path, adapter in adapters.items()
        for name, matrix in (("down", adapter.down), ("up", adapter.up))
    }
    first = next(iter(adapters.values()))
    settings = {
        "peft_type": "LORA",
        "task_type": "CAUSAL_LM",
        "base_model_name_or_path": base,
        "r": len(first.down),
        "lora_alpha": first.scale * len(first.down),
        "target_modules": [their_name(path) for path in adapters],
    }
    return {CONFIG: as_json(settings), WEIGHTS: safetensors.torch.save(weights, {"format": "pt"})}


def _key(path: str, matrix: str) -> str:
    return f"base_model.model.{their_name(path)}.{MATRICES[matrix]}.weight"
