"""Recognise a language by its code or its name. The facts are Unicode's, by way of Babel."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from itertools import pairwise
from pathlib import Path

import regex
from babel import Locale
from babel.core import get_global

from course_lib.data.scripts import script_share
from course_lib.data.unpacking import unpacked_name

SOURCE, TARGET = "source", "target"  # these stand in for languages that nothing names
SOURCE_WORDS = """source src front input original sentence text word term question
    satz vorderseite recto frase 原文"""
TARGET_WORDS = """target tgt trg back output translation reference definition meaning answer
    übersetzung rückseite traduction verso traducción traduzione tradução перевод 译文 翻译"""
ROLES = dict.fromkeys(SOURCE_WORDS.split(), SOURCE) | dict.fromkeys(TARGET_WORDS.split(), TARGET)
FILLERS = {*ROLES, "sentences", "phrase", "phrases", "word", "words", "simplified", "traditional"}
# The languages in which a header may be written. Where two use one name, the earlier wins.
HEADER_LANGUAGES = ("en", "de", "fr", "es", "it", "pt", "nl", "pl", "tr", "ru", "zh", "ja", "ko")
OTHER_NAMES = {"mandarin": "zh", "英文": "en", "汉语": "zh", "yue": "yue"}
MIXED_SCRIPTS = {
    "Hans": ["Han"],
    "Hant": ["Han"],
    "Jpan": ["Han", "Hiragana", "Katakana"],
    "Kore": ["Hangul", "Han"],
}


def language_code(name: str) -> str | None:
    """The code for "de", "deu", "de-AT", "German" or "allemand", which is "de"."""
    name = name.casefold()
    tagged = re.fullmatch(r"([a-z]{2,3})[-_]([a-z]{2}|han[st]|latn|cyrl|arab)", name)
    return _codes().get(tagged[1] if tagged else name)


def meaning(label: str) -> str | None:
    """What a column's label says that it holds: a language, `SOURCE` or `TARGET`."""
    label = re.sub(r"\(.*\)|:$", "", label[:60]).strip().casefold()
    if found := ROLES.get(label) or language_code(label):
        return found
    words = re.split(r"[\s_]+", label)  # as in "English sentence", "text_de" or "source text"
    rest = " ".join(word for word in words if word not in FILLERS)
    if rest:
        return language_code(rest)
    return TARGET if TARGET in map(ROLES.get, words) else ROLES.get(words[0])


def language_of_file(path: Path) -> str | None:
    """The language of `lessons.de`, `lessons_de.txt` or `German.txt.gz`, or else its role."""
    name = re.sub(r"\.(txt|tsv|csv)$", "", unpacked_name(path).casefold())
    words = re.findall(r"[^\W\d_]+", name)
    return meaning(words[-1]) if words else None


def languages_of_table(path: Path) -> tuple[str, str] | None:
    """The two languages in a name such as `lessons.en-de.tsv` or `English-German, May.csv`."""
    for part in path.name.split("."):
        words = [word for word in re.findall(r"[^\W\d_]+", part) if word != "to"]
        for first, second in pairwise(words):
            source, target = language_code(first), language_code(second)
            are_names = min(len(first), len(second)) > 3
            # Codes are often words too: my_cat is not Burmese and Catalan.
            are_codes = len(first) == len(second) and [first, second] == words[-2:]
            if source and target and source != target and (are_names or are_codes):
                return source, target
    return None


def share_in_script_of(language: str, sentences: Sequence[str]) -> float | None:
    """The share of the letters in the script usual for the language, if that is known."""
    if likely := get_global("likely_subtags").get(language):  # such as "ru_Cyrl_RU"
        script = likely.split("_")[1]
        with suppress(regex.error):
            return script_share(sentences, *MIXED_SCRIPTS.get(script, [script]))
    return None


@cache
def _codes() -> dict[str, str]:
    codes: dict[str, str] = {}
    for language in reversed(HEADER_LANGUAGES):
        names = Locale(language).languages.items()
        codes |= {name.casefold(): str(code).split("_")[0] for code, name in names}
    # Rarer languages' three-letter codes are left out, because so many are also words.
    aliases = get_global("language_aliases").items()
    codes |= {alias: code for alias, code in aliases if len(alias) == 3 and len(code) == 2}
    known = map(str, Locale("en").languages)
    return codes | {code: code for code in known if len(code) == 2} | OTHER_NAMES
