"""`course evaluate --text`"""

import json
from dataclasses import asdict

import click

from course_lib.language import TextGenerator, load_text, score_text
from course_lib.notices import notify

JSON_VERSION = 1
NOTABLE_SHARE_SEEN = 0.05


def evaluate_text(
    model: str, source: str, encoding: str | None, context: int | None, device: str, as_json: bool
) -> None:
    text = load_text(source, "test", encoding=encoding)
    score = score_text(TextGenerator.load(model, device), text, context=context)
    if (score.share_seen or 0) >= NOTABLE_SHARE_SEEN:
        notify(
            f"The model was trained on about {score.share_seen:.0%} of this text's lines, so the "
            "score says little about new text."
        )
    if as_json:
        about = {"format_version": JSON_VERSION, "model": model, "text": text.label}
        click.echo(json.dumps(about | asdict(score), indent=2))
        return
    click.echo(
        f"{text.label}: {score.bytes:,} bytes, {score.tokens:,} tokens, in windows of "
        f"{score.context:,}\n"
        f"bits per byte       {score.bits_per_byte:6.3f}\n"
        f"nats per character  {score.nats_per_character:6.3f}\n"
        f"nats per token      {score.nats_per_token:6.3f}  comparable only with the same tokenizer"
    )
