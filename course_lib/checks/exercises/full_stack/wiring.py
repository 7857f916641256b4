"""The wrong ways to join the blocks that raise or give a wrong shape, as changes to the right way.

The others are in `stack_input_mistakes`, since a sign is much cheaper than running a model.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import NamedTuple

from torch import Tensor

from course_lib.checks.engine.exercise import Answer, Mistake, Sign
from course_lib.checks.exercises.full_stack.stack_input_mistakes import masks_the_queries
from course_lib.model import Transformer, causal_mask, padding_mask


def embed(ids: Tensor, embedding: Answer, positions: Answer) -> Tensor:
    return positions(embedding(ids))


@dataclass(frozen=True, eq=False)
class Wiring:
    """Each field is one decision, and its default is the right one."""

    sentences: Answer = lambda source, target: (source, target)
    decoded: Answer = lambda target: target
    source_input: Answer = embed
    target_input: Answer = embed
    causal_length: Answer = lambda target, memory: target.size(1)
    tested_for_padding: Answer = lambda ids, x: ids
    source_mask: Answer = padding_mask
    target_mask: Answer = padding_mask
    decoder_arguments: Answer = lambda x, memory, own, cross: (x, memory, own, cross)
    decoder_output: Answer = lambda model, z: z
    head: Answer = lambda model, z: model.output(z)

    def encode(self, model: Transformer, source: Tensor) -> tuple[Tensor, Tensor]:
        x = model.dropout(self.source_input(source, model.source_embedding, model.source_positions))
        mask = self.source_mask(self.tested_for_padding(source, x), model.config.pad_id)
        return model.encoder(x, mask), mask

    def decode(
        self, model: Transformer, target: Tensor, memory: Tensor, source_mask: Tensor
    ) -> Tensor:
        target = self.decoded(target)
        x = model.dropout(self.target_input(target, model.target_embedding, model.target_positions))
        no_future = causal_mask(self.causal_length(target, memory))
        mask = self.target_mask(self.tested_for_padding(target, x), model.config.pad_id) & no_future
        z = model.decoder(*self.decoder_arguments(x, memory, mask, source_mask))
        return self.decoder_output(model, z)


class WrongTurn(NamedTuple):
    name: str
    explanation: str
    section: str
    ways: list[dict[str, Answer]]  # each replaces some fields of Wiring
    sign: Sign | None = None  # for the ways that do run


def on_either_side(what: str, *changes: Answer) -> list[dict[str, Answer]]:
    """`what` is "mask" or "input"."""
    choices = [["source"], ["target"], ["source", "target"]]
    return [{f"{side}_{what}": way for side in sides} for way in changes for sides in choices]


def each(field: str, *changes: Answer) -> list[dict[str, Answer]]:
    return [{field: change} for change in changes]


WRONG_TURNS = [
    WrongTurn(
        "positions-of-ids",
        "You give the ids to a position module. It takes vectors, so the ids have to go through "
        "the embedding first, and it returns those vectors with the code added.",
        "positions-mistakes",
        on_either_side(
            "input",
            lambda ids, embedding, positions: embedding(ids) + positions(ids),
            lambda ids, embedding, positions: embedding(positions(ids)),
            lambda ids, embedding, positions: positions(ids),
        ),
    ),
    WrongTurn(
        "ids-for-vectors",
        "You give a stack the ids. It takes their vectors, with the positions added.",
        "stack-trace",
        on_either_side("input", lambda ids, embedding, positions: ids),
    ),
    WrongTurn(
        "mask-from-vectors",
        "You make a padding mask from the vectors. Only the ids say which tokens are padding, so "
        "keep them under a name of their own.",
        "attention-masks",
        each("tested_for_padding", lambda ids, x: x),
    ),
    WrongTurn(
        "causal-mask-of-another-size",
        "Your causal mask is not as long as the target. It needs a row and a column for each "
        "target position, and those run along axis 1 of the target.",
        "encdec-masks",
        each(
            "causal_length",
            lambda target, memory: len(target),
            lambda target, memory: memory.size(1),
            lambda target, memory: memory.size(2),
        ),
    ),
    WrongTurn(
        "source-mask-in-self-attention",
        "The decoder's self-attention is given the source's padding mask. A mask describes the "
        "keys, and there the keys are the target's, which has padding of its own.",
        "encdec-masks",
        each(
            "decoder_arguments",
            lambda x, memory, own, cross: (x, memory, cross & causal_mask(x.size(1)), cross),
            lambda x, memory, own, cross: (x, memory, cross & own, cross),
            lambda x, memory, own, cross: (x, memory, cross, cross),
        ),
    ),
    WrongTurn(
        "sentences-mixed-up",
        "Your `forward` gives a stack the wrong sentence. The encoder reads the source, and the "
        "decoder reads the target.",
        "stack-trace",
        each(
            "sentences",
            lambda source, target: (source, source),
            lambda source, target: (target, target),
            lambda source, target: (target, source),
        ),
    ),
    WrongTurn(
        "target-shifted",
        "You cut a token off the target. The caller has shifted it already, so the decoder reads "
        "all that it is given.",
        "encdec-teacher-forcing",
        [
            *each(
                "sentences",
                lambda source, target: (source, target[:, :-1]),
                lambda source, target: (source, target[:, 1:]),
            ),
            *each("decoded", lambda target: target[:, :-1], lambda target: target[:, 1:]),
        ],
    ),
    WrongTurn(
        "last-position-only",
        "You return a result for the last position alone. A search needs only that one, but "
        "training needs them all.",
        "stack-trace",
        [
            *each("decoder_output", lambda model, z: z[:, -1], lambda model, z: z[:, -1:]),
            *each("head", lambda model, z: model.output(z[:, -1])),
        ],
    ),
    WrongTurn(
        "tokens-for-logits",
        "You return the best token at each position. The model returns a score for every token, "
        "and leaves the choice to the search.",
        "stack-head",
        each("head", lambda model, z: model.output(z).argmax(dim=-1)),
    ),
    WrongTurn(
        "no-query-axis",
        "Your padding mask has shape (batch, keys), so its batch axis is taken for the queries. "
        "It needs an axis of size 1 between the two.",
        "attention-masks",
        on_either_side("mask", lambda ids, pad_id: ids != pad_id),
    ),
    WrongTurn(
        "padding-masks-queries",
        "Your padding mask runs along the queries. That stops the padding from reading, but "
        "leaves the real tokens free to read it. It is the keys that have to be hidden.",
        "attention-masks",
        on_either_side("mask", lambda ids, pad_id: padding_mask(ids, pad_id).mT),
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
