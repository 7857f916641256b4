"""Options that several subcommands share."""

from pathlib import Path

import click

from course_lib.decoding.translator import PRETRAINED
from course_lib.devices import DEVICES, PRECISIONS
from course_lib.errors import CourseError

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


def corpus_name(corpus: str, other_file: str | None) -> str | list[str]:
    """What to give `load_corpus` for `--corpus NAME`, or for `--corpus FILE OTHER_FILE`."""
    if other_file is None:
        return corpus
    if corpus in ("multi30k", "builtin"):
        raise CourseError(f"Unexpected {other_file!r}. Your own files go after --corpus.")
    return [corpus, other_file]
