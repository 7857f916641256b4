"""From a conversation to the tokens that a chat model reads."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any, NoReturn

from jinja2 import Template
from jinja2.sandbox import ImmutableSandboxedEnvironment
from tokenizers import Tokenizer

from course_lib.errors import CourseError
from course_lib.language.tokenizer import encode_as_text, require_text

Messages = Sequence[Mapping[str, Any]]
ROLES = ("system", "user", "assistant")
# For tuning a model that has none: the prompt, a new line, the answer and the end token.
PLAIN_TEMPLATE = (
    "{% for message in messages %}{{ message['content'] }}"
    "{{ eos_token if message['role'] == 'assistant' else '\\n' }}{% endfor %}"
)
# Marks for `transformers` round an answer. They print nothing.
GENERATION_TAG = re.compile(r"(\{%-?\s*)(end)?generation(\s*-?%\})")


def as_messages(conversation: Any) -> Messages:
    """Check a conversation. A bare text is what the user says."""
    if isinstance(conversation, str):
        conversation = [{"role": "user", "content": conversation}]
    is_list = isinstance(conversation, list | tuple) and conversation
    if not is_list or not all(isinstance(each, Mapping) for each in conversation):
        example = '[{"role": "user", "content": "Hello"}]'
        raise CourseError(f"A conversation is a list of messages, such as {example}.")
    for message in conversation:
        if message.get("role") not in ROLES:
            raise CourseError(f"A role is one of {', '.join(ROLES)}, not {message.get('role')!r}.")
        require_text("A message's content", message.get("content"))
    return conversation


@dataclass(frozen=True)
class ChatTemplate:
    source: str  # in Jinja
    tokenizer: Tokenizer
    token_names: Mapping[str, str]  # such as eos_token, for the template's use

    def render(self, messages: Messages, *, for_an_answer: bool = True) -> str:
        """The conversation as one text, which by default ends by opening the assistant's turn."""
        try:
            return self._compiled.render(
                messages=messages, add_generation_prompt=for_an_answer, **self.token_names
            )
        except Exception as error:  # a template is a program, and can fail in any way
            raise CourseError(f"The model's chat template failed: {error}") from error

    def encode(self, messages: Messages) -> list[int]:
        return [token for token, _ in self._tokens(messages, for_an_answer=True)]

    def encode_with_answers(
        self, messages: Messages, stop_ids: Sequence[int], first_turn: int = 1
    ) -> tuple[list[int], list[bool]]:
        """The ids, and which the assistant writes: each answer, with the token that ends it."""
        text = self.render(messages, for_an_answer=False)
        tokens = self._tokens(messages, for_an_answer=False)
        is_answer = [False] * len(tokens)
        for turn, message in enumerate(messages):
            if message["role"] != "assistant" or turn < first_turn or message.get("weight") == 0:
                continue
            before = self.render(messages[:turn])
            through = self.render(messages[: turn + 1], for_an_answer=False)
            if not text.startswith(before):
                raise CourseError(
                    "The model's chat template rewrites earlier turns, so its answers can't be "
                    "told from the rest."
                )
            for place, (token, end) in enumerate(tokens):
                if len(before) < end <= len(through):
                    is_answer[place] = True
                    if token in stop_ids:
                        break
        return [token for token, _ in tokens], is_answer

    def _tokens(self, messages: Messages, for_an_answer: bool) -> list[tuple[int, int]]:
        """Each id, with where it ends in the text. Only the template can write a special token."""
        blanked = [{**each, "content": self._blank(each["content"])} for each in messages]
        text, own = (self.render(x, for_an_answer=for_an_answer) for x in (messages, blanked))
        encoding = self._marked.encode(text, add_special_tokens=False)
        tokens = []
        for token, (start, end) in zip(encoding.ids, encoding.offsets, strict=True):
            is_typed = text[start:end] != own[start:end]
            ids = encode_as_text(self._marked, text[start:end]) if is_typed else [token]
            tokens += [(each, end) for each in ids]
        return tokens

    def _blank(self, content: str) -> str:
        for name in self._special_names:
            content = content.replace(name, "_" * len(name))
        return content

    @cached_property
    def _marked(self) -> Tokenizer:
        """A copy that knows the end token by its name, and whose offsets include spaces."""
        tokenizer = Tokenizer.from_str(self.tokenizer.to_str())
        known = {each.content for each in tokenizer.get_added_tokens_decoder().values()}
        names = [name for name in self.token_names.values() if name not in known]
        tokenizer.add_special_tokens([x for x in names if tokenizer.token_to_id(x) is not None])
        tokenizer.post_processor = None
        return tokenizer

    @cached_property
    def _special_names(self) -> list[str]:
        added = self._marked.get_added_tokens_decoder().values()
        return [each.content for each in added if each.special]

    @cached_property
    def _compiled(self) -> Template:
        # The settings and the three functions are those that `transformers` gives to templates.
        jinja = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        jinja.filters["tojson"] = lambda x, **options: json.dumps(x, ensure_ascii=False, **options)
        jinja.globals["raise_exception"] = _refuse
        jinja.globals["strftime_now"] = lambda pattern: datetime.now().strftime(pattern)
        return jinja.from_string(GENERATION_TAG.sub(r"\1\2with\3", self.source))


def _refuse(reason: str) -> NoReturn:
    raise ValueError(reason)
