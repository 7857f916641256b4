"""Commands that are printed for the user to paste."""

import re
import shlex
import sys
from pathlib import Path


def command_line(*words: str | Path) -> str:
    """The words as one command, quoted for this system's shell."""
    quote = _quote_for_windows if sys.platform == "win32" else shlex.quote
    return " ".join(quote(str(word)) for word in words)


def _quote_for_windows(word: str) -> str:
    # cmd.exe knows no single quotes, and subprocess.list2cmdline leaves & and brackets bare.
    return word if re.fullmatch(r"[\w:\\/.+-]+", word) else f'"{word}"'
