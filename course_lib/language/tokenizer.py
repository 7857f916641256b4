"""Byte-level BPE: the first 256 tokens are the bytes, so no text is ever unknown."""

import json
import re
from collections.abc import Iterable, Iterator

import numpy as np
import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from torch import Tensor

from course_lib.errors import CourseError
from course_lib.validation import require_whole

END = "<|endoftext|>"
MAX_LEARNED_CHUNKS = 5000  # about 10 MB, beyond which the merges hardly change
# Up to 2,000 characters, cut where the tokenizer would cut anyway, if there is such a place.
CHUNK = re.compile(r".{1,2000}\Z|.{0,1999}\S(?=\s)|.{1,2000}", re.DOTALL)


def train_tokenizer(documents: Iterable[str], vocab_size: int) -> Tokenizer:
    """Learn merges until there are that many tokens, or no pair occurs twice. The last is `END`."""
    require_whole("vocab_size", vocab_size, minimum=257)
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=vocab_size - 1,
        min_frequency=2,
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    chunks = [chunk for document in documents for chunk in CHUNK.findall(document)]
    tokenizer.train_from_iterator(chunks[:: 1 + len(chunks) // MAX_LEARNED_CHUNKS], trainer)
    # No merge leads to the end token, so a text that spells out its name remains text.
    stored = json.loads(tokenizer.to_str())
    stored["model"]["vocab"][END] = tokenizer.get_vocab_size()
    return Tokenizer.from_str(json.dumps(stored))


def encode_documents(tokenizer: Tokenizer, documents: Iterable[str], start: int) -> Tensor:
    """One long row of ids, in which `start` comes before each document."""

    def pieces() -> Iterator[list[int]]:
        for document in documents:
            yield [start]
            chunks = CHUNK.findall(document)
            # A few at a time, since an encoding takes far more room than its ids.
            for first in range(0, len(chunks), 1000):
                encodings = tokenizer.encode_batch_fast(chunks[first : first + 1000])
                yield [token for encoding in encodings for token in encoding.ids]

    return torch.from_numpy(np.concatenate([np.array(ids, dtype=np.int32) for ids in pieces()]))


def encode_as_text(tokenizer: Tokenizer, text: str) -> list[int]:
    """With no special tokens, even where the text spells one out."""
    before, tokenizer.encode_special_tokens = tokenizer.encode_special_tokens, True
    try:
        return tokenizer.encode(text, add_special_tokens=False).ids
    finally:
        tokenizer.encode_special_tokens = before


class PieceDecoder:
    """Text from tokens as they come. A token may hold only part of a character."""

    def __init__(self, tokenizer: Tokenizer, continues: bool) -> None:
        self.tokenizer, self.continues = tokenizer, continues
        self.waiting: list[int] = []
        # Some tokenizers drop a space that begins a text, so later pieces are decoded after this.
        self.word = encode_as_text(tokenizer, "a")

    def add(self, token: int) -> str:
        self.waiting.append(token)
        return "" if self._text().endswith("\ufffd") else self.rest()

    def rest(self) -> str:
        text = self._text()
        self.waiting, self.continues = [], True
        return text

    def _text(self) -> str:
        before = self.word if self.continues else []
        return self.tokenizer.decode(before + self.waiting)[len(self.tokenizer.decode(before)) :]


def require_text(name: str, text: object) -> None:
    if not isinstance(text, str):
        raise CourseError(f"{name} must be text, not {str(text)[:60]!r}.")
    if re.search("[\ud800-\udfff]", text):
        raise CourseError(f"{name} holds half of a character. Was it read in the wrong encoding?")
