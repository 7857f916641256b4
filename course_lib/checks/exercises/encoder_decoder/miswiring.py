"""Layers with a fault in the way that their sublayers are joined."""

from collections.abc import Callable, Mapping, Sequence
from itertools import combinations
from typing import Any, NamedTuple

from torch import Tensor, nn

from course_lib.checks.engine.exercise import Answer
from course_lib.checks.exercises.encoder_decoder.block_cases import Block, decodes
from course_lib.checks.exercises.encoder_decoder.mask_routing import Mask, with_forward
from course_lib.model import Residual

SELF, CROSS, FEED = "self_attention", "cross_attention", "feed_forward"


class Step(NamedTuple):
    """All that is within reach when one sublayer's turn comes."""

    x: Tensor
    layer_input: Tensor
    memory: Any
    residual: Residual
    sublayer: Callable[..., Tensor]  # an attention may be given its context as well

    def rightly(self) -> Tensor:
        return self.residual(self.x, self.sublayer)

    def with_shortcut(self, start: Tensor) -> Tensor:
        if self.residual.pre_norm:
            return start + self.sublayer(self.residual.norm(self.x))
        return self.residual.norm(start + self.sublayer(self.x))


Fault = Callable[[Step], Tensor]


def from_the_norm(step: Step) -> Tensor:
    if step.residual.pre_norm:
        return step.with_shortcut(step.residual.norm(step.x))
    return step.rightly()


def sublayers_of(block: Block) -> list[str]:
    return [SELF, CROSS, FEED] if decodes(block) else [SELF, FEED]


def miswired(
    block: Block,
    fault: Fault = Step.rightly,
    at: Sequence[str] = (),
    *,
    order: Sequence[str] = (),
    borrowed: Mapping[str, str] | None = None,
) -> Answer:
    """A layer with a fault at some sublayers, another order, or one attribute used for another."""

    def forward(
        layer: nn.Module,
        x: Tensor,
        memory: Any = None,
        self_mask: Mask = None,
        cross_mask: Mask = None,
    ) -> Tensor:
        def find(name: str) -> Any:
            return getattr(layer, (borrowed or {}).get(name, name))

        sublayers = {
            SELF: lambda h, context=None: attend(find(SELF), h, context, h, self_mask),
            CROSS: lambda h, context=None: attend(find(CROSS), h, context, memory, cross_mask),
            FEED: find(FEED),
        }
        layer_input = x
        for name in order or sublayers_of(block):
            step = Step(x, layer_input, memory, find(f"{name}_residual"), sublayers[name])
            x = fault(step) if name in at else step.rightly()
        return x

    def without_memory(layer: nn.Module, x: Tensor, mask: Mask = None) -> Tensor:
        return forward(layer, x, None, mask)

    return with_forward(block, forward if decodes(block) else without_memory)


def attend(attention: nn.Module, x: Tensor, context: Any, usual: Any, mask: Mask) -> Tensor:
    return attention(x, usual if context is None else context, mask)[0]


def groups(names: Sequence[str]) -> list[tuple[str, ...]]:
    return [group for size in range(len(names)) for group in combinations(names, size + 1)]
