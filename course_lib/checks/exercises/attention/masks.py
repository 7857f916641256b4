"""Rebuild: the causal mask and the padding mask."""

import math

import torch
from torch import Generator, Tensor

from course_lib.checks.engine.exercise import Case, Exercise, Part
from course_lib.checks.engine.forms import returns
from course_lib.checks.engine.inputs import sizes
from course_lib.checks.engine.mistakes import Mistakes
from course_lib.model import causal_mask, padding_mask

INVERTED = (
    "Your mask is True where it should be False, and the other way round. In this course True "
    "means “may attend”. Some of PyTorch's own modules use the opposite convention."
)
PAD_ID_ASSUMED = (
    "You take the padding to be token 0, whatever `pad_id` says. Vocabularies differ, and in some "
    "of them 0 is a real token."
)
NOT_BOOLEAN = (
    "The pattern is right, but it is made of numbers. A mask must be boolean, so that it can be "
    "negated with ~, joined with & and used to pick out scores."
)


def causal_cases(generator: Generator) -> list[Case]:
    longer = 6 + sizes(generator, 4)[0]
    return [
        Case(part, f"a length of {length}", {"length": length}, any_dtype=part == "pattern")
        for part, lengths in {"pattern": (3, 4, longer), "boolean": (3, 1, 2, 600)}.items()
        for length in lengths
    ]


def additive(length: int, fill: float) -> Tensor:
    return torch.full((length, length), fill).triu(1)


CAUSAL_MISTAKES = Mistakes("attention-masks")
CAUSAL_MISTAKES.add("inverted", INVERTED, lambda n: ~causal_mask(n))
CAUSAL_MISTAKES.add(
    "diagonal-blocked",
    "A position cannot attend to itself. It needs its own token to predict the next one, and the "
    "first position is left with nothing to attend to at all.",
    lambda n: causal_mask(n).tril(-1),
)
CAUSAL_MISTAKES.add(
    "transposed",
    "Your triangle is the wrong way round: each position sees the future and not the past. Rows "
    "are queries and columns are keys.",
    lambda n: causal_mask(n).T,
)
CAUSAL_MISTAKES.add(
    "sees-next-token",
    "Each position can see one step ahead. That is the very token it is trained to predict, so the "
    "model would learn to copy it.",
    lambda n: torch.ones(n, n, dtype=torch.bool).tril(1),
)
CAUSAL_MISTAKES.add(
    "nothing-hidden",
    "Your mask hides nothing, so every position can read the tokens that come after it.",
    lambda n: torch.ones(n, n, dtype=torch.bool),
)
CAUSAL_MISTAKES.add(
    "itself-alone",
    "Each position can attend only to itself. It should see all the earlier positions too.",
    lambda n: torch.eye(n, dtype=torch.bool),
)
CAUSAL_MISTAKES.add(
    "positions-not-crossed",
    "You compare the positions with themselves, one by one, and get a single line. To compare "
    "every query with every key, one must be a column and the other a row.",
    misshapen=lambda case, results: results["mask"].squeeze().dim() == 1,
    part="pattern",
)
CAUSAL_MISTAKES.add(
    "additive",
    "You return numbers to be added to the scores. That is a different convention, which PyTorch "
    "also uses. Here a mask is boolean, and True means “may attend”.",
    lambda n: additive(n, -math.inf),
    lambda n: additive(n, -1e9),
)
CAUSAL_MISTAKES.add(
    "extra-axes",
    "The pattern is right, but it has extra axes in front. Some tutorials add them for the batch "
    "and the heads. Here broadcasting does that, so a square is all you need.",
    lambda n: causal_mask(n)[None],
    lambda n: causal_mask(n)[None, None],
)
CAUSAL_MISTAKES.add("not-boolean", NOT_BOOLEAN, lambda n: causal_mask(n).float())

CAUSAL = Exercise(
    name="causal_mask",
    parts={"pattern": Part("the pattern", 3), "boolean": Part("boolean, at any length", 2)},
    cases=causal_cases,
    run=returns("mask"),
    reference=causal_mask,
    mistakes=CAUSAL_MISTAKES,
    forbidden=[
        "causal_mask",
        "generate_square_subsequent_mask",
        "_generate_square_subsequent_mask",
    ],
)


def padding_cases(generator: Generator) -> list[Case]:
    batch, length = (size + 2 for size in sizes(generator, 2))
    scattered = torch.randint(0, 5, (batch, length), generator=generator)
    scattered[0, :3] = torch.tensor([3, 0, 4])

    def case(part: str, description: str, tokens: object, pad_id: int) -> Case:
        return Case(part, description, {"tokens": torch.as_tensor(tokens), "pad_id": pad_id})

    return [
        case("zero", "two sentences padded with 0", [[5, 6, 7], [8, 0, 0]], 0),
        case("zero", "three sentences padded with 0", [[4, 9, 1, 0], [2, 0, 0, 0], [3] * 4], 0),
        case("any", "two sentences padded with 1", [[5, 0, 7], [8, 1, 1]], 1),
        case("any", "a batch with no padding", [[5, 0, 7, 2], [8, 1, 1, 4]], 9),
        case("any", "a batch of one, padded on the left", [[2, 2, 2, 5, 0, 6, 1]], 2),
        case("any", "a batch with padding in the middle", scattered, 3),
    ]


def row_for_each_query(tokens: Tensor, pad_id: int) -> Tensor:
    return padding_mask(tokens, pad_id).repeat(1, tokens.size(1), 1)


PADDING_MISTAKES = Mistakes("attention-masks")
PADDING_MISTAKES.add("inverted", INVERTED, lambda tokens, pad_id: ~padding_mask(tokens, pad_id))
PADDING_MISTAKES.add(
    "pad-id-assumed", PAD_ID_ASSUMED, lambda tokens, pad_id: padding_mask(tokens, 0)
)
PADDING_MISTAKES.add(
    "ids-ordered",
    "You keep only the ids above `pad_id`. Ids are labels with no order, and a real token can have "
    "a smaller one than the padding.",
    lambda tokens, pad_id: (tokens > pad_id).unsqueeze(1),
)
PADDING_MISTAKES.add(
    "masks-queries",
    "Your mask hides padded queries, which are the rows of the scores. It is the padded keys, the "
    "columns, that must be hidden, or real tokens will attend to them.",
    lambda tokens, pad_id: padding_mask(tokens, pad_id).mT,
    lambda tokens, pad_id: row_for_each_query(tokens, pad_id).mT,
)
PADDING_MISTAKES.add(
    "no-query-axis",
    "Your mask has no axis for the queries. Shapes line up from the right, so its batch axis would "
    "be matched with the queries of the scores.",
    lambda tokens, pad_id: tokens != pad_id,
)
PADDING_MISTAKES.add(
    "head-axis",
    "Your mask has an extra axis for the heads. That is a different convention: here multi-head "
    "attention adds that axis itself.",
    lambda tokens, pad_id: padding_mask(tokens, pad_id).unsqueeze(1),
)
PADDING_MISTAKES.add(
    "square",
    "Your mask has a row for every token. One row, shared by all the queries, is what lets it "
    "serve when the queries come from a sentence of another length.",
    lambda *given: padding_mask(*given) & padding_mask(*given).mT,
    row_for_each_query,
)
PADDING_MISTAKES.add(
    "not-boolean", NOT_BOOLEAN, lambda tokens, pad_id: padding_mask(tokens, pad_id).float()
)

PADDING = Exercise(
    name="padding_mask",
    parts={"zero": Part("padding with id 0", 2), "any": Part("any id, in any place", 3)},
    cases=padding_cases,
    run=returns("mask"),
    reference=padding_mask,
    mistakes=PADDING_MISTAKES,
    forbidden=["padding_mask"],
)
