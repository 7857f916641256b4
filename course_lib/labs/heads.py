"""Lab 3's plumbing: a switch for each head, word alignments, and the noise in a gap of BLEU."""

import copy
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import torch
from jaxtyping import Float
from numpy.typing import NDArray
from sacrebleu.metrics import BLEU
from torch import Tensor

from course_lib.data import END_ID, Pair, pad, token_batches
from course_lib.decoding import Translator, greedy_search
from course_lib.errors import CourseError
from course_lib.model import MultiHeadAttention, scaled_dot_product_attention
from course_lib.training.translation_loss import TranslationLoss

__all__ = ["Head", "Switchboard", "bleu_gaps", "word_of_each_piece"]

BATCH_TOKENS = 2000
EXTRA_LENGTH = 10  # a damaged model may never stop, and its rambling is slow to decode


class Head(NamedTuple):
    use: str  # "encoder", "decoder" or "cross", as in `Translator.attention`
    layer: int
    number: int

    def __str__(self) -> str:
        return f"{self.use} {self.layer}.{self.number}"


class Switchboard:
    """Runs a copy of a translator with any of its heads silenced, by zeroing their values."""

    def __init__(self, translator: Translator) -> None:
        self._translator = copy.deepcopy(translator)
        self._model = self._translator.model.eval()
        self._device = self._model.output.weight.device
        self._blocks: dict[tuple[str, int], MultiHeadAttention] = {}
        for use, layers, name in [
            ("encoder", self._model.encoder.layers, "self_attention"),
            ("decoder", self._model.decoder.layers, "self_attention"),
            ("cross", self._model.decoder.layers, "cross_attention"),
        ]:
            for number, layer in enumerate(layers):
                self._blocks[use, number] = getattr(layer, name)
        self.heads = [
            Head(*place, number)
            for place, block in self._blocks.items()
            for number in range(block.heads)
        ]

    def translate(self, pairs: Sequence[Pair], off: Iterable[Head] = ()) -> list[str]:
        """Each pair's source, translated by greedy search."""
        self._silence(off)
        sources = [[*self._translator.encode(source), END_ID] for source, _ in pairs]
        translations = [""] * len(sources)
        for rows in token_batches(list(map(len, sources)), BATCH_TOKENS):
            batch = pad([sources[row] for row in rows])
            found = greedy_search(self._model, batch, extra_length=EXTRA_LENGTH)
            for row, ids in zip(rows, found, strict=True):
                translations[row] = self._translator.vocabulary.decode(ids)
        return translations

    def loss(self, pairs: Sequence[Pair], off: Iterable[Head] = ()) -> float:
        """The mean cross-entropy of the references' tokens, under teacher forcing."""
        if not pairs:
            raise CourseError("A loss needs at least one pair of sentences.")
        self._silence(off)
        encode = self._translator.encode
        encoded = [(encode(source), encode(target)) for source, target in pairs]
        return TranslationLoss(self._model, smoothing=0.0).scores(encoded)["loss"]

    def _silence(self, off: Iterable[Head]) -> None:
        off = list(off)
        if strangers := [head for head in off if head not in self.heads]:
            raise CourseError(
                f"The model has no head {strangers[0]!r}. Give a list of heads, such as "
                f"[{self.heads[0]!r}, {self.heads[-1]!r}]."
            )
        for place, block in self._blocks.items():
            on = [(*place, number) not in off for number in range(block.heads)]
            block.attend = partial(_attend, torch.tensor(on, device=self._device))


def _attend(
    on: Tensor, query: Tensor, key: Tensor, value: Tensor, mask: Tensor, dropout: float
) -> tuple[Float[Tensor, "batch heads queries d_v"], Float[Tensor, "batch heads queries keys"]]:
    return scaled_dot_product_attention(query, key, value * on[:, None, None], mask)


def word_of_each_piece(pieces: Sequence[str], words: Sequence[str]) -> list[int]:
    """The number of the word in which each piece starts. Leave out the start and end tokens."""
    letters = [piece.lstrip("▁") for piece in pieces]
    if "".join(letters) != "".join(words):
        raise CourseError(f"The pieces {' '.join(pieces)} do not spell {' '.join(words)}.")
    owners = [number for number, word in enumerate(words) for _ in word]
    starts = list(accumulate(map(len, letters), initial=0))[:-1]
    return [owners[start] for start in starts]


def bleu_gaps(
    before: Sequence[str], after: Sequence[str], references: Sequence[str], draws: int = 1000
) -> NDArray[np.float64]:
    """The BLEU of `before` less that of `after`, on each of many resamplings of the sentences.

    Both are scored on the same draw, which makes this the paired bootstrap (Koehn, 2004).
    """
    if not references or not len(before) == len(after) == len(references):
        raise CourseError("Give two lists of translations and their references, of one length.")
    drawn = np.random.default_rng(0).integers(len(references), size=(draws, len(references)))
    first, second = (
        np.array([_bleu_from(counts[rows].sum(axis=0).tolist()) for rows in drawn])
        for counts in (_counts(before, references), _counts(after, references))
    )
    return first - second


def _counts(translations: Sequence[str], references: Sequence[str]) -> NDArray[np.int64]:
    """For each sentence: its matching n-grams, all its n-grams, and the two lengths."""
    metric = BLEU()
    scores = (
        metric.corpus_score([t], [[r]]) for t, r in zip(translations, references, strict=True)
    )
    return np.array([[*s.counts, *s.totals, s.sys_len, s.ref_len] for s in scores])


def _bleu_from(counts: list[int]) -> float:
    return float(BLEU.compute_bleu(counts[:4], counts[4:8], counts[8], counts[9], "exp").score)
