"""Bring the checkpoints of earlier releases up to today's format."""

from dataclasses import fields
from typing import Any

import torch
from torch import Tensor

from course_lib.model import TransformerConfig

FIT_FILE = "fit.safetensors"  # in format 1, `fit` had a file and a layout of its own
Content = tuple[dict[str, Any], dict[str, Tensor]]


def from_format_1(record: dict[str, Any], tensors: dict[str, Tensor]) -> Content:
    if "progress" in record:
        return _from_fit_file(record, tensors)
    return record | {"best": None}, tensors | {"losses": torch.zeros(0)}


def _from_fit_file(record: dict[str, Any], tensors: dict[str, Tensor]) -> Content:
    recipe, progress = record["settings"], record["progress"]
    del recipe["weights"]  # their shapes, which restoring them checks
    settings = {name: recipe.pop(name) for name in ("seed", "max_minutes")}
    settings |= {"task": "fit", "lengths": recipe.pop("examples")}
    model = {x.name: recipe.pop(x.name) for x in fields(TransformerConfig) if x.name in recipe}
    settings["recipe"] = recipe | {"model": model}
    history = {"settings": settings, "batch_tokens": progress["batch_tokens"]}
    position = {"step": len(progress["losses"]), "seconds": progress["seconds"]}
    added = {"losses": torch.tensor(progress["losses"]), "vocabulary": torch.zeros(0).byte()}
    record = {"position": position, "history": history, "averaged": 0, "scaler": {}, "best": None}
    return record, tensors | added
