"""From files to text, and from two aligned files to pairs: line n translates line n."""

import re
import unicodedata
from importlib.metadata import version
from pathlib import Path

from course_lib.data.corpus import Pair
from course_lib.data.report import shown
from course_lib.data.unpacking import read_bytes, require_text
from course_lib.errors import CourseError
from course_lib.notices import notify, option
from course_lib.plain_text import decode_text


def clean(sentence: str) -> str:
    """Compose accents, and turn every run of white space, of any kind, into one space."""
    sentence = sentence.replace("\ufeff", "")  # a byte-order mark, as left by joining files
    return " ".join(unicodedata.normalize("NFC", sentence).split())


def require_encoding(encoding: str) -> None:
    try:
        "a".encode(encoding).decode(encoding, "surrogateescape")
    except (LookupError, ValueError, TypeError) as error:
        raise CourseError(
            f"{encoding!r} is not a text encoding. Give one such as utf-8, cp1252 or gb18030."
        ) from error


def text_of(path: Path, content: bytes, encoding: str | None = None) -> str:
    """The text in the bytes of the file at `path`. Any that it can't hold are an error."""
    require_text(path, content)
    if encoding is not None:
        require_encoding(encoding)
    used = encoding or decode_text(content).encoding
    is_guess = not encoding and not used.startswith("utf")
    if is_guess and not _may_guess(content):
        used, is_guess = "UTF-8", False
    try:
        text = content.decode(used)
    except UnicodeDecodeError as error:
        line = _line_at(error.object[: error.start].decode(error.encoding, "replace"))
        raise CourseError(
            f"{path}, line {line}: not {used.upper()}. Save the file as UTF-8, or name its "
            f"encoding, as in {option('encoding', 'cp1252')}.\nWindows saves Western European "
            "languages in cp1252, Central European ones in cp1250, and Chinese in gb18030."
        ) from error
    if "\0" in text:
        line = _line_at(text.partition("\0")[0])
        raise CourseError(f"{path}, line {line}: a NUL character is not text. Save it as UTF-8.")
    if is_guess:
        example = next((line for line in text.splitlines() if not line.isascii()), "")
        notify(f"Read {path} as {used}: {shown(example)}")
    return text.removeprefix("\ufeff")


def read_lines(path: Path, encoding: str | None = None) -> list[str]:
    """Return the cleaned lines of a text file."""
    text = text_of(path, read_bytes(path), encoding)
    # Not splitlines(): it also breaks at U+0085, U+2028 and a lone CR, which misaligns a corpus.
    line_end = "\n" if "\n" in text.rstrip() else "\r"
    return [clean(line) for line in text.removesuffix(line_end).split(line_end)] if text else []


def read_pairs(source_path: Path, target_path: Path, encoding: str | None = None) -> list[Pair]:
    sources, targets = read_lines(source_path, encoding), read_lines(target_path, encoding)
    shared = min(len(sources), len(targets))
    if any(sources[shared:] + targets[shared:]):  # blank lines at one file's end are harmless
        longer, lines = (source_path, sources) if sources[shared:] else (target_path, targets)
        where = f"Line {shared + 1:,} of {longer} is the first with no partner."
        for index in range(shared):
            if not lines[index] and (sources[index] or targets[index]):
                where = f"Look at line {index + 1:,}, which is empty only in {longer}."
                break
        raise CourseError(
            f"{source_path} has {len(sources):,} lines but {target_path} has {len(targets):,}. "
            f"Each line of one must translate the same line of the other.\n{where}"
        )
    pairs = [Pair(*pair) for pair in zip(sources, targets, strict=False)]
    while pairs and not any(pairs[-1]):
        pairs.pop()
    return pairs


def _may_guess(content: bytes) -> bool:
    """Two cases in which a guess gives the wrong letters, so that the file is better refused."""
    if int(version("chardet").partition(".")[0]) < 7:  # Colab's knows no Polish, Czech or Turkish
        return False
    as_utf8 = content.decode(errors="replace")
    broken = as_utf8.count("\ufffd")
    sound = len(as_utf8) - len(as_utf8.encode("ascii", "ignore")) - broken
    return broken > sound  # or else it is UTF-8 with some damage


def _line_at(text_before: str) -> int:
    return len(re.findall(r"\r\n?|\n", text_before)) + 1
