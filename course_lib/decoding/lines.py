"""Translate a long text line by line. A line that can't be translated costs only itself."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from course_lib.data.report import name_lines
from course_lib.decoding.passages import Passage, join_translations, report_losses
from course_lib.decoding.stepping import EXTRA_LENGTH
from course_lib.decoding.translator import MAX_CHARACTERS, Translator
from course_lib.errors import CourseError
from course_lib.notices import notify


@dataclass
class LineTranslator:
    """Gives one translation for each line, and counts the lines so that notices can name them."""

    translator: Translator
    beam: int = 4
    alpha: float = 0.6
    noun: str = "Line"  # what the notices call one
    lines_done: int = 0
    failed: list[int] = field(default_factory=list)  # the lines whose translations were left empty

    def translate(self, lines: Sequence[str]) -> list[str]:
        """Translate the next lines of the text."""
        numbers = range(self.lines_done + 1, self.lines_done + len(lines) + 1)
        self.lines_done += len(lines)
        texts = list(map(self._passages, numbers, lines))
        texts = self.translator.translate_passages(texts, self.beam, self.alpha)
        numbered = dict(zip(numbers, texts, strict=True))
        report_losses(numbered, self.translator.vocabulary, self.noun)
        if unfinished := [n for n, text in numbered.items() if any(map(_was_stopped, text))]:
            notify(
                f"{name_lines(unfinished, self.noun)}: the translation was stopped, "
                f"unfinished, at {EXTRA_LENGTH} tokens more than its source."
            )
        return [join_translations(text) for text in texts]

    def _passages(self, number: int, line: str) -> list[Passage]:
        try:
            if len(line) > MAX_CHARACTERS:  # a stream keeps only the start of such a line
                raise CourseError(f"It is over the limit of {MAX_CHARACTERS:,} characters.")
            return self.translator.passages(line)
        except CourseError as error:
            notify(f"{self.noun} {number} was not translated. {error}")
            self.failed.append(number)
            return []


def _was_stopped(passage: Passage) -> bool:
    return len(passage.target) > len(passage.source) + EXTRA_LENGTH
