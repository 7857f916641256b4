"""See that a sentence's numbers reach its translation. A small model often drops a digit."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from itertools import islice

import regex
from babel import Locale, UnknownLocaleError
from babel.numbers import get_decimal_symbol, get_group_symbol
from unicode_rbnf import FormatPurpose, RbnfEngine
from unicode_rbnf.engine import RbnfError

from course_lib.data import Pair

NUMBER = regex.compile(r"\d+(?:[.,:]\d+|\p{Zs}\d{3}(?!\d))*")
THOUSANDS_MARK = regex.compile(r"[.,\p{Zs}](?=\d{3}(?!\d))")
LARGEST_IN_WORDS = 100
SAMPLE_ROWS = 500


def lost_numbers(source: str, translation: str, language: str) -> list[str]:
    """The source's numbers that the translation, in `language`, has in neither digits nor words."""
    missing = _only_in(source, translation)
    return [each for each in missing if not _is_in_words(_value(each), translation, language)]


def repair_numbers(source: str, translation: str, languages: tuple[str, str]) -> str:
    """Put back each lost number of which the translation has one mangled copy, as 24 is of 241."""
    lost = lost_numbers(source, translation, languages[1])
    strays = _only_in(translation, source) if lost else []
    pairs = [(number, stray) for number in lost for stray in strays if _resemble(number, stray)]

    def repair(match: regex.Match[str]) -> str:
        meant = [number for number, stray in pairs if stray == match[0]]
        is_clear = len(meant) == 1 and sum(number == meant[0] for number, _ in pairs) == 1
        if not is_clear or translation[: match.start()][-1:].islower():  # as in "zwei41"
            return str(match[0])
        return meant[0].translate(separators(*languages))

    return str(NUMBER.sub(repair, translation))


def copies_numbers(rows: Iterable[Pair], language: str) -> bool | None:
    """Whether these rows keep their numbers, as sums would not. None if they have none."""
    sample = list(islice((row for row in rows if NUMBER.search(row[0])), SAMPLE_ROWS))
    kept = sum(not lost_numbers(source, target, language) for source, target in sample)
    return kept >= 0.8 * len(sample) if sample else None


@cache
def number_words(number: int, language: str) -> set[str]:
    """The ways to say a number, such as "drei" and "dritte", if the language is known."""
    words: set[str] = set()
    for purpose in (FormatPurpose.CARDINAL, FormatPurpose.ORDINAL):
        with suppress(ValueError, RbnfError):  # it lacks this language, or some of its rules
            spelled = _speller(language).format_number(number, purpose)
            words.update(word.lower() for word in spelled.text_by_ruleset.values())
    return words


@cache
def separators(source_language: str, target_language: str) -> dict[int, str]:
    """For `str.translate`: from 1,234.5 in one language to 1.234,5 in another."""
    try:
        source, target = Locale(source_language), Locale(target_language)
    except UnknownLocaleError:
        return {}
    return {ord(mark(source)): mark(target) for mark in (get_decimal_symbol, get_group_symbol)}


_speller = cache(RbnfEngine.for_language)


def _value(number: str) -> str:
    """The same for 1,000 and 1000, for 3.5 and 3,5, and for the digits of any script."""
    return "".join(str(int(c)) if c.isdecimal() else "." for c in THOUSANDS_MARK.sub("", number))


def _only_in(text: str, other: str) -> list[str]:
    """The numbers of one text that the other lacks."""
    values = {
        _value(part) for number in NUMBER.findall(other) for part in [number, *number.split()]
    }
    return [
        number
        for number in NUMBER.findall(text)  # 12 500 may be one number or two
        if _value(number) not in values and not values >= set(map(_value, number.split()))
    ]


def _is_in_words(value: str, translation: str, language: str) -> bool:
    if not value.isdecimal() or len(value) > 3 or int(value) > LARGEST_IN_WORDS:
        return False
    if not (words := number_words(int(value), language)):
        return int(value) <= 12  # we can't tell, and such numbers are often written out
    return bool(regex.search(r"(?<!\p{Ll})\L<words>", translation.lower(), words=words))


def _resemble(number: str, other: str) -> bool:
    """Whether one is the other with a few digits left out, as 2,000,000 and "2 million" are not."""
    short, long = sorted((_value(each).replace(".", "") for each in (number, other)), key=len)
    remaining = iter(long)
    return 2 * len(short) > len(long) and all(digit in remaining for digit in short)
