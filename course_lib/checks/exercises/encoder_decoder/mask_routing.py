"""The ways in which a layer or a stack can hand the wrong mask to an attention."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from course_lib.checks.engine.exercise import Answer, Mistake
from course_lib.checks.exercises.encoder_decoder.block_cases import Block, decodes
from course_lib.model import causal_mask

Mask = Tensor | None


def with_forward(block: Block, forward: Callable[..., Tensor]) -> Answer:
    return type(block.__name__, (block,), {"forward": forward})


def given(block: Block, alter: Callable[..., tuple[Any, ...]]) -> Answer:
    """The right block, run on altered arguments. A mask that is left out is None."""
    count = 4 if decodes(block) else 2

    def forward(self: Any, *inputs: Any) -> Tensor:
        return block.forward(self, *alter(*inputs, *[None] * (count - len(inputs))))

    return with_forward(block, forward)


def inverted(mask: Mask) -> Mask:
    return None if mask is None else ~mask


def inverted_or_closed(mask: Mask, keys: Tensor) -> Tensor:
    """For an answer that makes a mask in place of None, and gets that one backwards too."""
    return torch.zeros(1, keys.size(1), dtype=torch.bool) if mask is None else ~mask


def no_future(x: Tensor, mask: Mask = None) -> Tensor:
    return causal_mask(x.size(1)) if mask is None else causal_mask(x.size(1)) & mask


def narrowed(mask: Mask, other: Mask) -> Mask:
    return mask if mask is None or other is None else mask & other


def clearing_padding(block: Block) -> Answer:
    def forward(self: Any, x: Tensor, mask: Mask = None) -> Tensor:
        output = block.forward(self, x, mask)
        return output if mask is None else output * mask.mT

    return with_forward(block, forward)


def with_masks_reshaped(block: Block, reshape: Callable[[Tensor], Tensor]) -> list[Answer]:
    """One model for each choice of the masks to reshape."""

    def alter(places: set[int], *inputs: Any) -> tuple[Any, ...]:
        return tuple(
            reshape(x) if i in places and x is not None else x for i, x in enumerate(inputs)
        )

    choices = [{2}, {3}, {2, 3}] if decodes(block) else [{1}]
    return [given(block, partial(alter, places)) for places in choices]


def mask_mistakes(block: Block) -> list[Mistake]:
    def mistake(name: str, explanation: str, *alterations: Callable[..., Any]) -> Mistake:
        models = [given(block, alter) for alter in alterations]
        return Mistake(name, explanation, "encdec-masks", models=models)

    flipped = (
        "An attention gets its mask inverted, so it reads only what should be hidden. True means "
        "“may attend”, both in the arguments and in the library's attention."
    )
    reshaped = Mistake(
        "mask-reshaped",
        "You add an axis to a mask, or take one away. It fits attention in the shape in which it "
        "arrives, and attention adds the axis for its heads itself.",
        "encdec-masks",
        models=[
            *with_masks_reshaped(block, lambda mask: mask.unsqueeze(1)),
            *with_masks_reshaped(block, lambda mask: mask.squeeze(1)),
        ],
    )
    if not decodes(block):
        return [
            reshaped,
            mistake(
                "source-mask-left-out",
                "The source mask never reaches self-attention, so real tokens read the padding. "
                "A sentence's vectors then depend on how long the others in its batch are.",
                lambda x, mask: (x, None),
            ),
            mistake(
                "causal-encoder",
                "Your encoder hides later tokens. The source is all there from the start and "
                "holds no answers, so it is read in both directions.",
                lambda x, mask: (x, no_future(x, mask)),
            ),
            mistake(
                "masks-queries",
                "You turn the source mask on its side, so it hides queries. A mask describes the "
                "keys, and this one fits attention in the shape in which it arrives.",
                lambda x, mask: (x, None if mask is None else mask.mT),
            ),
            mistake(
                "inverted",
                flipped,
                lambda x, mask: (x, inverted(mask)),
                lambda x, mask: (x, inverted_or_closed(mask, x)),
            ),
            Mistake(
                "padding-cleared",
                "You set the output to 0 at the padded positions. The mask only keeps them from "
                "being read, and they get an output like any other.",
                "encdec-masks",
                models=[clearing_padding(block)],
            ),
        ]
    return [
        reshaped,
        mistake(
            "causal-mask-left-out",
            "The target mask never reaches self-attention, so each position can read the very "
            "token that it is trained to predict.",
            lambda x, memory, target, source: (x, memory, None, source),
        ),
        mistake(
            "source-mask-left-out",
            "The source mask never reaches cross-attention. The encoder kept real tokens from "
            "reading the padding, but the memory still has a row for each padded position.",
            lambda x, memory, target, source: (x, memory, target, None),
        ),
        mistake(
            "both-masks-left-out",
            "Neither mask reaches its attention. Nothing raises an error, because a mask is "
            "optional, but the decoder reads its own future and the source's padding.",
            lambda x, memory, target, source: (x, memory, None, None),
        ),
        mistake(
            "target-mask-in-cross-attention",
            "Cross-attention gets the target mask. A mask describes the keys, and there the keys "
            "are the rows of the memory.",
            lambda x, memory, target, source: (x, memory, target, target),
        ),
        mistake(
            "masks-swapped",
            "Self-attention gets the source mask. A mask describes the keys, and there the keys "
            "are the target's positions. Check the order of the arguments.",
            lambda x, memory, target, source: (x, memory, source, target),
            lambda x, memory, target, source: (x, memory, source, source),
            lambda x, memory, target, source: (x, memory, source, None),
        ),
        mistake(
            "masks-joined",
            "You join the source mask and the target mask. They describe different keys, so each "
            "goes to its own attention as it is.",
            lambda x, memory, target, source: (x, memory, narrowed(target, source), source),
            lambda x, memory, target, source: (x, memory, target, narrowed(source, target)),
        ),
        mistake(
            "causal-cross-attention",
            "You hide the later source tokens from cross-attention. The whole source is known "
            "from the start, so every target position may read all of it.",
            lambda x, memory, target, source: (x, memory, target, no_future(x, source)),
        ),
        mistake(
            "own-causal-mask",
            "You make a causal mask of your own. That is a different convention: here the caller "
            "builds the target mask, with the padding in it, and None hides nothing.",
            lambda x, memory, target, source: (x, memory, no_future(x, target), source),
            lambda x, memory, target, source: (x, memory, no_future(x), source),
            lambda x, memory, target, source: (
                x,
                memory,
                None if target is None else no_future(x, target),
                source,
            ),
        ),
        mistake(
            "inverted",
            flipped,
            lambda x, memory, target, source: (x, memory, inverted(target), inverted(source)),
            lambda x, memory, target, source: (x, memory, inverted(target), source),
            lambda x, memory, target, source: (x, memory, target, inverted(source)),
            lambda x, memory, target, source: (
                x,
                memory,
                inverted_or_closed(target, x),
                inverted_or_closed(source, memory),
            ),
        ),
    ]
