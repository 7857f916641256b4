"""`course finetune`"""

from pathlib import Path
from typing import Any

import click

from course_lib import language
from course_lib.cli import options
from course_lib.training.processes import leads


@click.command()
@click.option("--model", required=True, metavar="DIR|NAME", help=options.LANGUAGE_MODEL)
@click.option(
    "--data",
    required=True,
    metavar="PATH",
    help="Examples: JSON Lines or a table, of messages, of prompt and completion, or of "
    "instruction, input and output. Or anything that `course train --corpus` reads.",
)
@click.option("--val", metavar="PATH", help="Examples to validate on.  [default: some of --data]")
@options.pair
@options.columns
@options.encoding
@click.option("--rank", type=int, help="That of the LoRA adapter.  [default: 16]")
@click.option("--full", is_flag=True, help="Train all the weights, and no adapter.")
@click.option("--merge", is_flag=True, help="Write a whole model, with the adapter added into it.")
@options.changes("Change one setting of the recipe, such as peak_rate=3e-4.")
@options.of_a_run
def finetune(model: str, data: str, val: str | None, out: Path, **rest: Any) -> None:
    """Teach a language model to give your answers, and print the path of the result's folder."""
    how = {name: rest.pop(name) for name in ("pair", "columns", "encoding")}
    held_out = None if val is None else language.load_examples(val, **how)
    language.finetune(model, language.load_examples(data, **how), out, val=held_out, **rest)
    if leads():
        click.echo(out)
