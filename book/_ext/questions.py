"""The {question} directive of the knowledge checks.

A question becomes plain content with its answer folded away, which is all that a notebook or a
browser without scripts gets. _static/questions.js then makes it answer to a click.
"""

import html
import json
from dataclasses import dataclass
from string import ascii_uppercase

from docutils import nodes
from markdown_it.tree import SyntaxTreeNode
from sphinx.application import Sphinx
from sphinx.util import logging
from sphinx.util.docutils import SphinxDirective

from . import myst

_FOLD, _UNFOLD = "<details><summary>Show the answer</summary>", "</details>"


@dataclass(frozen=True)
class Option:
    text: str
    right: bool
    explanation: str

    @property
    def verdict(self) -> str:
        return f"**{'Right' if self.right else 'Wrong'}.** {self.explanation}"


@dataclass(frozen=True)
class Question:
    """Has either options, or an explanation and (unless it is open) the answers it accepts."""

    prompt: str
    options: tuple[Option, ...] = ()
    accepted: tuple[str, ...] = ()
    explanation: str = ""

    @property
    def answer(self) -> str:
        return (f"**{self.accepted[0]}.** " if self.accepted else "") + self.explanation

    def as_markdown(self, number: int) -> str:
        lettered = list(zip(ascii_uppercase, self.options, strict=False))
        options = [f"{letter}. {option.text}" for letter, option in lettered]
        answers = [f"{letter}. {option.verdict}" for letter, option in lettered] or [self.answer]
        prompt = f"**Question {number}.** {self.prompt}"
        return "\n\n".join([prompt, *options, _FOLD, *answers, _UNFOLD])


def parse_question(source: str) -> Question:
    """Its last block is either the list of options or the quotation that explains the answer."""
    blocks, lines = myst.parse(source).children, source.splitlines()
    prompt = "\n".join(lines[: blocks[-1].map[0]]).strip() if blocks and blocks[-1].map else ""
    if blocks and blocks[-1].type == "bullet_list":
        options = tuple(_option(item, lines) for item in blocks[-1].children)
        if len(options) < 2 or sum(option.right for option in options) != 1:
            raise ValueError("A question needs two options or more, and exactly one marked [x].")
        question = Question(prompt, options)
    else:
        prompt, _, answers = prompt.partition("\n= ")
        accepted = tuple(answer.strip() for answer in answers.split("|") if answer.strip())
        question = Question(prompt.strip(), (), accepted, _explanation(blocks, lines, source))
    if not question.prompt:
        raise ValueError("A question starts with its prompt.")
    return question


def _option(item: SyntaxTreeNode, lines: list[str]) -> Option:
    first = item.children[0] if item.children else item
    words = " ".join(myst.prose_of(first).split()) if first.type == "paragraph" else ""
    mark, text = words[:4], words[4:]
    if mark not in {"[ ] ", "[x] "} or len(item.children) > 2:
        raise ValueError("An option is one paragraph that starts with [ ] or [x].")
    return Option(text, mark == "[x] ", _explanation(item.children, lines, text))


def _explanation(blocks: list[SyntaxTreeNode], lines: list[str], subject: str) -> str:
    quoted = blocks[-1].map if blocks and blocks[-1].type == "blockquote" else None
    text = " ".join(line.lstrip().removeprefix(">") for line in lines[slice(*quoted or (0, 0))])
    if not text.strip():
        raise ValueError(f"Explain {subject.strip()[:50]!r} on a line below it that starts with >.")
    return " ".join(text.split())


class QuestionDirective(SphinxDirective):
    has_content = True

    def run(self) -> list[nodes.Node]:
        try:
            question = parse_question("\n".join(self.content))
        except ValueError as error:
            logging.getLogger(__name__).warning(str(error), location=self.get_location())
            return []
        number = self.env.new_serialno("question") + 1
        prompt = self.parse_text_to_nodes(f"**Question {number}.** {question.prompt}")
        if question.options:
            key = f'data-right="{[option.right for option in question.options].index(True)}"'
            prompt.append(self._lettered([option.text for option in question.options], "options"))
            answer = [self._lettered([option.verdict for option in question.options], "verdicts")]
        else:
            key = f'data-accepted="{html.escape(json.dumps(question.accepted))}"'
            answer = self.parse_text_to_nodes(question.answer)
        opening = _raw(f'<div class="question" {key}>')
        return [opening, *prompt, _raw(_FOLD), *answer, _raw(f"{_UNFOLD}</div>")]

    def _lettered(self, texts: list[str], name: str) -> nodes.Node:
        items = [nodes.list_item("", *self.parse_text_to_nodes(text)) for text in texts]
        return nodes.enumerated_list("", *items, enumtype="upperalpha", classes=[name])


def _raw(text: str) -> nodes.raw:
    return nodes.raw("", text, format="html")


def setup(app: Sphinx) -> None:
    app.add_directive("question", QuestionDirective)
