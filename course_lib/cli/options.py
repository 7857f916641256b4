"""Options that several subcommands share."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from course_lib.decoding.translator import PRETRAINED
from course_lib.devices import DEVICES, PRECISIONS
from course_lib.errors import CourseError

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]
LANGUAGE_MODEL = "A folder, or a name on the Hugging Face hub."


def together(*options: Decorator) -> Decorator:
    def add(command: Callable[..., Any]) -> Callable[..., Any]:
        for option in reversed(options):
            command = option(command)
        return command

    return add


model = click.option(
    "--model",
    "folder",
    type=click.Path(path_type=Path),
    default=PRETRAINED,
    metavar="DIR",
    help="A model folder.  [default: the shipped translator]",
)
corpus = click.option(
    "--corpus",
    default="multi30k",
    show_default=True,
    metavar="NAME|PATH",
    help="multi30k, builtin (synthetic), a table such as CSV, JSON Lines or TMX, two aligned files "
    "(--corpus FILE OTHER_FILE), or a folder of files such as train.en and train.de.",
)
other_file = click.argument("other_file", required=False)
pair = click.option(
    "--pair",
    metavar="SOURCE-TARGET",
    help="The languages.  [default: those of your files, or else en-de]",
)
columns = click.option(
    "--columns", metavar="SOURCE,TARGET", help="A table's two columns, by name or counting from 1."
)
encoding = click.option(
    "--encoding", metavar="NAME", help="That of your files.  [default: recognised]"
)
beam = click.option("--beam", default=4, show_default=True, help="Beam width. 1 is greedy search.")
alpha = click.option("--alpha", default=0.6, show_default=True, help="The length penalty's power.")
device = click.option(
    "--device",
    type=click.Choice(DEVICES),
    default="auto",
    help="By default, a GPU if there is one.",
)
precision = click.option(
    "--precision",
    type=click.Choice(PRECISIONS),
    default="auto",
    help="For matrix products. By default, what suits the device.",
)
tuned = click.option(
    "--tuned/--plain", default=True, help="--plain runs the blocks' own, slower code."
)
of_a_run = together(
    click.option(
        "--out",
        type=click.Path(path_type=Path),
        required=True,
        metavar="DIR",
        help="The run's folder.",
    ),
    click.option("--max-minutes", type=float, help="Fit the whole schedule into this much time."),
    click.option("--seed", default=0, show_default=True),
    click.option("--resume", is_flag=True, help="Go on with the run in --out."),
    click.option("--overwrite", is_flag=True, help="Replace the run in --out."),
    device,
    precision,
    click.option("--pass-tokens", type=int, help="The most tokens on the device at once."),
    tuned,
    click.option(
        "--keep-best/--keep-last",
        default=True,
        help="--keep-last ends with the last weights, even if earlier ones did better on val.",
    ),
)


def changes(about: str) -> Decorator:
    return click.option(
        "--set",
        "changes",
        multiple=True,
        metavar="NAME=VALUE",
        callback=lambda _, __, given: dict(map(_setting, given)),
        help=f"{about} Repeat as needed.",
    )


def _setting(change: str) -> tuple[str, Any]:
    name, equals, text = change.partition("=")
    if not equals:
        raise CourseError(f"--set takes NAME=VALUE, such as heads=8, not {change!r}.")
    # "none" is one of the kinds of positions, and elsewhere it means that there is no value.
    return name, text if name == "positions" else _parse(text)


def _parse(text: str) -> Any:
    for kind in (int, float):
        with suppress(ValueError):
            return kind(text)
    return {"true": True, "false": False, "none": None}.get(text.lower(), text)


def corpus_name(corpus: str, other_file: str | None) -> str | list[str]:
    """What to give `load_corpus` for `--corpus NAME`, or for `--corpus FILE OTHER_FILE`."""
    if other_file is None:
        return corpus
    if corpus in ("multi30k", "builtin"):
        raise CourseError(f"Unexpected {other_file!r}. Your own files go after --corpus.")
    return [corpus, other_file]
