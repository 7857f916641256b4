"""`course generate` and `course chat`"""

import io
import sys
from collections.abc import Iterable, Iterator
from typing import Any

import click
import regex

from course_lib.cli import options
from course_lib.language.generator import MAX_CHARACTERS, MAX_TOKENS, SHIPPED, TextGenerator
from course_lib.layouts.sampling import Sampler
from course_lib.plain_text import decode_text

OBEYED_BY_TERMINALS = regex.compile(r"[^\P{Control}\n\t]")


def sampling(temperature: float) -> options.Decorator:
    return options.together(
        click.option(
            "--max-tokens", default=MAX_TOKENS, show_default=True, help="The most to write."
        ),
        click.option("--temperature", default=temperature, show_default=True, help="0 is greedy."),
        click.option("--top-k", type=int, help="Draw from only this many of the likeliest tokens."),
        click.option("--top-p", default=1.0, help="Draw from the fewest that add up to this."),
        click.option("--seed", type=int, help="Makes the draws repeatable."),
        click.option(
            "--cache/--no-cache", default=True, help="--no-cache reads all the text again."
        ),
        options.tuned,
        options.device,
    )


@click.command()
@click.option(
    "--model",
    default=str(SHIPPED),
    metavar="DIR|NAME",
    help=f"{options.LANGUAGE_MODEL}  [default: the shipped Shakespeare model]",
)
@sampling(temperature=0.8)
@click.argument("prompt", required=False)
def generate(model: str, device: str, prompt: str | None, max_tokens: int, **how: Any) -> None:
    """Print PROMPT, and what the model writes after it. With no PROMPT, use what is piped in."""
    Sampler(**how)  # a mistake in these is found before a download, not after it
    if prompt is None:
        piped = b"" if sys.stdin.isatty() else sys.stdin.buffer.read(4 * MAX_CHARACTERS + 4)
        prompt = decode_text(piped).text.replace("\r\n", "\n")
    pieces = TextGenerator.load(model, device).stream(prompt, max_tokens, **how)
    _print([prompt], end="")
    _print(pieces)


@click.command()
@click.option("--model", required=True, metavar="DIR|NAME", help=options.LANGUAGE_MODEL)
@click.option("--system", metavar="TEXT", help="Instructions that open the conversation.")
@sampling(temperature=0.0)
@click.argument("message", required=False)
def chat(
    model: str, device: str, system: str | None, message: str | None, max_tokens: int, **how: Any
) -> None:
    """Talk to a chat model, a line at a time, until Ctrl-D. Or have it answer one MESSAGE."""
    Sampler(**how)
    generator = TextGenerator.load(model, device)
    messages = [{"role": "system", "content": system}] if system else []
    generator.template.render([*messages, {"role": "user", "content": "Hello"}])  # fail early
    for line in _lines() if message is None else [message]:
        messages.append({"role": "user", "content": line})
        answer = _print(generator.stream_chat(messages, max_tokens, **how))
        messages.append({"role": "assistant", "content": answer})


def _lines() -> Iterator[str]:
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(encoding="utf-8-sig", errors="surrogateescape", newline=None)
    while True:
        if sys.stdin.isatty():
            click.echo("> ", nl=False, err=True)
        if not (line := sys.stdin.readline(MAX_CHARACTERS + 1)):
            return
        if line.strip():
            yield line.rstrip("\n")


def _print(pieces: Iterable[str], end: str = "\n") -> str:
    """Show each piece as it comes, and return them all."""
    text = ""
    for piece in pieces:
        text += piece
        click.echo(OBEYED_BY_TERMINALS.sub("\ufffd", piece), nl=False)
    click.echo(end, nl=False)
    return text
