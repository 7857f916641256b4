"""What the loop needs to know about a job: its batches, its loss and its validation."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import torch
from torch import Tensor, nn

from course_lib.data import token_batches
from course_lib.model.evaluating import evaluating
from course_lib.training.batch_order import Lengths
from course_lib.training.memory import suitable_pass_tokens

Example = TypeVar("Example")
Scores = dict[str, float]
SCORING_TOKENS = 4096  # in a batch that is not learned from


class Objective(nn.Module, ABC, Generic[Example]):
    """A model with its loss. Examples stay on the host, and `forward` sends the device its part."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model: Any = model

    @abstractmethod
    def forward(self, examples: Sequence[Example]) -> Tensor:
        """The loss, summed over all the predictions."""

    @abstractmethod
    def predictions(self, examples: Sequence[Example]) -> int:
        """How many there are in that sum."""

    @abstractmethod
    def length(self, example: Example) -> int:
        """How many tokens it takes up on the device."""

    def scores(self, examples: Sequence[Example], tokens: int = SCORING_TOKENS) -> Scores:
        """The mean loss for each prediction, on examples that are not learned from."""
        batches = token_batches([self.length(each) for each in examples], tokens)
        with evaluating(self.model):
            total = sum(float(self([examples[row] for row in rows])) for rows in batches)
        return {"loss": total / max(self.predictions(examples), 1)}

    def pass_tokens(self) -> int:
        """How many tokens to take at once, unless the user says."""
        return suitable_pass_tokens(self.model, self.device)

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device


@dataclass(frozen=True, kw_only=True)
class Task(Generic[Example]):
    """A job for the loop.

    Args:
        about: What is learned from, as the user is told.
        lengths: Of the examples, which are batched by them.
        examples: From a batch's numbers, the step and the share of the run that is done, to the
            batch. It may draw torch's random numbers, which are then the same in every process.
        validate: Scores the model on what it does not learn from. They include a "loss".
        merit: Of such scores. The run returns the model that has the most.
        results: The files to store beside the checkpoint, given the step of an unfinished run.
        vocabulary: Kept in the checkpoint, so that a resumed run need not learn it again.
        on_step: Called with the seconds and the losses so far. It makes the host wait for a GPU.
    """

    about: str
    objective: Objective[Example]
    lengths: Lengths
    examples: Callable[[list[int], int, float], Sequence[Example]]
    validate: Callable[[], Scores] | None = None
    merit: Callable[[Scores], Any] = lambda scores: -scores["loss"]
    results: Callable[[int | None], Mapping[str, bytes | None]] | None = None
    vocabulary: bytes = b""
    on_step: Callable[[float, list[float]], None] | None = None
