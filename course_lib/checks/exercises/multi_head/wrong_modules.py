"""Build models of mistakes in the multi-head attention module, by replacing its steps."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import torch.nn.functional as F
from torch import Tensor, nn

from course_lib.checks.engine.exercise import Answer, Mistake
from course_lib.checks.exercises.attention import dot_product_mistakes
from course_lib.model import (
    MultiHeadAttention,
    merge_heads,
    scaled_dot_product_attention,
    split_heads,
)


@dataclass(frozen=True)
class Steps:
    """Right as they stand. Each model of a mistake replaces one or two."""

    layers: str = "query key value"
    inputs: str = "x context context"
    activate: Answer = lambda query, key, value: (query, key, value)
    split: Answer = split_heads
    split_values: Answer | None = None
    spread_mask: Answer = lambda mask, heads: mask.unsqueeze(-3)
    attend: Answer = scaled_dot_product_attention  # only its weights are used
    blend: Answer = lambda weights, query, key, value: weights @ value
    merge: Answer = merge_heads
    last_layer: str = "output"
    finish: Answer = lambda layer, merged, x: layer(merged)
    report: Answer = lambda weights, query, key: weights


class Model(MultiHeadAttention):
    def __init__(self, steps: Steps, d_model: int, heads: int, dropout: float = 0.0) -> None:
        super().__init__(d_model, heads, dropout=dropout)
        self.steps, self.nothing = steps, nn.Identity()

    def forward(self, x: Tensor, context: Tensor, mask: Tensor | None = None) -> Any:
        steps, given = self.steps, {"x": x, "context": context}
        routes = zip(steps.layers.split(), steps.inputs.split(), strict=True)
        projected = steps.activate(*(self.get_submodule(a)(given[b]) for a, b in routes))
        query, key = (steps.split(each, self.heads) for each in projected[:2])
        value = (steps.split_values or steps.split)(projected[2], self.heads)
        mask = None if mask is None else steps.spread_mask(mask, self.heads)
        _, weights = steps.attend(query, key, value, mask)
        blended = steps.blend(F.dropout(weights, self.dropout, self.training), query, key, value)
        output = steps.finish(self.get_submodule(steps.last_layer), steps.merge(blended), x)
        return output, steps.report(weights, query, key)


def model(**steps: Any) -> Answer:
    return partial(Model, Steps(**steps))


def each_of(step: str, *ways: Any) -> list[Answer]:
    return [model(**{step: way}) for way in ways]


def from_attention(*names: str) -> list[Mistake]:
    """A student who writes the attention out again can repeat the first assignment's mistakes."""
    repeated = dot_product_mistakes.MISTAKES.named(*names)
    return [mistake.adapted(lambda way: model(attend=way)) for mistake in repeated]
