"""LoRA (Hu et al., 2021): leave a trained matrix as it is, and learn a change of low rank."""

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor, nn


class LoRALinear(nn.Module):
    """x (W + scale · up · down)ᵀ, without ever forming the sum."""

    def __init__(self, linear: nn.Linear, rank: int, scale: float = 1.0) -> None:
        super().__init__()
        outputs, inputs = linear.weight.shape
        self.weight, self.bias, self.scale = linear.weight, linear.bias, scale
        self.down = nn.Parameter((torch.randn(rank, inputs) / inputs**0.5).to(linear.weight))
        self.up = nn.Parameter(linear.weight.new_zeros(outputs, rank))  # no change, to begin with

    def forward(self, x: Float[Tensor, "... inputs"]) -> Float[Tensor, "... outputs"]:
        change = F.linear(F.linear(x, self.down), self.up)
        return F.linear(x, self.weight, self.bias) + self.scale * change

    @torch.no_grad()
    def merged(self) -> nn.Linear:
        """A plain layer that computes the same."""
        linear = nn.Linear(self.down.size(1), self.up.size(0), device="meta")
        linear.weight = nn.Parameter(self.weight + self.scale * self.up @ self.down)
        linear.bias = self.bias
        return linear


def add_lora(model: nn.Module, rank: int) -> None:
    """Give every linear layer an adapter."""
    for path, part in list(model.named_modules()):
        if isinstance(part, nn.Linear):
            model.set_submodule(path, LoRALinear(part, rank).train(part.training))


def merge_lora(model: nn.Module) -> None:
    for path, adapter in adapters_of(model).items():
        model.set_submodule(path, adapter.merged().train(adapter.training))


def adapters_of(model: nn.Module) -> dict[str, LoRALinear]:
    return {path: part for path, part in model.named_modules() if isinstance(part, LoRALinear)}
