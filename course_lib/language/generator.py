"""A language model and its tokenizer, with text in and text out."""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self, overload

import torch
from tokenizers import Tokenizer
from torch import nn

from course_lib.devices import choose_device, require_memory
from course_lib.errors import CourseError
from course_lib.files import write_together
from course_lib.language import folder
from course_lib.language.chat_template import ChatTemplate, Messages, as_messages
from course_lib.language.tokenizer import PieceDecoder, require_text
from course_lib.layouts import LanguageModel
from course_lib.layouts.sampling import Sampler
from course_lib.model import swap_block
from course_lib.model.lora import adapters_of, merge_lora

SHIPPED = Path(__file__).parent / "shakespeare"
MAX_TOKENS = 256  # by default
MAX_CHARACTERS = 1_000_000  # in a prompt or a conversation


@dataclass(repr=False)
class TextGenerator:
    """Continues a text, or answers in a conversation. Get one from `.load()` or `pretrain()`.

    The methods that write take the options of `Sampler`, such as `temperature` and `seed`. Given
    a list of prompts or of conversations, they run them as one batch and return a list.
    """

    model: LanguageModel
    tokenizer: Tokenizer
    details: folder.Details = field(default_factory=folder.Details)

    @classmethod
    def pretrained(cls, device: str | torch.device = "cpu") -> Self:
        """The small Shakespeare model that comes with the course."""
        return cls.load(SHIPPED, device)

    @classmethod
    def load(cls, source: str | Path, device: str | torch.device = "cpu") -> Self:
        """Open a Llama or a LoRA adapter, from a folder or by its name on the Hugging Face hub."""
        device = choose_device(device)
        model, tokenizer, details = folder.read(source)
        if device.type == "cuda":
            require_memory(str(source), sum(x.nbytes for x in model.parameters()), device)
        return cls(model.to(device), tokenizer, details)

    def save(
        self, out: str | Path, *, dtype: torch.dtype = torch.float32, overwrite: bool = False
    ) -> None:
        """Write a folder: the adapter if there is one, or else the whole model."""
        if not overwrite and any(Path(out, name).exists() for name in folder.FILES):
            raise CourseError(f"{out} already holds a model. Pass overwrite=True to replace it.")
        write_together(Path(out), self.files(Path(out), dtype))

    def files(self, out: Path, dtype: torch.dtype = torch.float32) -> dict[str, bytes | None]:
        """What `save` writes, by name. None marks a file that must not be left by another model."""
        model, base = self.model, self.details.base
        if adapters_of(model) and not (base and base.can_carry(model, out)):
            model = self._merged_model()
        return folder.files(model, self.tokenizer, self.details, out, dtype)

    @overload
    def generate(self, prompt: str, max_tokens: int = ..., **options: Any) -> str: ...
    @overload
    def generate(self, prompt: list[str], max_tokens: int = ..., **options: Any) -> list[str]: ...
    def generate(self, prompt: Any, max_tokens: int = MAX_TOKENS, **options: Any) -> Any:
        """What follows the prompt, without the prompt itself."""
        is_batch = isinstance(prompt, list | tuple)
        prompts = [self._prompt_ids(each) for each in (prompt if is_batch else [prompt])]
        texts = self._write_all(prompts, max_tokens, Sampler(**options), continues=True)
        return texts if is_batch else texts[0]

    @overload
    def chat(self, messages: str | Messages, max_tokens: int = ..., **options: Any) -> str: ...
    @overload
    def chat(self, messages: list[Any], max_tokens: int = ..., **options: Any) -> Any: ...
    def chat(self, messages: Any, max_tokens: int = MAX_TOKENS, **options: Any) -> Any:
        """The assistant's next answer. Each message has a "role" and a "content"."""
        is_list = isinstance(messages, list | tuple) and messages
        is_batch = is_list and not isinstance(messages[0], Mapping)
        prompts = [self._chat_ids(each) for each in (messages if is_batch else [messages])]
        texts = self._write_all(prompts, max_tokens, Sampler(**options), continues=False)
        return texts if is_batch else texts[0]

    def stream(self, prompt: str, max_tokens: int = MAX_TOKENS, **options: Any) -> Iterator[str]:
        """`generate`, a piece at a time."""
        ids = self._prompt_ids(prompt)
        pieces = self._write([ids], max_tokens, Sampler(**options), continues=True)
        return (piece for _, piece in pieces)

    def stream_chat(
        self, messages: str | Messages, max_tokens: int = MAX_TOKENS, **options: Any
    ) -> Iterator[str]:
        """`chat`, a piece at a time."""
        ids = self._chat_ids(messages)
        pieces = self._write([ids], max_tokens, Sampler(**options), continues=False)
        return (piece for _, piece in pieces)

    def with_block(self, name: str, replacement: Callable[..., Any], *, within: str = "") -> Self:
        """A copy of this generator that runs your function or class. See `swap_block`."""
        return replace(self, model=swap_block(self.model, name, replacement, within=within))

    def merged(self) -> Self:
        """A copy in which the adapter has been added into the matrices."""
        return replace(self, model=copy.deepcopy(self._merged_model()).requires_grad_(True))

    def _merged_model(self) -> LanguageModel:
        model = sharing_weights(self.model)
        merge_lora(model)
        return model

    @cached_property
    def template(self) -> ChatTemplate:
        if self.details.chat_template is None:
            raise CourseError(
                "This model has no chat template: it continues text, and was not taught to answer."
                "\nUse generate, or fine-tune it on examples first."
            )
        return ChatTemplate(self.details.chat_template, self.tokenizer, self.details.token_names)

    @property
    def stop_ids(self) -> list[int]:
        return sorted({self.model.special_tokens.end, *self.details.stop_ids})

    def _prompt_ids(self, prompt: str) -> list[int]:
        require_text("A prompt", prompt)
        _require_short(len(prompt))
        return self.tokenizer.encode(prompt).ids or [self.model.special_tokens.start]

    def _chat_ids(self, conversation: str | Messages) -> list[int]:
        messages = as_messages(conversation)
        _require_short(sum(len(message["content"]) for message in messages))
        return self.template.encode(messages)

    def _write_all(
        self, prompts: Sequence[list[int]], max_tokens: int, sampler: Sampler, continues: bool
    ) -> list[str]:
        texts = [""] * len(prompts)
        for row, piece in self._write(prompts, max_tokens, sampler, continues):
            texts[row] += piece
        return texts

    def _write(
        self, prompts: Sequence[list[int]], max_tokens: int, sampler: Sampler, continues: bool
    ) -> Iterator[tuple[int, str]]:
        decoders, stop_ids = (
            [PieceDecoder(self.tokenizer, continues) for _ in prompts],
            self.stop_ids,
        )
        for row, token in sampler.draws(self.model, prompts, max_tokens, stop_ids):
            if token not in stop_ids and (piece := decoders[row].add(token)):
                yield row, piece
        yield from ((row, each.rest()) for row, each in enumerate(decoders) if each.waiting)


def sharing_weights(model: LanguageModel) -> LanguageModel:
    """A frozen copy that takes no more memory. Replace its weights, but don't write into them."""
    frozen = {id(x): nn.Parameter(x.detach(), requires_grad=False) for x in model.parameters()}
    return copy.deepcopy(model, frozen)


def _require_short(characters: int) -> None:
    if characters > MAX_CHARACTERS:
        raise CourseError(f"The prompt is over the limit of {MAX_CHARACTERS:,} characters.")
