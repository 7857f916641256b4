"""How a corpus was read from the user's files, in words that they can check against them."""

from collections.abc import Sequence
from dataclasses import dataclass, field

SHOWN_CHARACTERS = 90
SHOWN_LINES = 5


@dataclass
class Reading:
    """What was taken from a file, and what was not."""

    notes: list[str] = field(default_factory=list)  # the format, the columns and the languages
    first_pairs: list[tuple[int, str, str]] = field(default_factory=list)  # line, source, target
    dropped: dict[str, list[int]] = field(default_factory=dict)  # for each reason, the lines
    parts: dict[str, "Reading"] = field(default_factory=dict)  # for a folder of tables, each one's

    def drop(self, line: int, reason: str) -> None:
        self.dropped.setdefault(reason, []).append(line)

    def __str__(self) -> str:
        if self.parts:
            return "\n".join(map(str, self.parts.values()))
        lines = list(self.notes)
        for line, source, target in self.first_pairs:
            lines.append(f"  line {line}: {shown(source)}  ->  {shown(target)}")
        total = sum(map(len, self.dropped.values()))
        lines.append(f"Rows dropped: {total:,}" if total else "No row was dropped.")
        for reason, numbers in self.dropped.items():
            lines.append(f"  {len(numbers):,} {reason}: {name_lines(numbers)}")
        return "\n".join(lines)


def name_lines(numbers: Sequence[object], noun: str = "line") -> str:
    """Such as "line 3", or "lines 3, 4, 9, 10, 11 and 20 more"."""
    listed = ", ".join(map(str, numbers[:SHOWN_LINES]))
    more = f" and {len(numbers) - SHOWN_LINES:,} more" if len(numbers) > SHOWN_LINES else ""
    return f"{noun}{'s' * (len(numbers) > 1)} {listed}{more}"


def shown(text: str, length: int = SHOWN_CHARACTERS) -> str:
    """The start of a user's text, with whatever a terminal would obey or hide spelled out."""
    start = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text[:length])
    return start + "..." * (len(text) > length)
