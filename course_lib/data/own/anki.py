"""The lines such as `#separator:tab` with which Anki begins an export, and what they ask for."""

import html
import re
from dataclasses import dataclass

from course_lib.data.own.table import Row
from course_lib.data.text import clean

SETTING = re.compile(r"#(separator|html|columns|tags|deck|notetype|if matches|\w+ column):(.*)")
SEPARATORS = {"tab": "\t", "semicolon": ";", "pipe": "|", "comma": ","}
BREAK = re.compile(r"</?(br|div|p|li)\b[^<>]*>")
MARKUP = re.compile(r"</?[a-zA-Z][^<>]*>|\[sound:[^\[\]]*\]")


@dataclass
class AnkiSettings:
    """For a file that is not Anki's there are none, and they change nothing."""

    values: dict[str, str]
    lines: dict[str, int]

    @classmethod
    def at_top_of(cls, lines: list[str]) -> "AnkiSettings":
        settings = cls({}, {})
        for number, line in enumerate(lines, start=1):
            if not (match := SETTING.match(line)):
                break
            settings.values[match[1]], settings.lines[match[1]] = match[2], number
        return settings

    @property
    def separator(self) -> str | None:
        return SEPARATORS.get(self.values.get("separator", "").strip().lower())

    def header(self, separator: str) -> Row | None:
        if "columns" not in self.values:
            return None
        names = self.values["columns"].split(separator)
        return self.fields(Row(self.lines["columns"], [clean(name).strip('"') for name in names]))

    def fields(self, row: Row) -> Row:
        """The row as its cards show it: without markup, or columns such as the deck and tags."""
        if not self.values:
            return row
        others = {value.strip() for name, value in self.values.items() if name.endswith(" column")}
        cells = ["" if str(number) in others else cell for number, cell in enumerate(row.cells, 1)]
        if self.values.get("html", "").strip() == "true":
            cells = [clean(html.unescape(MARKUP.sub("", BREAK.sub(" ", cell)))) for cell in cells]
        return Row(row.line, cells)
