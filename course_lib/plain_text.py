"""Bytes to text, for every file that a user gives."""

from typing import NamedTuple


class Decoded(NamedTuple):
    text: str  # without a byte-order mark
    encoding: str


def decode_text(content: bytes) -> Decoded:
    """Decode a file whose encoding nobody has named. Bytes that are not text give nonsense.

    Beautiful Soup goes by a byte-order mark, then tries UTF-8 on the whole file, and only then
    asks chardet. Alone, chardet 7 looks at just the start, and the chardet 5 that Colab ships takes
    many short UTF-8 files for something else.
    """
    from bs4 import UnicodeDammit  # slow to import, and most commands read no file

    if not content:  # it would log that characters were replaced
        return Decoded("", "utf-8")
    decoded = UnicodeDammit(content, user_encodings=["utf-8"])
    return Decoded(decoded.unicode_markup or "", decoded.original_encoding or "utf-8")
