"""Rebuild: the mask for the decoder's self-attention."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Generator, Tensor

from course_lib.checks.engine.exercise import Answer, Case, Exercise, Mistake, Part
from course_lib.checks.engine.forms import returns
from course_lib.checks.engine.inputs import sizes
from course_lib.checks.engine.mistakes import Mistakes
from course_lib.model import causal_mask, padding_mask


def joined(join: Callable[[Tensor, Tensor], Tensor]) -> Answer:
    """An answer that makes its mask from the padding mask and the causal mask."""
    return lambda tokens, pad_id: join(padding_mask(tokens, pad_id), triangle(tokens))


decoder_mask = joined(torch.logical_and)


def triangle(tokens: Tensor) -> Tensor:
    return causal_mask(tokens.size(1))


def either_way_round(*triangles: Answer, real: Answer = padding_mask) -> list[Answer]:
    """Each triangle is made from the tokens. The words of an error depend on which comes first."""

    def model(triangle: Answer, order: int, tokens: Tensor, pad_id: int) -> Tensor:
        return torch.logical_and(*[real(tokens, pad_id), triangle(tokens)][::order])

    return [partial(model, triangle, order) for triangle in triangles for order in (1, -1)]


def cases(generator: Generator) -> list[Case]:
    def case(part: str, description: str, tokens: object, pad_id: int) -> Case:
        return Case(part, description, {"tokens": torch.as_tensor(tokens), "pad_id": pad_id})

    batch, length = sizes(generator, 2)
    scattered = torch.randint(0, 5, (batch, length + 5), generator=generator)
    return [
        case("end", "two targets, one of them padded", [[2, 6, 7], [2, 5, 0]], 0),
        case("end", "three targets", [[2, 9, 1, 0, 0], [2, 0, 0, 0, 0], [2, 3, 3, 3, 8]], 0),
        case("any", "a batch of one, padded with 1", [[2, 0, 7, 1]], 1),
        case("any", "padding at the start", [[4, 4, 2, 0, 6], [4, 2, 8, 5, 4]], 4),
        case("any", "a batch with no padding", [[2, 0, 7], [2, 1, 1]], 9),
        case("any", "targets of one token", [[2], [2], [2], [2], [5]], 5),
        case("any", "padding here and there", scattered, 3),
    ]


TOKENS_FOR_LENGTH = Mistake(
    "tokens-for-length",
    "You give a tensor or a whole shape where a size belongs. `causal_mask` takes only the length.",
    "attention-masks",
    error=r"arange\(\) received an invalid combination of arguments - got \((Tensor|torch.Size)",
)


MISTAKES = Mistakes("attention-masks")
wrong_join = MISTAKES.modelled_by(joined)

MISTAKES.add(
    "causal-mask-left-out",
    "You hide the padding but not the future, so each position can read the very token that it is "
    "trained to predict.",
    padding_mask,
    joined(lambda real, past: real & torch.ones_like(past)),
    section="encdec-masks",
)
wrong_join(
    "padding-left-out",
    "You hide the future but not the padding. The causal mask alone keeps padding from the real "
    "tokens only if it comes last.",
    lambda real, past: past,
    lambda real, past: past[None],
    lambda real, past: past & torch.ones_like(real),
    section="encdec-masks",
)
wrong_join(
    "joined-with-or",
    "You allow a key that passes either test, so every real token is visible, even in the future. "
    "Where True means “may attend”, a key must pass both.",
    torch.logical_or,
)
wrong_join(
    "inverted",
    "Your mask is True where attention is forbidden. That is a different convention, which some of "
    "PyTorch's modules use. Here True means “may attend”.",
    lambda real, past: ~(real & past),
)
wrong_join(
    "half-inverted",
    "At least one of your two tests is True for what should be hidden, which is the padding or the "
    "future. In both, True has to mean “may attend”.",
    lambda real, past: ~real & past,
    lambda real, past: real & ~past,
    lambda real, past: ~real & ~past,
    lambda real, past: ~real | past,
)
wrong_join(
    "masks-queries",
    "You hide the rows of padded positions. A mask describes the keys, which are its columns, and "
    "a padded query follows the same rule as any other.",
    lambda real, past: real.mT & past,
    lambda real, past: real.mT & real & past,
    section="encdec-masks",
)
wrong_join(
    "transposed",
    "Your triangle is the wrong way round: each position sees the future and not the past. Rows "
    "are queries and columns are keys.",
    lambda real, past: real & past.T,
)
wrong_join(
    "diagonal-blocked",
    "A position cannot attend to itself. Its input is shifted, so its own token is the last one "
    "written and not the one to predict.",
    lambda real, past: real & past.tril(-1),
    section="encdec-teacher-forcing",
)
MISTAKES.add(
    "pad-id-assumed",
    "You take the padding to be token 0, whatever `pad_id` says. In some vocabularies 0 is a real "
    "token.",
    lambda tokens, pad_id: decoder_mask(tokens, 0),
)
wrong_join(
    "one-ahead",
    "A position can attend to the one after it, which holds the very token that it has to predict. "
    "The triangle ends at the diagonal.",
    lambda real, past: real & torch.ones_like(past).tril(1),
    section="encdec-causality",
)
MISTAKES.add(
    "batch-for-length",
    "Your triangle is as large as the batch. `len` and axis 0 count the sentences, and the mask "
    "needs a row and a column for each position.",
    models=either_way_round(lambda tokens: causal_mask(len(tokens))),
)
MISTAKES.add(
    "triangle-off-by-one",
    "Your triangle is one too small or one too large. The tokens are what the decoder reads, "
    "already shifted, and each of them gets a row and a column.",
    section="encdec-teacher-forcing",
    models=either_way_round(
        lambda tokens: causal_mask(tokens.size(1) - 1),
        lambda tokens: causal_mask(tokens.size(1) + 1),
    ),
)
MISTAKES.append(TOKENS_FOR_LENGTH)
MISTAKES.add(
    "no-query-axis",
    "Your padding mask's batch axis lines up with the triangle's queries. It needs an axis of size "
    "1 between the batch and the keys, and the triangle needs no new axis but in front.",
    *either_way_round(triangle, lambda tokens: triangle(tokens)[None], real=torch.ne),
    *either_way_round(lambda tokens: triangle(tokens)[:, None]),
)
MISTAKES.add(
    "padding-by-size",
    "You take every id up to `pad_id` for padding. Only that one id is, and real tokens can lie on "
    "either side of it.",
    lambda tokens, pad_id: decoder_mask(tokens.clamp(min=pad_id), pad_id),
)
wrong_join(
    "padding-assumed-last",
    "You count the real tokens, and take them to come first. Padding can be anywhere in a row, so "
    "each key has to be tested by itself.",
    lambda real, past: real.sort(descending=True).values & past,
)
wrong_join(
    "diagonal-forced",
    "You let a padded position attend to itself. A padded query follows the same rule as any "
    "other, even if that leaves it no key.",
    lambda real, past: (real & past) | (past & past.T),
    section="encdec-masks",
)

EXERCISE = Exercise(
    name="decoder_mask",
    parts={"end": Part("padding with id 0, at the end", 3), "any": Part("any id, anywhere", 2)},
    cases=cases,
    run=returns("mask"),
    reference=decoder_mask,
    mistakes=MISTAKES,
)
