"""How likely a language model finds the tokens that it should write. Every loss starts here."""

from collections.abc import Sequence
from typing import Self

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from course_lib.fast import language_model as fast
from course_lib.fast.loss import projected_loss
from course_lib.language.generator import sharing_weights
from course_lib.layouts import LanguageModel
from course_lib.layouts.objectives import IGNORED, Guess, Guessing, on_device
from course_lib.layouts.tuned import has_a_tuned_path
from course_lib.training.memory import bytes_for_a_token, suitable_pass_tokens
from course_lib.training.task import Example, Objective, Scores

PADDING = 0  # any token will do, since padding on the right is never seen
CPU_PASS_BYTES = 1_250_000_000


def to_predict(ids: Sequence[int], is_wanted: Sequence[bool]) -> Guess:
    """Each position's target is the next token, if that is one of those to be learned."""
    tokens = torch.tensor(ids)
    return Guess(tokens[:-1], tokens.where(torch.tensor(is_wanted), IGNORED)[1:])


def log_probabilities(
    model: LanguageModel, examples: Sequence[Guess], tuned: bool
) -> Float[Tensor, "examples length"]:
    """Of each wanted token, and 0 where none is wanted."""
    shown, wanted, places = on_device(examples, PADDING, model.embedding.weight.device)
    if tuned:  # the output layer runs only where it is needed
        logits = fast.project(model.output, fast.states(model, shown).index_select(0, places))
    else:
        logits = model(shown).flatten(0, 1).index_select(0, places)
    found = -F.cross_entropy(logits.float(), wanted, reduction="none")
    return found.new_zeros(shown.numel()).index_copy(0, places, found).view(shown.shape)


def pass_tokens_for(model: LanguageModel) -> int:
    """A real model keeps megabytes for each token, so even a CPU takes few at once."""
    device = model.embedding.weight.device
    tokens = suitable_pass_tokens(model, device)
    if device.type == "cuda":
        return tokens
    return min(tokens, max(CPU_PASS_BYTES // bytes_for_a_token(model), 1))


def question_in(example: Guess) -> list[int]:
    """The tokens before its first answer."""
    return example.shown[: int(example.wanted.ne(IGNORED).int().argmax()) + 1].tolist()


class NextTokens(Guessing):
    """The loss of pretraining and of fine-tuning: minus the log-probability of what is wanted."""

    def __init__(self, model: LanguageModel, tuned: bool = True) -> None:
        super().__init__(model)
        self.tuned = tuned and has_a_tuned_path(model)

    def forward(self, examples: Sequence[Guess]) -> Tensor:
        head = self.model.output.weight
        if not (self.tuned and head.requires_grad and torch.is_grad_enabled()):
            return -log_probabilities(self.model, examples, self.tuned).sum()
        # The same, in a way that never holds all the logits at once.
        shown, wanted, places = on_device(examples, PADDING, self.device)
        states = fast.states(self.model, shown).index_select(0, places)
        return projected_loss(states[None], head, wanted, smoothing=0.0)

    def pass_tokens(self) -> int:
        return pass_tokens_for(self.model)

    def scores(self, examples: Sequence[Guess], tokens: int | None = None) -> Scores:
        return super().scores(examples, tokens or self.pass_tokens())


class AgainstReference(Objective[Example]):
    """A loss for each example, which compares the model with a frozen copy of how it began."""

    def __init__(
        self, model: LanguageModel, start: LanguageModel, beta: float, tuned: bool = True
    ) -> None:
        super().__init__(model)
        self.reference, self.beta = sharing_weights(start), beta
        self.tuned = tuned and has_a_tuned_path(model)

    def train(self, mode: bool = True) -> Self:
        return super().train(False)  # with dropout, two equal models would seem to differ

    def log_probabilities(self, examples: Sequence[Guess]) -> tuple[Tensor, Tensor]:
        """The model's own, and the reference's."""
        with torch.no_grad():
            reference = log_probabilities(self.reference, examples, self.tuned)
        return log_probabilities(self.model, examples, self.tuned), reference

    def predictions(self, examples: Sequence[Example]) -> int:
        return len(examples)

    def pass_tokens(self) -> int:
        return pass_tokens_for(self.model)
