"""Half a Transformer: the encoder-only and decoder-only models, from the same blocks."""

from course_lib.layouts.batches import as_batch, hide_tokens
from course_lib.layouts.cache import KeyValueCache
from course_lib.layouts.decoder_only import LanguageModel
from course_lib.layouts.encoder_only import MaskedLanguageModel, SequenceClassifier, TextEncoder
from course_lib.layouts.fitting import fit
from course_lib.layouts.sampling import generate, next_token_probabilities
from course_lib.layouts.special_tokens import MASK_ID
from course_lib.layouts.tasks import (
    classify,
    perplexity,
    train_classifier,
    train_language_model,
    train_masked_model,
)

__all__ = [
    "MASK_ID",
    "KeyValueCache",
    "LanguageModel",
    "MaskedLanguageModel",
    "SequenceClassifier",
    "TextEncoder",
    "as_batch",
    "classify",
    "fit",
    "generate",
    "hide_tokens",
    "next_token_probabilities",
    "perplexity",
    "train_classifier",
    "train_language_model",
    "train_masked_model",
]
