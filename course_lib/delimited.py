"""Text to rows, for every table that a user gives."""

import csv
import io
import re
from statistics import mode

# The less likely a separator is inside a cell, the earlier it comes, and so it wins a tie.
SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas"}
QUOTED = re.compile(r"""(?:"[^"\t]*")+|["']""")
SAMPLE_CHARACTERS, SAMPLE_ROWS = 100_000, 100


def separator_of(text: str) -> str:
    """What stands between the cells: a comma, if nothing does.

    The sniffer gives up on a table with a title or a short row, and takes the commas round quoted
    speech for separators. So it sees one row at a time, with nothing in quotes, and the rows vote.
    """
    sniffer = csv.Sniffer()
    sniffer.preferred = list(SEPARATORS)
    rows = QUOTED.sub("x", text[:SAMPLE_CHARACTERS]).splitlines()
    rows = [row for row in rows if SEPARATORS.keys() & set(row)][:SAMPLE_ROWS] or [","]
    votes = [sniffer.sniff(row, "".join(SEPARATORS)).delimiter for row in rows]
    return mode(reversed(votes))  # a title loses a tie


def read_rows(text: str) -> list[list[str]]:
    """Every row, titles and empty ones included. A cell of over 128 KiB raises `csv.Error`."""
    lines = io.StringIO(text, newline="")
    return list(csv.reader(lines, delimiter=separator_of(text), skipinitialspace=True))
