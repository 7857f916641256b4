"""How well a language model predicts a text, in units that don't depend on its tokenizer."""

import math
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from course_lib.errors import CourseError
from course_lib.language.generator import TextGenerator
from course_lib.language.objective import NextTokens
from course_lib.language.overlap import share_seen
from course_lib.language.texts import Text, load_text
from course_lib.language.tokenizer import encode_as_text
from course_lib.layouts.objectives import Guess
from course_lib.notices import notify
from course_lib.validation import require_whole

LONGEST_USUAL_CONTEXT = 1024
MAX_CHARACTERS = 5_000_000  # encoding takes about 200 bytes of memory for each


@dataclass(frozen=True)
class TextScore:
    bits_per_byte: float  # of UTF-8
    nats_per_character: float
    nats_per_token: float
    bytes: int
    tokens: int
    context: int
    share_seen: float | None  # of its lines, in pretraining; None if that can't be known


def score_text(
    generator: TextGenerator, text: Text | str | Path, *, context: int | None = None
) -> TextScore:
    """Predict every token once, in windows that don't overlap. "shakespeare" is its test split.

    Args:
        context: A window's length. By default it is the model's own, up to 1,024 tokens.
    """
    text, model, tokenizer = load_text(text, "test"), generator.model, generator.tokenizer
    longest = model.config.max_positions
    context = min(longest, LONGEST_USUAL_CONTEXT) if context is None else context
    require_whole("context", context, maximum=longest)
    if not 0 < text.characters <= MAX_CHARACTERS:
        raise CourseError(f"A text to score has from 1 to {MAX_CHARACTERS:,} characters.")
    examples = []
    for document in text.documents:
        ids = encode_as_text(tokenizer, document)
        if tokenizer.decode(ids, skip_special_tokens=False).strip() != document.strip():
            notify(f"The model's tokenizer alters some of {text.label}, which flatters the score.")
        examples += windows(torch.tensor([model.special_tokens.start, *ids]), context)
    objective = NextTokens(model)
    tokens, loss = objective.predictions(examples), objective.scores(examples)["loss"]
    size = sum(len(document.encode()) for document in text.documents)
    return TextScore(
        bits_per_byte=loss * tokens / size / math.log(2),
        nats_per_character=loss * tokens / text.characters,
        nats_per_token=loss,
        bytes=size,
        tokens=tokens,
        context=context,
        share_seen=share_seen(text.documents, generator.details.seen_lines),
    )


def windows(tokens: Tensor, context: int) -> list[Guess]:
    """Every token but the first is wanted in exactly one of them."""
    shown, wanted = tokens[:-1].long().split(context), tokens[1:].long().split(context)
    return [Guess(*pair) for pair in zip(shown, wanted, strict=True)]
