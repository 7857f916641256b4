"""Muon (Jordan et al., 2024): momentum, with each matrix's update made orthogonal.

`torch.optim.Muon` does the same, but always in bfloat16, which most CPUs and a T4 only emulate,
and one matrix at a time.
"""

from collections import defaultdict
from collections.abc import Iterable

import torch
from torch import Tensor

NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)  # Jordan's coefficients
ITERATIONS = 5


def orthogonalise(matrices: Tensor, precision: torch.dtype) -> Tensor:
    """Push every singular value of each matrix towards 1, using only matrix products."""
    if matrices.size(1) > matrices.size(2):  # the wide way round has the smaller products
        return orthogonalise(matrices.mT, precision).mT
    a, b, c = NEWTON_SCHULZ
    x = (matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-7)).to(precision)
    for _ in range(ITERATIONS):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x.to(matrices.dtype)


class Muon(torch.optim.Optimizer):
    """Muon for weight matrices, with updates sized like Adam's so that both take one rate."""

    # GradScaler then hands over these two as tensors, instead of making the host wait for them.
    _step_supports_amp_scaling = True
    found_inf: Tensor
    grad_scale: Tensor

    def __init__(
        self,
        matrices: Iterable[Tensor],
        weight_decay: float,
        precision: torch.dtype,
        momentum: float = 0.95,
    ) -> None:
        by_shape = defaultdict(list)
        for matrix in matrices:
            by_shape[matrix.shape].append(matrix)
        groups = [{"params": alike} for alike in by_shape.values()]
        super().__init__(groups, {"lr": 0.0, "weight_decay": weight_decay})
        self.precision, self.momentum = precision, momentum

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            matrices = [matrix for matrix in group["params"] if matrix.grad is not None]
            if not matrices:
                continue
            grads = torch.stack([matrix.grad for matrix in matrices])
            go: Tensor | float = 1.0
            if hasattr(self, "found_inf"):  # after an overflow, change nothing
                go = (self.found_inf == 0).float()
                grads = (grads / self.grad_scale).where(self.found_inf == 0, 0)

            state = self.state[matrices[0]]  # one stacked momentum serves the whole group
            if not state:
                state["momentum"] = torch.zeros_like(grads)
            momentum = state["momentum"].lerp_(grads, go * (1 - self.momentum))
            updates = orthogonalise(grads.lerp_(momentum, self.momentum), self.precision)

            weights = torch.stack(matrices)
            size = 0.2 * max(matrices[0].shape) ** 0.5  # as Liu et al. (2025) match it to Adam
            change = (size * updates).add_(weights, alpha=group["weight_decay"])
            torch._foreach_copy_(matrices, (weights - go * group["lr"] * change).unbind())
