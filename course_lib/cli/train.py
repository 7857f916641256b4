"""`course train`"""

from pathlib import Path
from typing import Any

import click

from course_lib import training
from course_lib.cli import options
from course_lib.data import load_corpus
from course_lib.training.processes import leads


@click.command()
@options.corpus
@options.other_file
@options.pair
@options.columns
@options.encoding
@click.option(
    "--preset", type=click.Choice(list(training.PRESETS)), default="quick", show_default=True
)
@options.changes("Change one setting of the preset or its model, such as heads=8.")
@options.of_a_run
def train(
    corpus: str,
    other_file: str | None,
    pair: str | None,
    columns: str | None,
    encoding: str | None,
    preset: str,
    changes: dict[str, Any],
    out: Path,
    **rest: Any,
) -> None:
    """Train a translator, and print the path of its model folder."""
    recipe = training.preset(preset).changed(**changes)
    name = options.corpus_name(corpus, other_file)
    data = load_corpus(name, pair, columns=columns, encoding=encoding, verbose=leads())
    training.train(data, recipe, out, **rest)
    if leads():
        click.echo(out)
