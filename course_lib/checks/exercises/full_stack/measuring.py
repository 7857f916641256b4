"""Count the activations that the library's model keeps, by watching its matrix products."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from course_lib.checks.exercises.full_stack.tiny import example
from course_lib.model import TransformerConfig


class _Watcher(TorchFunctionMode):
    def __init__(self) -> None:
        super().__init__()
        self.factors: list[Tensor] = []  # once for each product that a tensor enters
        self.weights = self.hidden = 0

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if func.__name__ in ("linear", "matmul"):
            self.factors += [x for x in args[:2] if not isinstance(x, nn.Parameter)]
        if func.__name__ == "softmax":
            self.weights += args[0].numel()
        if func.__name__ == "relu":
            self.hidden += args[0].numel()
        return func(*args, **(kwargs or {}))


@lru_cache(maxsize=128)
def measure(config: TransformerConfig, batch: int, *lengths: int) -> tuple[int, dict[str, int]]:
    """The count, and by how much each known mistake would miss it."""
    source, target = (torch.ones(batch, length, dtype=torch.long) for length in lengths)
    with torch.no_grad(), _Watcher() as watcher:
        logits = example(config)(source, target).numel()
    memory = source.numel() * config.d_model
    count = logits + sum({id(x): x.numel() for x in watcher.factors}.values())
    return count, {
        "counted-at-every-use": logits + sum(x.numel() for x in watcher.factors) - count,
        "memory-counted-in-every-layer": (config.decoder_layers - 1) * memory,
        "logits-left-out": -logits,
        "weights-left-out": -watcher.weights,
        "weights-of-one-head": watcher.weights // config.heads - watcher.weights,
        "scores-counted": watcher.weights,
        "one-sentence": count // batch - count,
        "logits-counted-twice": logits,
        "hidden-layer-left-out": -watcher.hidden,
        "hidden-layer-counted-twice": watcher.hidden,
    }
