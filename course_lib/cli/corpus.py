"""`course corpus`"""

import click

from course_lib.cli import options
from course_lib.data import Reading, load_corpus
from course_lib.data.seen import SeenSentences


@click.command()
@click.argument("corpus", metavar="NAME|PATH")
@options.other_file
@options.pair
@options.columns
@options.encoding
@click.option("--dropped", is_flag=True, help="List every row that was dropped.")
def corpus(
    corpus: str,
    other_file: str | None,
    pair: str | None,
    columns: str | None,
    encoding: str | None,
    dropped: bool,
) -> None:
    """Show what training would read from a corpus, without training."""
    name = options.corpus_name(corpus, other_file)
    data = load_corpus(name, pair, columns=columns, encoding=encoding, verbose=False)
    click.echo(data.summary())
    seen = SeenSentences.of(data.train)
    for split, pairs in {"val": data.val, "test": data.test}.items():
        if shared := len(pairs) - len(seen.unseen(pairs)):
            click.echo(f"Pairs in {split} that share a sentence with train: {shared:,}")
    if dropped and data.reading:
        _list_dropped(data.reading)
        for file, part in data.reading.parts.items():
            _list_dropped(part, f"{file}, ")


def _list_dropped(reading: Reading, prefix: str = "") -> None:
    rows = [(line, reason) for reason, lines in reading.dropped.items() for line in lines]
    for line, reason in sorted(rows):
        click.echo(f"{prefix}line {line}: a row {reason}")
