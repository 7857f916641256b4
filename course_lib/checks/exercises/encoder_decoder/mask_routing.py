"""The ways in which a layer or a stack can hand the wrong mask to an attention."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from course_lib.checks.engine.exercise import Answer, Mistake
from course_lib.checks.engine.mistakes import Mistakes
from course_lib.checks.exercises.encoder_decoder.block_cases import Block, decodes
from course_lib.model import causal_mask

Mask = Tensor | None


def with_forward(block: Block, forward: Callable[..., Tensor]) -> Answer:
    return type(block.__name__, (block,), {"forward": forward})


def given(block: Block, masks: Callable[..., Sequence[Mask]]) -> Answer:
    """The right block, given the masks that are made from its arguments. One left out is None."""
    count = 2 if decodes(block) else 1

    def forward(self: Any, *inputs: Any) -> Tensor:
        return block.forward(self, *inputs[:count], *masks(*(*inputs, None, None)[: 2 * count]))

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


def reshaping(block: Block, reshape: Callable[[Tensor], Tensor]) -> list[Answer]:
    """One model for each choice of the masks to reshape."""

    def masks(places: set[int], *inputs: Any) -> list[Mask]:
        numbered = enumerate(inputs[len(inputs) // 2 :])
        return [reshape(x) if i in places and x is not None else x for i, x in numbered]

    choices = [{0}, {1}, {0, 1}] if decodes(block) else [{0}]
    return [given(block, partial(masks, places)) for places in choices]


INVERTED = (
    "An attention gets its mask inverted, so it reads only what should be hidden. True means “may "
    "attend”, both in the arguments and in the library's attention."
)


def encoder_mistakes(block: Block) -> list[Mistake]:
    mistakes = Mistakes("encdec-masks")
    wrong_masks = mistakes.modelled_by(partial(given, block))

    wrong_masks(
        "source-mask-left-out",
        "The source mask never reaches self-attention, so real tokens read the padding. A "
        "sentence's vectors then depend on how long the others in its batch are.",
        lambda x, mask: [None],
    )
    wrong_masks(
        "causal-encoder",
        "Your encoder hides later tokens. The source is all there from the start and holds no "
        "answers, so it is read in both directions.",
        lambda x, mask: [no_future(x, mask)],
    )
    wrong_masks(
        "masks-queries",
        "You turn the source mask on its side, so it hides queries. A mask describes the keys, and "
        "this one fits attention in the shape in which it arrives.",
        lambda x, mask: [None if mask is None else mask.mT],
    )
    wrong_masks(
        "inverted",
        INVERTED,
        lambda x, mask: [inverted(mask)],
        lambda x, mask: [inverted_or_closed(mask, x)],
    )
    mistakes.add(
        "padding-cleared",
        "You set the output to 0 at the padded positions. The mask only keeps them from being "
        "read, and they get an output like any other.",
        clearing_padding(block),
    )
    return mistakes


def decoder_mistakes(block: Block) -> list[Mistake]:
    mistakes = Mistakes("encdec-masks")
    wrong_masks = mistakes.modelled_by(partial(given, block))

    wrong_masks(
        "causal-mask-left-out",
        "The target mask never reaches self-attention, so each position can read the very token "
        "that it is trained to predict.",
        lambda x, memory, target, source: (None, source),
    )
    wrong_masks(
        "source-mask-left-out",
        "The source mask never reaches cross-attention. The encoder kept real tokens from reading "
        "the padding, but the memory still has a row for each padded position.",
        lambda x, memory, target, source: (target, None),
    )
    wrong_masks(
        "both-masks-left-out",
        "Neither mask reaches its attention. Nothing raises an error, because a mask is optional, "
        "but the decoder reads its own future and the source's padding.",
        lambda x, memory, target, source: (None, None),
    )
    wrong_masks(
        "target-mask-in-cross-attention",
        "Cross-attention gets the target mask. A mask describes the keys, and there the keys are "
        "the rows of the memory.",
        lambda x, memory, target, source: (target, target),
    )
    wrong_masks(
        "masks-swapped",
        "Self-attention gets the source mask. A mask describes the keys, and there the keys are "
        "the target's positions. Check the order of the arguments.",
        lambda x, memory, target, source: (source, target),
        lambda x, memory, target, source: (source, source),
        lambda x, memory, target, source: (source, None),
    )
    wrong_masks(
        "masks-joined",
        "You join the source mask and the target mask. They describe different keys, so each goes "
        "to its own attention as it is.",
        lambda x, memory, target, source: (narrowed(target, source), source),
        lambda x, memory, target, source: (target, narrowed(source, target)),
    )
    wrong_masks(
        "causal-cross-attention",
        "You hide the later source tokens from cross-attention. The whole source is known from the "
        "start, so every target position may read all of it.",
        lambda x, memory, target, source: (target, no_future(x, source)),
    )
    wrong_masks(
        "own-causal-mask",
        "You make a causal mask of your own. That is a different convention: here the caller "
        "builds the target mask, with the padding in it, and None hides nothing.",
        lambda x, memory, target, source: (no_future(x, target), source),
        lambda x, memory, target, source: (no_future(x), source),
        lambda x, memory, target, source: (
            None if target is None else no_future(x, target),
            source,
        ),
    )
    wrong_masks(
        "inverted",
        INVERTED,
        lambda x, memory, target, source: (inverted(target), inverted(source)),
        lambda x, memory, target, source: (inverted(target), source),
        lambda x, memory, target, source: (target, inverted(source)),
        lambda x, memory, target, source: (
            inverted_or_closed(target, x),
            inverted_or_closed(source, memory),
        ),
    )
    return mistakes


def mask_mistakes(block: Block) -> list[Mistake]:
    mistakes = Mistakes("encdec-masks")
    mistakes.add(
        "mask-reshaped",
        "You add an axis to a mask, or take one away. It fits attention in the shape in which it "
        "arrives, and attention adds the axis for its heads itself.",
        *reshaping(block, lambda mask: mask.unsqueeze(1)),
        *reshaping(block, lambda mask: mask.squeeze(1)),
    )
    return mistakes + (decoder_mistakes if decodes(block) else encoder_mistakes)(block)
