"""Find the bug: write a batch on which a plausible forward pass goes wrong."""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from course_lib.checks.engine.counterexample import counterexample
from course_lib.checks.engine.exercise import Exercise
from course_lib.checks.engine.forms import returns
from course_lib.checks.exercises.full_stack.tiny import TINY, build_model, drawn_model
from course_lib.model import Transformer, causal_mask

CONFIG = replace(TINY, vocab_size=10)
LONGEST_AXIS = 32


def toy_model() -> Transformer:
    """The model that both suspects run. Its weights are random, and the same every time."""
    arguments = drawn_model(CONFIG, torch.Generator().manual_seed(0))
    return build_model(arguments).requires_grad_(False)


# `course assign` copies both suspects into the notebook.
def trimming_suspect(model: Transformer, source: Tensor, target: Tensor) -> Tensor:
    length = int((source[0] != model.config.pad_id).sum())
    memory, source_mask = model.encode(source[:, :length])
    return model.output(model.decode(target, memory, source_mask))


def spreading_suspect(model: Transformer, source: Tensor, target: Tensor) -> Tensor:
    def spread(mask: Tensor) -> Tensor:
        """Give a mask of two axes a third, so that it broadcasts to (batch, queries, keys)."""
        rows, keys = mask.shape
        return mask.unsqueeze(0 if rows == keys else 1)

    memory, source_mask = model.encode(source)
    target_mask = spread(target != model.config.pad_id) & spread(causal_mask(target.size(1)))
    x = model.dropout(model.target_positions(model.target_embedding(target)))
    return model.output(model.decoder(x, memory, target_mask, source_mask))


def broken_rule(source: Tensor, target: Tensor) -> str | None:
    both = (source, target)
    if not all(x.dim() == 2 and x.numel() and max(x.shape) <= LONGEST_AXIS for x in both):
        return f"Each tensor should have two axes, with sizes from 1 to {LONGEST_AXIS}."
    if len(source) != len(target):
        return "There should be as many targets as sources."
    if not all(x.dtype in (torch.int64, torch.int32) for x in both):
        return "Token ids should be whole numbers, such as 3 and not 3.0."
    if not all(x.min() >= 0 and x.max() < CONFIG.vocab_size for x in both):
        return f"Every id should lie between 0 and {CONFIG.vocab_size - 1}."
    for real in (x != CONFIG.pad_id for x in both):
        if not real[:, 0].all() or (real[:, 1:] & ~real[:, :-1]).any():
            return "Each row should have at least one real token, and padding only at its end."
    return None


def against_the_model(name: str, points: int, suspect: Callable[..., Tensor]) -> Exercise:
    return counterexample(
        name,
        points,
        run=returns("source", "target"),
        broken_rule=broken_rule,
        correct=lambda source, target: toy_model()(source, target),
        suspect=lambda source, target: suspect(toy_model(), source, target),
    )


TRIMMING = against_the_model("trimming_counterexample", 4, trimming_suspect)
SPREADING = against_the_model("spreading_counterexample", 6, spreading_suspect)
