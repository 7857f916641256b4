"""Observations as bytes: JSON and safetensors. Nothing from a student's process is unpickled."""

import json
from typing import Any

from safetensors.torch import load, save
from torch import Tensor

from course_lib.checks.engine.exercise import Observation

MOST_BYTES = 200_000_000  # in one reply
SEPARATOR = b"\0"  # which JSON never holds


def encode(report: dict[str, Any], observations: list[Observation]) -> bytes:
    tensors: dict[str, Tensor] = {}

    def entry(name: str, value: Any) -> dict[str, Any]:
        if not isinstance(value, Tensor):
            return {"name": name, "data": value}
        key = str(len(tensors))
        tensors[key] = value
        return {"name": name, "tensor": key}

    seen = [
        {"results": [entry(*item) for item in each.results.items()], "facts": each.facts}
        for each in observations
    ]
    header = json.dumps({"report": report, "observations": seen}).encode()
    return header + SEPARATOR + (save(tensors) if tensors else b"")


def decode(message: bytes) -> tuple[dict[str, Any], list[Observation]]:
    header, _, body = message.partition(SEPARATOR)
    content, tensors = json.loads(header), load(body) if body else {}
    observations = [
        Observation(
            {
                x["name"]: tensors[x["tensor"]] if "tensor" in x else x["data"]
                for x in each["results"]
            },
            each["facts"],
        )
        for each in content["observations"]
    ]
    return dict(content["report"]), observations
