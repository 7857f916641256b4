"""Describe the library's block in a case's arguments, and build it from them again."""

from collections.abc import Mapping
from functools import lru_cache, partial
from typing import Any

import torch
from torch import Generator, Tensor

from course_lib.checks.engine.draws import unnoticed_draws
from course_lib.checks.engine.exercise import Case, Mistake, Tensors
from course_lib.checks.engine.inputs import floats
from course_lib.checks.engine.mistakes import always
from course_lib.checks.engine.modules import draw_parameters
from course_lib.model import MultiHeadAttention, scaled_dot_product_attention

WIDTHS_ASSUMED = Mistake(
    "widths-assumed",
    "Your code works while d_k and d_v are both d_model / heads, and only then. Read each "
    "width from the shape of its own layer, and use d_v for the values and the output layer.",
    "multi-head-module",
    error="RuntimeError|IndexError|CourseError",
    sign=always,
    misshapen=always,
    part="widths",
)


def blank_block(
    d_model: int, heads: int, d_k: int | None = None, d_v: int | None = None
) -> MultiHeadAttention:
    """A block to be filled in. Making it leaves the notebook's random numbers as they were."""
    with unnoticed_draws():
        return MultiHeadAttention(d_model, heads, d_k=d_k, d_v=d_v).eval()


def drawn_block(
    generator: Generator, d_model: int, heads: int, d_k: int | None = None, d_v: int | None = None
) -> dict[str, Any]:
    parameters = draw_parameters(blank_block(d_model, heads, d_k, d_v), generator)
    return {"heads": heads, "parameters": parameters}


def legible_block(d_model: int, heads: int) -> dict[str, Any]:
    """A block whose parameters count up in tenths, so that each can be told from the rest."""
    parameters, used = {}, 0
    for name, each in blank_block(d_model, heads).named_parameters():
        counts = torch.arange(used, used + each.numel()).view_as(each) + 1
        parameters[name] = counts * (-1) ** (counts // 2) / 10
        used += each.numel()
    return {"heads": heads, "parameters": parameters}


def without_biases(**weights: Any) -> Tensors:
    """Parameters with the given weight for each layer, and biases of 0."""
    parameters = {}
    for layer, weight in weights.items():
        parameters[f"{layer}.weight"] = weight if isinstance(weight, Tensor) else floats(weight)
        parameters[f"{layer}.bias"] = torch.zeros(len(weight))
    return parameters


def widths(described: Mapping[str, Any]) -> tuple[int, int, int]:
    """d_model, d_k and d_v."""
    heads, parameters = described["heads"], described["parameters"]
    d_model, queries, values = (len(parameters[f"{x}.bias"]) for x in ("output", "query", "value"))
    return d_model, queries // heads, values // heads


def build(described: Mapping[str, Any]) -> MultiHeadAttention:
    d_model, d_k, d_v = widths(described)
    block = blank_block(d_model, described["heads"], d_k, d_v)
    with torch.no_grad():  # several times faster than `load_state_dict`
        for name, parameter in block.named_parameters():
            parameter.copy_(described["parameters"][name])
    return block


@torch.no_grad()
def results_of(block: MultiHeadAttention, inputs: Mapping[str, Any]) -> Tensors:
    x = inputs["x"]
    if x.dtype == torch.float64:
        block.double()
    output, weights = block(x, inputs["context"], inputs.get("mask"))
    return {"output": output, "weights": weights}


@lru_cache(maxsize=1024)
def original_results(case: Case) -> Tensors:
    """What the case's own block gives. Every answer, and most properties, need the same."""
    return results_of(build(case.arguments), {**case.arguments, **case.context})


@lru_cache(maxsize=1024)
def outputs_when_silenced(case: Case) -> list[Tensor]:
    """The output with each head's values in turn multiplied by zero, as in chapter 2."""

    def attend(on: Tensor, query: Tensor, key: Tensor, value: Tensor, mask: Any, **_: Any) -> Any:
        return scaled_dot_product_attention(query, key, value * on[:, None, None], mask)

    block, outputs = build(case.arguments), []
    for on in 1 - torch.eye(block.heads):
        block.attend = partial(attend, on)
        outputs.append(results_of(block, {**case.arguments, **case.context})["output"])
    return outputs
