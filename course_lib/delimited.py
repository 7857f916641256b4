"""Text to rows, for every table that a user gives."""

import csv
import io
import re
from statistics import mode

# The less likely a separator is inside a cell, the earlier it comes, and so it wins a tie.
SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas"}
ROW = re.compile(r'(?:"[^"]*"|[^\r\n])+')  # a quoted cell can hold line breaks
SAMPLE_CHARACTERS, SAMPLE_ROWS, ROW_CHARACTERS = 100_000, 100, 2000


def separator_of(text: str) -> str:
    """What stands between the cells: a comma, if nothing does.

    The sniffer sees one row at a time, and the rows vote, from the bottom up. Given them all at
    once, it gives up on any table that has a title or a short row.
    """
    sniffer = csv.Sniffer()
    sniffer.preferred = list(SEPARATORS)
    rows = ROW.findall(text[:SAMPLE_CHARACTERS])
    rows = [row[:ROW_CHARACTERS].replace("\n", " ") for row in rows]
    rows = [row for row in rows if SEPARATORS.keys() & set(row)][:SAMPLE_ROWS] or [","]
    return mode(sniffer.sniff(row, "".join(SEPARATORS)).delimiter for row in reversed(rows))


def read_rows(text: str) -> list[list[str]]:
    """Every row, titles and empty ones included. A cell of over 128 KiB raises `csv.Error`."""
    lines = io.StringIO(text, newline="")
    return list(csv.reader(lines, delimiter=separator_of(text), skipinitialspace=True))
