"""From sentences, each a list of token ids, to the batches that the models here read."""

from collections.abc import Sequence

import torch
from jaxtyping import Bool, Int
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from course_lib.errors import CourseError
from course_lib.layouts.special_tokens import special_tokens_of
from course_lib.validation import require_fraction

Sentences = Sequence[Sequence[int]]


def as_batch(sentences: Sentences, model: nn.Module | None = None) -> Int[Tensor, "batch length"]:
    """Put each sentence between the model's start and end tokens, and pad them.

    With no model, the tokens are those of a `Vocabulary`.
    """
    special = special_tokens_of(model)
    return stack([torch.tensor(special.around(each)) for each in sentences], special.pad)


def stack(rows: Sequence[Tensor], filler: int) -> Int[Tensor, "batch length"]:
    return pad_sequence(list(rows), batch_first=True, padding_value=filler)


def hide_tokens(
    tokens: Int[Tensor, "batch length"],
    vocab_size: int,
    rate: float = 0.15,
    model: nn.Module | None = None,
) -> tuple[Int[Tensor, "batch length"], Bool[Tensor, "batch length"]]:
    """Choose tokens to predict. As in BERT, 80% are masked, 10% replaced and 10% left alone."""
    require_fraction("rate", rate)
    special = special_tokens_of(model)
    if special.mask == special.pad:
        raise CourseError(f"Id {special.pad} is the model's padding, so it can't hide a token too.")
    chosen = (torch.rand_like(tokens.float()) < rate) & ~special.among(tokens)
    fate = torch.rand_like(tokens.float())
    strangers = torch.randint_like(tokens, vocab_size)
    strangers = torch.where(special.among(strangers), tokens, strangers)
    damaged = torch.where(fate < 0.8, special.mask, torch.where(fate < 0.9, strangers, tokens))
    return torch.where(chosen, damaged, tokens), chosen


def prepared(sentences: Sentences, model: nn.Module, vocab_size: int) -> list[list[int]]:
    """Each sentence with its start and end tokens, once they are known to suit the model."""
    if any(isinstance(sentence, str | int) for sentence in sentences):
        raise CourseError("Give a list of sentences, each as token ids from `Vocabulary.encode`.")
    special = special_tokens_of(model)
    whole = [special.around(sentence) for sentence in sentences]
    ids = {token for sentence in whole for token in sentence}
    if special.pad in ids - {special.end}:  # GPT-2 has no padding token, and fills with its end
        raise CourseError(
            f"A sentence holds the padding token, id {special.pad}. Give it unpadded."
        )
    if strangers := [token for token in ids if not 0 <= token < vocab_size]:
        raise CourseError(
            f"A sentence holds id {max(strangers)}, but the model has only {vocab_size} "
            "tokens. Build it with vocab_size=len(vocabulary)."
        )
    return whole
