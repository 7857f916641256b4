"""Plain text to learn from or to score: a file, a folder of files, or Shakespeare."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from course_lib.data.report import name_lines
from course_lib.data.shakespeare import load_shakespeare
from course_lib.data.text import text_of
from course_lib.data.unpacking import NotText, read_bytes
from course_lib.errors import CourseError
from course_lib.language.tokenizer import require_text
from course_lib.notices import notify
from course_lib.training.folder import HISTORY, NOTES, RUN_FILES
from course_lib.validation import require_choice

MAX_CHARACTERS = 500_000_000
CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0e-\x1a\x1c-\x1f\x7f-\x9f]")
SAMPLE_CHARACTERS, MAX_SHARE_OF_CONTROLS = 100_000, 0.02
VAL_SHARE, MAX_VAL_CHARACTERS, VAL_PASSAGES = 0.02, 100_000, 16
MIN_VAL_CHARACTERS = 800


@dataclass(frozen=True, repr=False)
class Text:
    """Documents, such as the contents of some files. The label names them in messages."""

    documents: list[str]
    label: str = "your text"

    def __post_init__(self) -> None:
        if not isinstance(self.documents, list | tuple):
            raise CourseError("A Text takes a list of documents, as in Text([my_text]).")
        for document in self.documents:
            require_text("A document", document)

    @property
    def characters(self) -> int:
        return sum(map(len, self.documents))

    def hold_out(self) -> tuple[list[str], list[str]]:
        """Text to learn from, and passages to validate on.

        These are evenly spaced, since the end of a file is often an index or a licence.
        """
        total = self.characters
        wanted = min(max(int(VAL_SHARE * total), MIN_VAL_CHARACTERS), MAX_VAL_CHARACTERS)
        count = min(VAL_PASSAGES, max(wanted // MIN_VAL_CHARACTERS, 2))
        train, val, passed = [], [], 0
        starts = [total * (2 * number + 1) // (2 * count) for number in range(count)]
        for document in self.documents:
            kept, place = [], 0
            for start in starts:
                first, last = max(start - passed, 0), start - passed + wanted // count
                if first < min(last, len(document)):
                    kept.append(document[place:first])
                    val.append(document[first:last])
                    place = last
            train.append("".join(kept) + document[place:])
            passed += len(document)
        return train, val


def load_text(
    source: Text | str | Path, split: str = "train", *, encoding: str | None = None
) -> Text:
    """Read a text file, or every one in a folder and its subfolders. Line ends become "\\n".

    Args:
        split: For "shakespeare": "train" is its first 90%, and "test" the rest.
        encoding: That of your files. By default it is recognised.
    """
    require_choice("split", split, ("train", "test"))
    if isinstance(source, Text):
        return source
    if source == "shakespeare":
        return Text([load_shakespeare()[split]], f"shakespeare ({split})")
    path = Path(os.path.expanduser(source))  # noqa: PTH111  (as in data/loading.py)
    if not str(source) or not os.path.exists(path):  # noqa: PTH110  (which takes any string)
        raise CourseError(
            f"There is no text at {str(source)[:200]!r}. Give a file, a folder or shakespeare."
        )
    files = _files_in(path) if path.is_dir() else [path]
    documents, others, characters = [], [], 0
    for file in files:
        try:
            documents.append(_read(file, encoding))
        except NotText:
            if file == path:
                raise
            others.append(file.name)
            continue
        if (characters := characters + len(documents[-1])) > MAX_CHARACTERS:
            raise CourseError(f"{path} is over the limit of {MAX_CHARACTERS:,} characters.")
    if others:
        notify(f"Left out as not text: {name_lines(others, 'file')}.")
    if not any(map(str.strip, documents)):
        raise CourseError(f"{path} holds no text.")
    return Text([each for each in documents if each], path.resolve().name)


def _files_in(folder: Path) -> list[Path]:
    def is_wanted(file: Path) -> bool:
        is_hidden = any(part.startswith(".") for part in file.relative_to(folder).parts)
        in_a_run = any(file.with_name(name).exists() for name in (HISTORY, NOTES))
        return file.is_file() and not is_hidden and not (in_a_run and file.name in RUN_FILES)

    return sorted(filter(is_wanted, folder.rglob("*")), key=Path.as_posix)


def _read(path: Path, encoding: str | None) -> str:
    content = read_bytes(path)
    advice = f"{path} is not plain text. Save it as a .txt file, or unpack it if it is an archive."
    # Whatever the encoding, such bytes are rare in text, except in UTF-16 and UTF-32.
    sample = content[:SAMPLE_CHARACTERS].decode("ascii", "replace")
    is_wide = content.startswith((b"\xff\xfe", b"\xfe\xff", b"\0\0\xfe\xff")) or encoding
    if not is_wide and len(CONTROL_CHARACTER.findall(sample)) > MAX_SHARE_OF_CONTROLS * len(sample):
        raise NotText(advice)
    try:
        return re.sub(r"\r+\n|\r", "\n", text_of(path, content, encoding))
    except NotText as error:
        raise NotText(advice) from error
