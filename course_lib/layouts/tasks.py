"""What each layout learns from, and how it is scored.

A sentence is a list of token ids, to which these functions add the model's own special tokens.
Those that train take the options of `fit`, and return the loss at every step. Given `val`, they
end with the checkpoint whose loss on it was lowest.
"""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import torch

from course_lib.data import token_batches
from course_lib.errors import CourseError
from course_lib.layouts.batches import Sentences, as_batch, hide_tokens, prepared
from course_lib.layouts.decoder_only import LanguageModel
from course_lib.layouts.encoder_only import MaskedLanguageModel, SequenceClassifier
from course_lib.layouts.fitting import Examples, learn
from course_lib.layouts.objectives import IGNORED, FillingGaps, Guess, Guessing
from course_lib.model.evaluating import evaluating
from course_lib.training import Recipe
from course_lib.training.task import SCORING_TOKENS
from course_lib.validation import require_whole


def train_language_model(
    model: LanguageModel,
    sentences: Sentences,
    recipe: Recipe,
    seed: int = 0,
    *,
    val: Sentences = (),
    **options: Any,
) -> list[float]:
    """Learn to predict each next token."""
    train, held_out = (prepared(x, model, model.config.vocab_size) for x in (sentences, val))

    def batch(rows: list[int]) -> list[Guess]:
        return _next_tokens(train[row] for row in rows)

    examples = Examples([len(each) for each in train], batch, train, _next_tokens(held_out))
    return learn(Guessing(model), examples, recipe, {"seed": seed} | options)


def train_masked_model(
    model: MaskedLanguageModel,
    sentences: Sentences,
    recipe: Recipe,
    seed: int = 0,
    *,
    rate: float = 0.15,
    val: Sentences = (),
    **options: Any,
) -> list[float]:
    """Learn to restore that share of the tokens."""
    size = model.encoder.config.vocab_size
    train, val = (prepared(each, model, size) for each in (sentences, val))

    def with_gaps(whole: Sentences) -> list[Guess]:
        tokens = as_batch(whole, model)
        damaged, chosen = hide_tokens(tokens, size, rate, model)
        rows = zip(damaged, tokens.where(chosen, IGNORED), map(len, whole), strict=True)
        return [Guess(shown[:length], wanted[:length]) for shown, wanted, length in rows]

    with torch.random.fork_rng(devices=[]):  # the same gaps at every validation, and in every run
        torch.default_generator.manual_seed(0)
        held_out = with_gaps(val) if val else []
    lengths, source = [len(each) for each in train], (train, rate)
    examples = Examples(lengths, lambda rows: with_gaps([train[x] for x in rows]), source, held_out)
    return learn(FillingGaps(model), examples, recipe, {"seed": seed} | options)


def train_classifier(
    model: SequenceClassifier,
    sentences: Sentences,
    labels: Sequence[int],
    recipe: Recipe,
    seed: int = 0,
    *,
    val: tuple[Sentences, Sequence[int]] = ((), ()),
    **options: Any,
) -> list[float]:
    """Learn each sentence's class, numbered from 0. `val` is more sentences, and their labels."""
    train, held_out = _labelled(model, sentences, labels), _labelled(model, *val)
    lengths = [len(each.shown) for each in train]
    examples = Examples(lengths, lambda rows: [train[row] for row in rows], train, held_out)
    return learn(Guessing(model), examples, recipe, {"seed": seed} | options)


def perplexity(model: LanguageModel, sentences: Sentences) -> float:
    """e to the mean loss for each token, end tokens included."""
    if not len(sentences):
        raise CourseError("Perplexity needs at least one sentence.")
    examples = _next_tokens(prepared(sentences, model, model.config.vocab_size))
    return math.exp(Guessing(model).scores(examples)["loss"])


def classify(model: SequenceClassifier, sentences: Sentences) -> list[int]:
    """The likeliest class of each sentence."""
    whole = prepared(sentences, model, model.encoder.config.vocab_size)
    classes = torch.zeros(len(whole), dtype=torch.long)
    with evaluating(model) as device:
        for rows in token_batches([len(each) for each in whole], SCORING_TOKENS):
            tokens = as_batch([whole[row] for row in rows], model).to(device)
            classes[rows] = model(tokens).argmax(dim=-1).cpu()
    return classes.tolist()


def _next_tokens(sentences: Iterable[list[int]]) -> list[Guess]:
    return [Guess(tokens[:-1], tokens[1:]) for tokens in map(torch.tensor, sentences)]


def _labelled(
    model: SequenceClassifier, sentences: Sentences, labels: Sequence[int]
) -> list[Guess]:
    if len(labels) != len(sentences):
        raise CourseError(f"There are {len(sentences):,} sentences but {len(labels):,} labels.")
    for label in labels:
        require_whole("A label", label, minimum=0, maximum=model.output.out_features - 1)
    whole = prepared(sentences, model, model.encoder.config.vocab_size)
    pairs = zip(whole, labels, strict=True)
    return [Guess(torch.tensor(sentence), torch.tensor([label])) for sentence, label in pairs]
