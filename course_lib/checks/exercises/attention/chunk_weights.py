"""Ways to turn each chunk's scores into weights for all the keys. Only `together` is right."""

from collections.abc import Callable
from itertools import accumulate

import torch
from torch import Tensor

Shift = Callable[[Tensor, Tensor], Tensor]  # for a chunk, from its own peak and the highest so far


def together(scores: list[Tensor], factor: float = 1) -> Tensor:
    return (factor * torch.cat(scores, dim=-1)).softmax(dim=-1)


def apart(scores: list[Tensor], share: Callable[[Tensor, list[Tensor]], float]) -> Tensor:
    return torch.cat([chunk.softmax(-1) * share(chunk, scores) for chunk in scores], dim=-1)


def shifted(scores: list[Tensor], shift: Shift) -> Tensor:
    peaks = [chunk.amax(-1, keepdim=True) for chunk in scores]
    shifts = map(shift, peaks, accumulate(peaks, torch.maximum))
    return torch.cat([chunk - each for chunk, each in zip(scores, shifts, strict=True)], dim=-1)


def one_sum_shifted(scores: list[Tensor], above: bool) -> Tensor:
    """The shifts disagree on one side of the fraction, above the line or below it."""
    stale = shifted(scores, lambda own, highest: highest)
    fresh = torch.cat(scores, dim=-1)
    fresh = fresh - fresh.amax(-1, keepdim=True)
    top, bottom = (stale, fresh) if above else (fresh, stale)
    return top.exp() / bottom.exp().sum(-1, keepdim=True)
