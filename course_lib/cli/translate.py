"""`course translate`"""

import io
import sys
from pathlib import Path
from typing import cast

import click

from course_lib.cli import options
from course_lib.data.report import name_lines
from course_lib.data.stream import stream_lines
from course_lib.decoding.lines import LineTranslator
from course_lib.decoding.translator import MAX_CHARACTERS, Translator
from course_lib.errors import CourseError


@click.command()
@options.model
@options.beam
@options.alpha
@options.device
@click.option("--encoding", metavar="NAME", help="That of standard input, if not UTF-8 or UTF-16.")
@click.argument("text", nargs=-1)
def translate(
    folder: Path, beam: int, alpha: float, device: str, encoding: str | None, text: tuple[str, ...]
) -> None:
    """Translate each TEXT. With none, translate standard input: a line out for each line in.

    A line may hold several sentences. If one of them has over 512 tokens, or the line has over
    16,384 characters or can't be decoded, it gives an empty line, and the exit status is 1.
    """
    translator = LineTranslator(Translator.load(folder, device), beam, alpha)
    if text:
        click.echo("\n".join(translator.translate(text)))
    else:
        stdin = cast(io.BufferedIOBase, sys.stdin.buffer)
        for lines in stream_lines(stdin, MAX_CHARACTERS, encoding):
            click.echo("\n".join(translator.translate(lines)))
    if translator.failed:
        raise CourseError(f"The output is empty at {name_lines(translator.failed)}.")
