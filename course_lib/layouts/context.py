"""How long a text a language model has learned from. Further on, its guesses fall apart."""

from typing import Any

import torch
from torch import Tensor, nn


class Context(nn.Module):
    """A number of tokens that is stored with the weights. 0 means that it is not known."""

    length: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("length", torch.tensor(0))

    def extend_to(self, length: int) -> None:
        self.length.clamp_(min=length)

    def note(self, embedding: nn.Module, inputs: tuple[Tensor]) -> None:
        """A hook for the model's embedding, while it is trained."""
        if embedding.training:
            self.extend_to(inputs[0].size(-1))

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *rest: Any) -> None:
        state_dict.setdefault(f"{prefix}length", self.length)  # stored weights may lack it
        super()._load_from_state_dict(state_dict, prefix, *rest)
