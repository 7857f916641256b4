"""What a corpus has in common with the pairs that a model was trained on."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from course_lib.data import Corpus, Pair, load_corpus
from course_lib.data.seen import SeenSentences
from course_lib.decoding import Translator
from course_lib.errors import CourseError
from course_lib.files import reading
from course_lib.training.folder import HISTORY


@dataclass
class Overlap:
    """What the pairs have in common with training. None where that can't be told."""

    seen: int | None
    left_out: int
    unseen_bleu: float | None = None

    def __str__(self) -> str:
        if self.seen is None:
            return (
                "The model's folder has no record of its training sentences. If any of them are "
                "here, the scores are too high."
            )
        if not self.seen:
            return "The model was trained on none of these sentences."
        count = f"Pairs with a sentence that the model was trained on: {self.seen:,}."
        if self.left_out:
            return f"{count} They are left out."
        return f"{count} Without them, sacreBLEU is {self.unseen_bleu:.2f}."


def training_sentences(folder: Path, translator: Translator, data: Corpus) -> SeenSentences | None:
    """An older run kept one digest of all its pairs, which can only confirm a guess at them."""
    if translator.seen:
        return SeenSentences.read(folder)
    if not (folder / HISTORY).is_file():
        return None
    with reading(folder / HISTORY) as path:
        fingerprint = json.loads(path.read_bytes())["settings"]["training_pairs"]
    for guess in _possible_corpora(translator, data):
        if guess.fingerprint() == fingerprint:
            return SeenSentences.of(guess.train)
    return None


def _possible_corpora(translator: Translator, data: Corpus) -> Iterator[Corpus]:
    yield data
    yield replace(data, train=turned_round(data.train))
    if named := re.match(r"(multi30k|builtin) (\w+-\w+)", translator.trained_on):
        with suppress(CourseError):
            yield load_corpus(named[1], named[2])


def turned_round(pairs: list[Pair]) -> list[Pair]:
    return [Pair(target, source) for source, target in pairs]
