"""The one shape to which every kind of file is brought."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from course_lib.data.text import clean


class Row(NamedTuple):
    line: int  # where it starts in the file, counting from 1
    cells: list[str]
    uncleaned: Sequence[str] = ()

    @classmethod
    def of(cls, line: int, uncleaned: list[str]) -> "Row":
        cells = [clean(cell) for cell in uncleaned]
        return cls(line, cells, () if cells == uncleaned else uncleaned)

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""

    def written(self, column: int) -> str:
        """The cell with its line breaks and indentation."""
        if not self.cell(column) or column >= len(self.uncleaned):
            return self.cell(column)
        text = self.uncleaned[column].rstrip().lstrip("\n")
        return text if "\n" in text else text.lstrip()

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


@dataclass
class Table:
    origin: str  # the file or files, as messages name them
    kind: str  # such as "separated by tabs"
    rows: list[Row]  # those below the header, and none that is empty
    header: Row | None = None
    languages: dict[int, str] = field(default_factory=dict)  # for columns known by a file's name

    @property
    def place(self) -> str:
        """The file, and the line at which to look for its columns."""
        return f"{self.origin}, line {(self.header or self.rows[0]).line}"
