"""The wrong ways to join the blocks that raise or give a wrong shape, as changes to the right way.

The others are in `stack_input_mistakes`, since a sign is much cheaper than running a model.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any

from torch import Tensor

from course_lib.checks.engine.exercise import Answer, Mistake
from course_lib.checks.engine.mistakes import Mistakes
from course_lib.checks.exercises.full_stack.stack_input_mistakes import hands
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


def on_either_side(what: str, *ways: Answer) -> list[Answer]:
    """`what` is "mask" or "input"."""
    choices = [[f"source_{what}"], [f"target_{what}"], [f"source_{what}", f"target_{what}"]]
    return [partial(Wiring, **dict.fromkeys(names, way)) for way in ways for names in choices]


DECISIONS = {field.name for field in fields(Wiring)}
IN_ENCODE = {"source_input", "tested_for_padding", "source_mask"}
IN_DECODE = DECISIONS - {"sentences", "source_input", "source_mask", "head"}

# In place of a model, each has a partial `Wiring`, which `wiring_mistakes` makes into one.
WRONG_TURNS = Mistakes("stack-trace")
wrong_arguments = WRONG_TURNS.varying(Wiring, "decoder_arguments", section="encdec-masks")
wrong_head = WRONG_TURNS.varying(Wiring, "head", section="stack-head")

WRONG_TURNS.add(
    "positions-of-ids",
    "You give the ids to a position module. It takes vectors, so the ids have to go through the "
    "embedding first, and it returns those vectors with the code added.",
    section="positions-mistakes",
    models=on_either_side(
        "input",
        lambda ids, embedding, positions: embedding(ids) + positions(ids),
        lambda ids, embedding, positions: embedding(positions(ids)),
        lambda ids, embedding, positions: positions(ids),
    ),
)
WRONG_TURNS.add(
    "ids-for-vectors",
    "You give a stack the ids. It takes their vectors, with the positions added.",
    models=on_either_side("input", lambda ids, embedding, positions: ids),
)
WRONG_TURNS.add(
    "mask-from-vectors",
    "You make a padding mask from the vectors. Only the ids say which tokens are padding, so keep "
    "them under a name of their own.",
    partial(Wiring, tested_for_padding=lambda ids, x: x),
    section="attention-masks",
)
WRONG_TURNS.add(
    "causal-mask-of-another-size",
    "Your causal mask is not as long as the target. It needs a row and a column for each target "
    "position, and those run along axis 1 of the target.",
    partial(Wiring, causal_length=lambda target, memory: len(target)),
    partial(Wiring, causal_length=lambda target, memory: memory.size(1)),
    partial(Wiring, causal_length=lambda target, memory: memory.size(2)),
    section="encdec-masks",
)
wrong_arguments(
    "source-mask-in-self-attention",
    "The decoder's self-attention is given the source's padding mask. A mask describes the keys, "
    "and there the keys are the target's, which has padding of its own.",
    lambda x, memory, own, cross: (x, memory, cross & causal_mask(x.size(1)), cross),
    lambda x, memory, own, cross: (x, memory, cross & own, cross),
    lambda x, memory, own, cross: (x, memory, cross, cross),
)
WRONG_TURNS.add(
    "sentences-mixed-up",
    "Your `forward` gives a stack the wrong sentence. The encoder reads the source, and the "
    "decoder reads the target.",
    partial(Wiring, sentences=lambda source, target: (source, source)),
    partial(Wiring, sentences=lambda source, target: (target, target)),
    partial(Wiring, sentences=lambda source, target: (target, source)),
)
WRONG_TURNS.add(
    "target-shifted",
    "You cut a token off the target. The caller has shifted it already, so the decoder reads all "
    "that it is given.",
    partial(Wiring, sentences=lambda source, target: (source, target[:, :-1])),
    partial(Wiring, sentences=lambda source, target: (source, target[:, 1:])),
    partial(Wiring, decoded=lambda target: target[:, :-1]),
    partial(Wiring, decoded=lambda target: target[:, 1:]),
    section="encdec-teacher-forcing",
)
WRONG_TURNS.add(
    "last-position-only",
    "You return a result for the last position alone. A search needs only that one, but training "
    "needs them all.",
    partial(Wiring, decoder_output=lambda model, z: z[:, -1]),
    partial(Wiring, decoder_output=lambda model, z: z[:, -1:]),
    partial(Wiring, head=lambda model, z: model.output(z[:, -1])),
)
wrong_head(
    "tokens-for-logits",
    "You return the best token at each position. The model returns a score for every token, and "
    "leaves the choice to the search.",
    lambda model, z: model.output(z).argmax(dim=-1),
)
WRONG_TURNS.add(
    "no-query-axis",
    "Your padding mask has shape (batch, keys), so its batch axis is taken for the queries. It "
    "needs an axis of size 1 between the two.",
    section="attention-masks",
    models=on_either_side("mask", lambda ids, pad_id: ids != pad_id),
)
WRONG_TURNS.add(
    "padding-masks-queries",
    "Your padding mask runs along the queries. That stops the padding from reading, but leaves the "
    "real tokens free to read it. It is the keys that have to be hidden.",
    section="attention-masks",
    models=on_either_side("mask", lambda ids, pad_id: padding_mask(ids, pad_id).mT),
    sign=hands("mask", lambda s: s.real.mT & s.order),
)
wrong_arguments(
    "target-mask-in-cross-attention",
    "Cross-attention is given the target's mask. A mask describes the keys, and there the keys are "
    "the source's. Check the order of the decoder's arguments too.",
    lambda x, memory, own, cross: (x, memory, own, own),
    lambda x, memory, own, cross: (x, memory, cross, own),
    lambda x, memory, own, cross: (x, memory, own, own[:, -1:]),
)
wrong_arguments(
    "queries-from-the-encoder",
    "The decoder is given the memory where the target belongs, and the target as its memory. It is "
    "the target that asks, and that gets a vector for each of its positions.",
    lambda x, memory, own, cross: (memory, x, own, cross),
    lambda x, memory, own, cross: (memory, x, cross, own[:, -1:]),
    section="encdec-cross",
)
WRONG_TURNS.add(
    "head-in-decode",
    "Your decoding step returns logits. It should stop at the decoder's vectors, so that a search "
    "can apply the output head to the last position alone.",
    partial(Wiring, decoder_output=lambda model, z: model.output(z)),
)
wrong_head(
    "head-left-out",
    "Your `forward` returns the decoder's vectors. The output head has yet to turn each into a "
    "score for every token.",
    lambda model, z: z,
)


def wiring_mistakes(
    as_answer: Callable[[Wiring], Answer], decisions: set[str] = DECISIONS
) -> list[Mistake]:
    """The mistakes that are open to an exercise which makes only these decisions."""

    def models(ways: Sequence[Any]) -> list[Answer]:
        return [as_answer(way()) for way in ways if way.keywords.keys() <= decisions]

    return [replace(each, models=found) for each in WRONG_TURNS if (found := models(each.models))]
