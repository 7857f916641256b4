"""Find the bug: write an input on which a plausible layer normalisation goes wrong."""

from functools import partial

import torch
from torch import Tensor

from course_lib.checks.engine.counterexample import LARGEST_ENTRY, counterexample
from course_lib.checks.engine.forms import returns
from course_lib.model import layer_norm

NARROWEST, WIDEST = 4, 64
LARGEST_PARAMETER = 2


# `course assign` copies both suspects into the notebook.
def one_root_suspect(x: Tensor, gain: Tensor, bias: Tensor) -> Tensor:
    centred = x - x.mean()
    scale = torch.sqrt(gain.square() / (centred.square().mean() + 1e-5))
    return centred * scale + bias


def floor_suspect(x: Tensor, gain: Tensor, bias: Tensor) -> Tensor:
    centred = x - x.mean()
    variance = centred.square().mean().clamp(min=1e-5)
    return centred * variance.rsqrt() * gain + bias


def broken_rule(x: Tensor, gain: Tensor, bias: Tensor) -> str | None:
    if not (x.shape == gain.shape == bias.shape == (x.numel(),) and NARROWEST <= len(x) <= WIDEST):
        return f"All three should have the shape (d_model,), from {NARROWEST} to {WIDEST} wide."
    if not all(tensor.is_floating_point() for tensor in (x, gain, bias)):
        return "All three should hold floats, such as 1.0."
    if not x.abs().max() <= LARGEST_ENTRY:
        return f"The entries of x should lie between -{LARGEST_ENTRY} and {LARGEST_ENTRY}."
    if not all(tensor.abs().max() <= LARGEST_PARAMETER for tensor in (gain, bias)):
        return f"The gain and bias should lie between -{LARGEST_PARAMETER} and {LARGEST_PARAMETER}."
    return None


against_layer_norm = partial(
    counterexample,
    run=returns("x", "gain", "bias"),
    broken_rule=broken_rule,
    correct=partial(layer_norm, eps=1e-5),
)
ONE_ROOT = against_layer_norm("one_root_counterexample", 4, suspect=one_root_suspect)
FLOOR = against_layer_norm("floor_counterexample", 6, suspect=floor_suspect)
