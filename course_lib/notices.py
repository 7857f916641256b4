"""Remarks for the user. They go to standard error, so that results can be piped."""

import sys

import click
from tqdm import tqdm


def notify(message: str) -> None:
    """Print a line without breaking a progress bar."""
    tqdm.write(message, file=sys.stderr)


def option(name: str, value: object = None) -> str:
    """An option as its reader would type it: a flag after a command, and otherwise an argument."""
    if click.get_current_context(silent=True) is None:
        return name if value is None else f"{name}={value!r}"
    flag = "--" + name.replace("_", "-")
    return flag if value is None or value is True else f"{flag} {value}"
