"""A spreadsheet's export with the usual blemishes, for a class that has no file of its own."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path

from course_lib.data import Corpus
from course_lib.files import write_atomically

__all__ = ["write_practice_sheet"]

NAMES = {"en": "English", "de": "German", "fr": "French"}


def write_practice_sheet(corpus: Corpus, folder: Path, size: int = 4000) -> Path:
    """Write some of the corpus's training pairs as a teacher's sheet might hold them."""
    languages = [NAMES.get(code, code) for code in (corpus.source_language, corpus.target_language)]
    rows: list[Sequence[object]] = [["Sentences for unit 6", "", "", ""], ["", "", "", ""]]
    rows.append(["No", *languages, "Notes"])
    for number, (source, target) in enumerate(corpus.train[:size], start=1):
        if number % 400 == 7:
            rows.append([number, source, "", "still to do"])
        elif number % 900 == 450:  # no reader can tell that this is wrong
            rows.append([number, source, "see above", ""])
        else:
            rows.append([number, source, target, "checked" if number % 25 == 2 else ""])
        if number % 300 == 4:
            rows += [["", "", "", ""], rows[-1]]
    text = io.StringIO()
    csv.writer(text, delimiter=";").writerows(rows)
    path = folder / ("synthetic-sheet.csv" if corpus.synthetic else "practice-sheet.csv")
    write_atomically(path, text.getvalue().encode("utf-8-sig"))  # Excel's "CSV UTF-8"
    return path
