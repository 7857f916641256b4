"""`course train`"""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from course_lib import training
from course_lib.cli import options
from course_lib.data import load_corpus
from course_lib.errors import CourseError


@click.command()
@options.corpus
@options.other_file
@options.pair
@options.columns
@options.encoding
@click.option(
    "--preset", type=click.Choice(list(training.PRESETS)), default="quick", show_default=True
)
@click.option(
    "--set",
    "changes",
    multiple=True,
    metavar="NAME=VALUE",
    help="Change one setting of the preset or its model, such as heads=8. Repeat as needed.",
)
@click.option(
    "--out", type=click.Path(path_type=Path), required=True, metavar="DIR", help="The run's folder."
)
@click.option("--max-minutes", type=float, help="Fit the whole schedule into this much time.")
@click.option("--seed", default=0, show_default=True)
@click.option("--resume", is_flag=True, help="Go on with the run in --out.")
@click.option("--overwrite", is_flag=True, help="Replace the run in --out.")
@options.device
@options.precision
@click.option("--pass-tokens", type=int, help="The most tokens on the device at once.")
@click.option("--tuned/--plain", default=True, help="--plain runs the blocks' own, slower code.")
@click.option(
    "--keep-best/--keep-last",
    default=True,
    help="--keep-last ends with the last weights, even if earlier ones did better on val.",
)
def train(
    corpus: str,
    other_file: str | None,
    pair: str | None,
    columns: str | None,
    encoding: str | None,
    preset: str,
    changes: tuple[str, ...],
    out: Path,
    **rest: Any,
) -> None:
    """Train a translator, and print the path of its model folder."""
    recipe = _changed(training.preset(preset), changes)
    leads = os.environ.get("RANK", "0") == "0"  # under torchrun, say things once
    name = options.corpus_name(corpus, other_file)
    data = load_corpus(name, pair, columns=columns, encoding=encoding, verbose=leads)
    training.train(data, recipe, out, **rest)
    if leads:
        click.echo(out)


def _changed(recipe: training.Recipe, changes: tuple[str, ...]) -> training.Recipe:
    values = {}
    for change in changes:
        name, equals, text = change.partition("=")
        if not equals:
            raise CourseError(f"--set takes NAME=VALUE, such as heads=8, not {change!r}.")
        # "none" is one of the kinds of positions, and elsewhere it means that there is no value.
        values[name] = text if name == "positions" else _parse(text)
    return recipe.changed(**values)


def _parse(text: str) -> Any:
    for kind in (int, float):
        with suppress(ValueError):
            return kind(text)
    return {"true": True, "false": False, "none": None}.get(text.lower(), text)
