"""The wrong ways to join the blocks that raise or give a wrong shape, as changes to the right way.

The others are in `tap_mistakes`, since a sign is much cheaper than running a model.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import NamedTuple

from torch import Tensor

from course_lib.checks.exercise import Answer, Mistake, Sign
from course_lib.checks.exercises.full_stack.tap_mistakes import masks_the_queries
from course_lib.model import Transformer, causal_mask, padding_mask


@dataclass(frozen=True, eq=False)
class Wiring:
    """Each field is one decision, and its default is the right one."""

    source_mask: Answer = padding_mask
    target_mask: Answer = padding_mask
    decoder_arguments: Answer = lambda x, memory, own, cross: (x, memory, own, cross)
    decoder_output: Answer = lambda model, z: z
    head: Answer = lambda model, z: model.output(z)

    def encode(self, model: Transformer, source: Tensor) -> tuple[Tensor, Tensor]:
        x = model.dropout(model.source_positions(model.source_embedding(source)))
        mask = self.source_mask(source, model.config.pad_id)
        return model.encoder(x, mask), mask

    def decode(
        self, model: Transformer, target: Tensor, memory: Tensor, source_mask: Tensor
    ) -> Tensor:
        x = model.dropout(model.target_positions(model.target_embedding(target)))
        mask = self.target_mask(target, model.config.pad_id) & causal_mask(target.size(1))
        z = model.decoder(*self.decoder_arguments(x, memory, mask, source_mask))
        return self.decoder_output(model, z)


class WrongTurn(NamedTuple):
    name: str
    explanation: str
    section: str
    ways: list[dict[str, Answer]]  # each replaces some fields of Wiring
    sign: Sign | None = None  # for the ways that do run


def on_either_side(mask: Answer) -> list[dict[str, Answer]]:
    return [
        {"source_mask": mask},
        {"target_mask": mask},
        {"source_mask": mask, "target_mask": mask},
    ]


def each(field: str, *changes: Answer) -> list[dict[str, Answer]]:
    return [{field: change} for change in changes]


WRONG_TURNS = [
    WrongTurn(
        "no-query-axis",
        "Your padding mask has shape (batch, keys), so its batch axis is taken for the queries. "
        "It needs an axis of size 1 between the two.",
        "attention-masks",
        on_either_side(lambda ids, pad_id: ids != pad_id),
    ),
    WrongTurn(
        "padding-masks-queries",
        "Your padding mask runs along the queries. That stops the padding from reading, but "
        "leaves the real tokens free to read it. It is the keys that have to be hidden.",
        "attention-masks",
        on_either_side(lambda ids, pad_id: padding_mask(ids, pad_id).mT),
        masks_the_queries,
    ),
    WrongTurn(
        "target-mask-in-cross-attention",
        "Cross-attention is given the target's mask. A mask describes the keys, and there the "
        "keys are the source's. Check the order of the decoder's arguments too.",
        "encdec-masks",
        each(
            "decoder_arguments",
            lambda x, memory, own, cross: (x, memory, own, own),
            lambda x, memory, own, cross: (x, memory, cross, own),
            lambda x, memory, own, cross: (x, memory, own, own[:, -1:]),
        ),
    ),
    WrongTurn(
        "queries-from-the-encoder",
        "The decoder is given the memory where the target belongs, and the target as its memory. "
        "It is the target that asks, and that gets a vector for each of its positions.",
        "encdec-cross",
        each(
            "decoder_arguments",
            lambda x, memory, own, cross: (memory, x, own, cross),
            lambda x, memory, own, cross: (memory, x, cross, own[:, -1:]),
        ),
    ),
    WrongTurn(
        "head-in-decode",
        "Your decoding step returns logits. It should stop at the decoder's vectors, so that a "
        "search can apply the output head to the last position alone.",
        "stack-trace",
        each("decoder_output", lambda model, z: model.output(z)),
    ),
    WrongTurn(
        "head-left-out",
        "Your `forward` returns the decoder's vectors. The output head has yet to turn each into "
        "a score for every token.",
        "stack-head",
        each("head", lambda model, z: z),
    ),
]


def wiring_mistakes(
    fields: Collection[str], as_answer: Callable[[Wiring], Answer]
) -> list[Mistake]:
    """The mistakes that are open to an exercise which makes only these decisions."""
    mistakes = []
    for name, explanation, section, ways, sign in WRONG_TURNS:
        if models := [as_answer(Wiring(**way)) for way in ways if way.keys() <= set(fields)]:
            mistakes.append(Mistake(name, explanation, section, models, sign=sign))
    return mistakes
