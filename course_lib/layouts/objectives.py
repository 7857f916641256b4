"""The loss of each layout. A sentence comes with its start and end tokens."""

import sys
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from course_lib.fast.packing import send
from course_lib.layouts.batches import stack
from course_lib.layouts.special_tokens import special_tokens_of
from course_lib.training.task import Objective

IGNORED = -100  # in place of a wanted token, where nothing is predicted


class Guess(NamedTuple):
    """What a model reads, and what it should answer: at each position, or for the whole."""

    shown: Tensor
    wanted: Tensor


def on_device(
    examples: Sequence[Guess], pad: int, device: torch.device
) -> tuple[Tensor, Tensor, Tensor]:
    """The padded batch, the tokens that are wanted, and their places, counted row by row."""
    shown = stack([each.shown for each in examples], pad)
    wanted = stack([each.wanted for each in examples], IGNORED).flatten()
    places = (wanted != IGNORED).nonzero()[:, 0]  # found on the host, so that no GPU is asked
    return send(shown, device), send(wanted[places], device), send(places, device)


class Guessing(Objective[Guess]):
    def predictions(self, examples: Sequence[Guess]) -> int:
        return int(torch.cat([each.wanted for each in examples]).ne(IGNORED).sum())

    def length(self, example: Guess) -> int:
        return len(example.shown)

    def forward(self, examples: Sequence[Guess]) -> Tensor:
        shown, wanted, places = on_device(examples, special_tokens_of(self.model).pad, self.device)
        return F.cross_entropy(self.logits(shown, places), wanted, reduction="sum")

    def logits(self, shown: Tensor, places: Tensor) -> Tensor:
        """For those places among all of the batch's, counted row by row."""
        return self.model(shown).flatten(0, -2)[places]


class FillingGaps(Guessing):
    def logits(self, shown: Tensor, places: Tensor) -> Tensor:
        gaps = self.model.encoder(shown).flatten(0, 1)[places]  # the head runs only where needed
        return self.model.output(self.model.head(gaps))


class OwnLoss(Objective[int]):
    """A user's function from the numbers of some examples to their mean loss."""

    def __init__(
        self, model: nn.Module, loss_of: Callable[[list[int]], Tensor], lengths: Sequence[int]
    ) -> None:
        super().__init__(model)
        self.loss_of, self.lengths = loss_of, lengths

    def predictions(self, rows: Sequence[int]) -> int:
        return len(rows)

    def length(self, row: int) -> int:
        return self.lengths[row]

    def forward(self, rows: Sequence[int]) -> Tensor:
        return self.loss_of(list(rows)) * len(rows)

    def pass_tokens(self) -> int:
        return sys.maxsize  # the function may compare the examples of a batch with each other
