"""Find the bug: write an input on which a plausible use of a decoder layer goes wrong."""

from collections.abc import Callable

import torch
from torch import Tensor

from course_lib.checks.engine.counterexample import counterexample, out_of_range
from course_lib.checks.engine.draws import unnoticed_draws
from course_lib.checks.engine.exercise import Exercise
from course_lib.checks.engine.forms import returns
from course_lib.checks.engine.modules import draw_parameters
from course_lib.model import DecoderLayer, TransformerConfig, causal_mask

CONFIG = TransformerConfig(d_model=4, heads=2, d_ff=8)
LONGEST_AXIS = 32


def small_layer() -> DecoderLayer:
    """The same layer every time, for the notebook and the check."""
    with unnoticed_draws():
        layer = DecoderLayer(CONFIG)
    layer.load_state_dict(draw_parameters(layer, torch.Generator().manual_seed(0)))
    return layer.double().eval().requires_grad_(False)


def correct(layer: DecoderLayer, x: Tensor, memory: Tensor, source_mask: Tensor) -> Tensor:
    return layer(x, memory, causal_mask(x.size(1)), source_mask)


# `course assign` copies both suspects into the notebook.
def first_suspect(layer: DecoderLayer, x: Tensor, memory: Tensor, source_mask: Tensor) -> Tensor:
    masks = [source_mask, causal_mask(x.size(1))]
    mask_for = {mask.size(-1): mask for mask in masks}
    return layer(x, memory, mask_for[x.size(1)], mask_for[memory.size(1)])


def second_suspect(layer: DecoderLayer, x: Tensor, memory: Tensor, source_mask: Tensor) -> Tensor:
    memory = memory * source_mask.transpose(1, 2)
    is_real = memory.sum(dim=-1) != 0
    return layer(x, memory, causal_mask(x.size(1)), is_real.unsqueeze(1))


def broken_rule(x: Tensor, memory: Tensor, source_mask: Tensor) -> str | None:
    inputs, width = [x, memory, source_mask], CONFIG.d_model
    if not all(t.dim() == 3 and t.numel() and max(t.shape) <= LONGEST_AXIS for t in inputs):
        return f"Each tensor should have three axes, with sizes from 1 to {LONGEST_AXIS}."
    (batch, target, _), source = x.shape, memory.size(1)
    shapes = [(batch, target, width), (batch, source, width), (batch, 1, source)]
    if [each.shape for each in inputs] != shapes:
        return (
            f"The shapes should be (batch, target, {width}), (batch, source, {width}) and "
            "(batch, 1, source)."
        )
    if not (x.is_floating_point() and memory.is_floating_point()):
        return "`x` and the memory should hold floats, such as 1.0."
    if rule := out_of_range(x, memory):
        return rule
    if source_mask.dtype != torch.bool or not source_mask.any(dim=-1).all():
        return "The mask should be boolean, and allow at least one token of each source."
    return None


def against_the_layer(name: str, points: int, suspect: Callable[..., Tensor]) -> Exercise:
    return counterexample(
        name,
        points,
        run=returns("x", "memory", "source_mask"),
        broken_rule=broken_rule,
        correct=lambda *inputs: correct(small_layer(), *inputs),
        suspect=lambda *inputs: suspect(small_layer(), *inputs),
    )


FIRST = against_the_layer("mask_table_counterexample", 4, first_suspect)
SECOND = against_the_layer("memory_mask_counterexample", 6, second_suspect)
