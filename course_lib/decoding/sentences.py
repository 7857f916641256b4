"""Cut a text into lines, and a line into sentences."""

from functools import cache

import regex

# A break before a lower-case letter only wraps a paragraph.
LINE_BREAK = regex.compile(r"(\n\s*\n|\n(?!\s*\p{Ll}))")
STOP = regex.compile(
    r"""(?<stop>[\p{Sentence_Terminal}…](?: ?[\p{Sentence_Terminal}…])*)"""
    r"""(?<closers>[\p{Pe}\p{Pf}"']*(?: ?[\p{Pi}\p{Pf}](?= ))?)"""
)
LAST_WORD = regex.compile(r"(?r)(?:[\p{L}\p{N}][\p{L}\p{M}\p{N}.'’]{0,30})?")  # read backwards
NEXT_WORD = regex.compile(r"[^\p{L}\p{N}]{0,30}([\p{L}\p{N}]{1,30}\.?)")
INITIALS = regex.compile(r"\p{Lu}|(?:\p{L}{1,2}\.)+\p{L}{1,2}")  # J. and U.S. and p.m.
WIDE_STOPS = ("。", "！", "？")  # no space follows these

# Moses lists only the abbreviations that never end a sentence. These sometimes do.
ABBREVIATIONS = "approx etc ft lb lbs oz Ave Blvd Co Dept Inc Jr Ltd Mt Rd Sept"
# Capitalised, these start a sentence even after an abbreviation: "in the U.S. The flag".
OPENERS = {
    "en": "A An The This That These There He She It We They Two Three Some Several",
    "de": "Ein Eine Der Die Das Er Sie Es Wir Ich Zwei Drei Einige Mehrere",
    "fr": "Un Une Le La Les Des Il Elle Ils Elles Nous Je Deux Trois",
}


def split_lines(text: str) -> list[tuple[str, str]]:
    """Each line, with the line breaks that follow it."""
    parts = LINE_BREAK.split(text.strip())
    breaks = ["\n" * gap.count("\n") for gap in parts[1::2]]
    return list(zip(parts[::2], [*breaks, ""], strict=True))


def split_sentences(line: str, language: str) -> list[str]:
    """The sentences of a line that has been cleaned."""
    sentences, start = [], 0
    for stop in STOP.finditer(line):
        # The number of an item in a list is not a sentence.
        if _ends_sentence(stop, language) and any(map(str.isalpha, line[start : stop.end()])):
            sentences.append(line[start : stop.end()].strip())
            start = stop.end()
    return [*sentences, line[start:].strip()] if line else []


@cache
def abbreviations(language: str) -> tuple[set[str], set[str]]:
    """The words whose full stop ends no sentence: anywhere, and only before a number."""
    from sacremoses.corpus import NonbreakingPrefixes  # slow to import

    entries = [entry.split() for entry in NonbreakingPrefixes().words(language)]
    before_numbers = {word for word, *remark in entries if "#NUMERIC_ONLY#" in remark}
    anywhere = {word for word, *_ in entries} - before_numbers
    return anywhere | set(ABBREVIATIONS.split()), before_numbers


def _ends_sentence(stop: regex.Match[str], language: str) -> bool:
    line, marks, closers = stop.string, stop["stop"], stop["closers"]
    if not (ahead := NEXT_WORD.match(line, stop.end())):
        return False
    word, following = LAST_WORD.match(line, 0, stop.start())[0], ahead[1]
    if marks.endswith(WIDE_STOPS):  # Japanese goes on after a quotation with a particle
        return not (closers and regex.match(r"\p{Script=Hiragana}", following))
    forgot_space = regex.search(r"\p{Ll}{2}$", word) and line[stop.end()].isupper()
    if line[stop.end()] != " " and not forgot_space:
        return False
    if following[0].islower() and (
        closers or word.isdecimal() or marks.endswith(("..", " .", "…"))
    ):
        return False  # after a quotation, an ordinal or a pause
    return marks != "." or bool(closers) or not _is_abbreviation(word, following, language)


def _is_abbreviation(word: str, following: str, language: str) -> bool:
    if following[0].isupper() and following.capitalize() in OPENERS.get(language, "").split():
        return False
    anywhere, before_numbers = abbreviations(language)
    listed = anywhere | before_numbers if following[0].isdecimal() else anywhere
    if word.isupper() or not following[0].isupper():  # the text's capitals can't be trusted
        word, listed = word.upper(), {each.upper() for each in listed}
    return word in listed or bool(INITIALS.fullmatch(word))
