"""Turn CAPITALS and Title Case into the spelling that a model knows.

A word that was common in the training text is one piece, and a spelling that was never seen
shatters into many. So the vocabulary can tell which spelling to use, in any language.
"""

from dataclasses import dataclass
from itertools import groupby

import regex

from course_lib.data import Vocabulary
from course_lib.decoding.sentences import OPENERS

WORD = regex.compile(r"(\p{L}[\p{L}\p{M}]*(?:['’]\p{L}+)?)")
SHORT = 4  # letters: fewer capitals are an acronym, and a title leaves no longer word lower-case
WORTHWHILE = 0.9  # a new spelling must need at most this share of the pieces
UNKNOWN_COST = 10  # in pieces, for each character that the vocabulary lacks
TURKISH_LOWER = str.maketrans("Iİ", "ıi")


@dataclass(frozen=True)
class Speller:
    """Respells the sentences of one language for one vocabulary."""

    vocabulary: Vocabulary
    language: str

    def respell(self, sentence: str) -> str:
        """The sentence in ordinary spelling. Names and acronyms in ordinary text stay."""
        parts = WORD.split(sentence)
        words = parts[1::2]
        for places in [self._title(parts), *self._shouts(words)]:
            old = [words[place] for place in places]
            new = [self._ordinary(words[place], first=place == 0) for place in places]
            if sum(map(self._pieces, new)) <= WORTHWHILE * sum(map(self._pieces, old)):
                for place, word in zip(places, new, strict=True):
                    parts[2 * place + 1] = word
        return "".join(parts)

    def _title(self, parts: list[str]) -> list[int]:
        """The places of the capitalised words after the first, if the sentence is a title."""
        gaps, words = parts[:-1:2], parts[1::2]
        places = [i for i, word in enumerate(words) if i and _is_capitalised(word)]
        small = [w for gap, w in zip(gaps, words, strict=True) if w.islower() and gap != "-"]
        if len(small) > len(places) + 1 or any(len(word) > SHORT for word in small):
            return []
        lowered = [self._ordinary(words[place]) for place in places]
        common = [word for word in lowered if word.islower() and self._pieces(word) == 1]
        return places if len(common) > max(len(small) / 2, bool(small)) else []

    def _shouts(self, words: list[str]) -> list[list[int]]:
        """The runs of words in capitals that fill the sentence, or are mostly common words."""
        shouts = []
        for upper, group in groupby(range(len(words)), key=lambda place: words[place].isupper()):
            places = list(group)
            long = [words[place] for place in places if upper and len(words[place]) > 1]
            if 2 * sum(self._pieces(word) == 1 for word in long) >= len(long):
                continue  # there are no capitals here, or the model knows them
            common = [word for word in long if self._pieces(self._ordinary(word)) == 1]
            mostly_common = len("".join(common)) >= SHORT and 2 * len(common) >= len(long)
            if mostly_common or len(places) == len(words):
                shouts.append(places)
        return shouts

    def _ordinary(self, word: str, first: bool = False) -> str:
        """The spelling with the fewest pieces. In a tie, the one that the language would use."""
        lower = (word.translate(TURKISH_LOWER) if self.language == "tr" else word).lower()
        if self.language == "de" and word.isupper():  # ß has SS for its capital
            lower = min(lower, lower.replace("ss", "ß"), key=self._pieces_in_either_case)
        capitalised = word[0] + lower[1:]
        if first or (self.language == "en" and regex.match("i(['’]|$)", lower)):
            return min(capitalised, word, key=self._pieces)
        spellings = [lower, capitalised, word]
        if self.language == "de" and self._may_be_a_noun(lower, capitalised):
            spellings = [capitalised, lower, word]
        return min(spellings, key=self._pieces)

    def _may_be_a_noun(self, lower: str, capitalised: str) -> bool:
        """Commoner pieces have lower ids. "mit" is far commoner than "Mit", and "ball" is not."""
        if capitalised in OPENERS["de"].split():
            return False
        small, large = (max(self.vocabulary.encode(word)) for word in (lower, capitalised))
        return large < 3 * small

    def _pieces_in_either_case(self, word: str) -> int:
        return min(self._pieces(word), self._pieces(word.capitalize()))

    def _pieces(self, word: str) -> int:
        unknown = self.vocabulary.unknown_characters(word)
        return len(self.vocabulary.encode(word)) + UNKNOWN_COST * len(unknown)


def _is_capitalised(word: str) -> bool:
    return word[0].isupper() and not any(map(str.isupper, regex.sub("['’].*", "", word)[1:]))
