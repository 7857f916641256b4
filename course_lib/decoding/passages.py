"""Cut a text into passages: what a model reads at one go, which for most is one sentence.

A model knows only text like its training rows. Given three sentences where it always had one, it
writes one, and the other two are lost.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from course_lib.data import UNKNOWN_ID, Pair, Vocabulary
from course_lib.data.report import name_lines, shown
from course_lib.decoding.sentences import WIDE_STOPS, split_sentences
from course_lib.notices import notify

SAMPLE_ROWS = 2000


@dataclass
class Passage:
    """Its sentences are cleaned and respelled. The last three fields are filled in by a search."""

    sentences: list[str]
    source: list[int]
    line_break: str = ""  # what follows it, if it ends a line
    target: list[int] = field(default_factory=list)
    translation: str = ""
    lost_numbers: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        return " ".join(self.sentences)


def join_translations(passages: Sequence[Passage]) -> str:
    text = ""
    for passage in passages:
        if text and passage.translation and not text.rstrip("」』”").endswith(("\n", *WIDE_STOPS)):
            text += " "
        text += passage.translation + passage.line_break
    return text


def report_losses(texts: Mapping[int, list[Passage]], vocabulary: Vocabulary, noun: str) -> None:
    """Name the texts, by their numbers, of which something could not reach the translation."""
    passages = [(number, passage) for number, text in texts.items() for passage in text]
    if unknown := [(n, passage) for n, passage in passages if UNKNOWN_ID in passage.source]:
        names = name_lines(sorted({n for n, _ in unknown}), noun)
        characters = vocabulary.unknown_characters(" ".join(p.text for _, p in unknown))
        notify(f"{names}: the model {never_seen(set(characters))}")
    if lost := [(n, number) for n, passage in passages for number in passage.lost_numbers]:
        names = name_lines(sorted({n for n, _ in lost}), noun)
        numbers = shown("; ".join(number for _, number in lost))
        notify(f"{names}: a number is missing from the translation, or was changed: {numbers}")


def never_seen(characters: set[str]) -> str:
    """The end of a notice about characters that are not in the vocabulary."""
    listed = " ".join(repr(character) for character in sorted(characters)[:20])
    more = f" and {len(characters) - 20:,} more" if len(characters) > 20 else ""
    return f"has never seen these characters, and can't translate them: {listed}{more}"


def sentences_per_row(rows: Sequence[Pair], language: str) -> int:
    """The most sentences that one source in twenty has. Rarer rows teach a model too little."""
    sample = rows[:: max(1, len(rows) // SAMPLE_ROWS)]
    counts = sorted((len(split_sentences(source, language)) for source, _ in sample), reverse=True)
    return max(1, counts[len(counts) // 20]) if counts else 1
