"""`course evaluate`"""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from course_lib.cli import options
from course_lib.cli.evaluate_text import evaluate_text
from course_lib.cli.overlap import Overlap, training_sentences, turned_round
from course_lib.data import load_corpus
from course_lib.decoding import Translator, bleu_tokeniser, score
from course_lib.decoding.lines import LineTranslator
from course_lib.decoding.scoring import Scores, bleu
from course_lib.decoding.translator import PRETRAINED
from course_lib.errors import CourseError
from course_lib.language.generator import SHIPPED
from course_lib.notices import notify

JSON_VERSION = 2


@click.command()
@click.option(
    "--model",
    metavar="DIR|NAME",
    help="A model folder or, with --text, a name on the Hugging Face hub.  "
    "[default: the shipped translator, or with --text the shipped Shakespeare model]",
)
@click.option(
    "--text", metavar="PATH", help="Score a language model on a file, a folder or shakespeare."
)
@click.option("--context", type=int, help="With --text, the tokens in each window.")
@options.corpus
@options.other_file
@options.columns
@options.encoding
@click.option(
    "--split",
    type=click.Choice(["val", "test", "all"]),
    default="test",
    show_default=True,
    help="Compare models on val. Keep test for the one that you have chosen. "
    "all takes the whole corpus.",
)
@options.beam
@options.alpha
@options.device
@click.option("--json", "as_json", is_flag=True, help="Print the scores as JSON.")
@click.pass_context
def evaluate(
    command: click.Context, model: str | None, text: str | None, context: int | None, **rest: Any
) -> None:
    """Score a translator on one split of a corpus, or a language model on a text.

    Pairs that share a sentence with a translator's training pairs are counted, and left out.
    """
    if text is None:
        if context is not None:
            raise CourseError("--context is for a language model, which is scored with --text.")
        return evaluate_translator(PRETRAINED if model is None else Path(model), **rest)
    for name in ("corpus", "other_file", "columns", "split", "beam", "alpha"):
        if command.get_parameter_source(name) is not click.core.ParameterSource.DEFAULT:
            raise CourseError(
                f"With --text, leave out {name}={rest[name]}, which is for translators."
            )
    how = {name: rest[name] for name in ("encoding", "device", "as_json")}
    return evaluate_text(model or str(SHIPPED), text, context=context, **how)


def evaluate_translator(
    folder: Path,
    corpus: str,
    other_file: str | None,
    columns: str | None,
    encoding: str | None,
    split: str,
    beam: int,
    alpha: float,
    device: str,
    as_json: bool,
) -> None:
    translator = Translator.load(folder, device)
    name = options.corpus_name(corpus, other_file)
    pair = f"{translator.source_language}-{translator.target_language}"
    data = load_corpus(name, pair, columns=columns, encoding=encoding)
    seen = training_sentences(folder, translator, data)
    whole = data.train + data.val + data.test
    pairs = whole if split == "all" else data.split(split)
    if seen and seen.are_turned_round(whole):
        if columns:
            raise CourseError(
                "The model was trained on these columns the other way round. Leave out --columns."
            )
        notify("The model was trained on these columns the other way round, so they were swapped.")
        pairs = turned_round(pairs)
    unseen = seen.unseen(pairs) if seen else pairs
    if not unseen:
        raise CourseError(
            f"The model was trained on a sentence of every pair in {data.label}, {split}, so a "
            "score would mean nothing. Give sentences that it has not seen."
        )
    # Published scores are for the whole of a benchmark's split.
    scored = pairs if corpus == "multi30k" and split != "all" else unseen
    sources, references = zip(*scored, strict=True)
    translations = LineTranslator(translator, beam, alpha, noun="Pair").translate(sources)
    scores = score(translations, references, data.target_language)
    overlap = Overlap(len(pairs) - len(unseen) if seen else None, len(pairs) - len(scored))
    if seen:
        by_pair = dict(zip(scored, translations, strict=True))
        overlap.unseen_bleu = bleu([by_pair[p] for p in unseen], [p.target for p in unseen])
    if as_json:
        about = {
            "format_version": JSON_VERSION,
            "model": str(folder),
            "trained_on": translator.trained_on,
            "corpus": data.label,
            "synthetic": data.synthetic,
            "split": split,
            "beam": beam,
            "alpha": alpha,
        }
        click.echo(json.dumps(about | asdict(scores) | asdict(overlap), indent=2))
        return
    click.echo(f"{data.label}, {split}: {scores.sentences:,} sentences, beam {beam}, alpha {alpha}")
    click.echo(_report(scores, overlap, bleu_tokeniser(references)))


def _report(scores: Scores, overlap: Overlap, tokeniser: str) -> str:
    low, high = scores.bleu_interval
    protocol = "lower-cased, Moses tokens: the protocol of published Multi30k scores"
    if tokeniser != "13a":
        protocol = "lower-cased; both BLEU scores count characters, as this script has no spaces"
    return (
        f"sacreBLEU       {scores.bleu:6.2f}  95% interval {low:.1f} to {high:.1f}\n"
        f"tokenised BLEU  {scores.tokenised_bleu:6.2f}  {protocol}\n"
        f"chrF            {scores.chrf:6.2f}\n"
        f"{overlap}\n\n"
        f"sacreBLEU signature: {scores.bleu_signature}\n"
        f"chrF signature: {scores.chrf_signature}"
    )
