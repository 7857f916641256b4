"""The ids that are not text. Each model has its own, which need not be a `Vocabulary`'s."""

from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor, nn

from course_lib.data import END_ID, PAD_ID, START_ID, UNKNOWN_ID

MASK_ID = UNKNOWN_ID  # free for this, since a vocabulary knows every character that it learned from


@dataclass(frozen=True, kw_only=True)
class SpecialTokens:
    start: int = START_ID
    end: int = END_ID
    pad: int = PAD_ID
    mask: int = MASK_ID

    def around(self, sentence: Sequence[int]) -> list[int]:
        """The sentence between a start and an end token, which BERT's tokenizer adds by itself."""
        ids = [int(token) for token in sentence]
        ids = ids if ids[:1] == [self.start] else [self.start, *ids]
        return ids if ids[1:][-1:] == [self.end] else [*ids, self.end]

    def among(self, ids: Tensor) -> Tensor:
        return (ids == self.start) | (ids == self.end) | (ids == self.pad) | (ids == self.mask)


def special_tokens_of(model: nn.Module | None) -> SpecialTokens:
    """Those of the model or of its encoder. With no model, those of a `Vocabulary`."""
    parts = model.modules() if model is not None else []
    found = (vars(part)["special_tokens"] for part in parts if "special_tokens" in vars(part))
    return next(found, SpecialTokens())
