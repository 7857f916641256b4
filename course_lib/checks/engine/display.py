"""Print inputs and results so that a student can check them by hand."""

import dataclasses
import pprint
from collections.abc import Mapping
from typing import Any

import numpy as np
from torch import Tensor

from course_lib.checks.engine.result import Exhibit
from course_lib.checks.engine.values import count_numbers, leaves
from course_lib.model import TransformerConfig

MOST_NUMBERS = 100
MOST_CHARACTERS = 1200


def show_all(values: Mapping[str, Any]) -> list[Exhibit]:
    """A list or dict of tensors is shown one tensor at a time, unless that would swamp the rest."""
    exhibits = []
    for name, value in values.items():
        inner = dict(leaves(value, name))
        if isinstance(value, Tensor) or not any(isinstance(x, Tensor) for x in inner.values()):
            exhibits.append(show(name, value))
        elif count_numbers(value) <= MOST_NUMBERS and len(inner) <= 8:
            exhibits += [show(path, leaf) for path, leaf in inner.items()]
        else:
            exhibits.append(Exhibit(name, f"{len(inner)} tensors, too large to show"))
    return exhibits


def show(name: str, value: object) -> Exhibit:
    if isinstance(value, TransformerConfig):
        return Exhibit(name, _settings(value))
    if not isinstance(value, Tensor):
        text = pprint.pformat(value, width=90, compact=True, sort_dicts=False)
        return Exhibit(name, text[:MOST_CHARACTERS] + " ..." * (len(text) > MOST_CHARACTERS))
    array = (value.double() if value.is_floating_point() else value).numpy()
    text = np.array2string(
        array,
        precision=4,
        suppress_small=True,
        threshold=MOST_NUMBERS,
        edgeitems=2,
        max_line_width=100,
        formatter={"bool": lambda allowed: "T" if allowed else "F"},
    )
    return Exhibit(f"{name} {tuple(value.shape)}" if value.dim() else name, text)


def _settings(config: TransformerConfig) -> str:
    """Only those that are not the defaults."""
    defaults = dataclasses.asdict(TransformerConfig())
    settings = dataclasses.asdict(config).items()
    return "\n".join(f"{key}={value!r}" for key, value in settings if value != defaults[key])
