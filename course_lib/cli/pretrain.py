"""`course pretrain`"""

from pathlib import Path
from typing import Any

import click

from course_lib import language
from course_lib.cli import options
from course_lib.training.processes import leads


@click.command()
@click.argument("text")
@options.encoding
@options.changes("Take a setting of your own for one that is chosen, such as d_model=64.")
@options.of_a_run
def pretrain(text: str, encoding: str | None, out: Path, **rest: Any) -> None:
    """Train a language model on TEXT, and print the path of its folder.

    TEXT is a text file, a folder of them, or shakespeare. The model's size is chosen to suit the
    text, the time and the device.
    """
    language.pretrain(language.load_text(text, encoding=encoding), out, **rest)
    if leads():
        click.echo(out)
