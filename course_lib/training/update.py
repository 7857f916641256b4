"""One update of the weights: forward, backward and a step of the optimiser."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from course_lib.data import token_batches
from course_lib.model import Transformer
from course_lib.training.optimisers import make_optimisers
from course_lib.training.processes import Processes
from course_lib.training.recipe import Recipe
from course_lib.training.task import Objective
from course_lib.training.translation_loss import TranslationLoss


class Updater:
    """Makes the same update however a batch is divided among processes and passes.

    Nothing in `update` reads a value back from the device, so the host never waits for a GPU.
    A bare `Transformer` learns from pairs of token lists, with the recipe's loss.
    """

    def __init__(
        self,
        objective: Objective[Any] | Transformer,
        recipe: Recipe,
        precision: torch.dtype = torch.float32,
        pass_tokens: int | None = None,
        processes: Processes | None = None,
    ) -> None:
        if not isinstance(objective, Objective):
            objective = TranslationLoss(objective, recipe.label_smoothing, recipe.consistency)
        self.objective, self.precision = objective, precision
        self.device, self.processes = objective.device, processes or Processes()
        self.pass_tokens = pass_tokens or objective.pass_tokens()
        self.loss_of: nn.Module = objective
        if self.processes.size > 1:
            self.loss_of = DistributedDataParallel(objective, broadcast_buffers=False)
        self.optimisers = make_optimisers(objective.model, recipe, precision)
        # Small gradients vanish in float16, so the loss is scaled up and the gradients back down.
        self.scaler = torch.GradScaler(self.device.type, enabled=precision == torch.float16)

    def update(self, examples: Sequence[Any], rate: float) -> Tensor:
        """Learn from one batch. Return this process's share of its summed loss."""
        share = examples[self.processes.rank :: self.processes.size]
        # Processes' gradients are averaged, and what is wanted is the mean over all predictions.
        weight = self.processes.size / max(self.objective.predictions(examples), 1)
        idle = not share
        if idle:  # the others wait for this process's gradients, so it contributes zeros
            share, weight = examples[:1], 0.0

        passes = token_batches([self.objective.length(each) for each in share], self.pass_tokens)
        losses = [
            self._backward([share[row] for row in rows], weight, last=rows is passes[-1])
            for rows in passes
        ]
        for optimiser in self.optimisers:
            for group in optimiser.param_groups:
                group["lr"] = rate
            self.scaler.step(optimiser)
            optimiser.zero_grad()
        self.scaler.update()
        return torch.zeros_like(losses[0]) if idle else torch.stack(losses).sum()

    def _backward(self, examples: Sequence[Any], weight: float, last: bool) -> Tensor:
        loss_of, mixed = self.loss_of, self.precision != torch.float32
        # Gradients add up locally, and cross between processes only after the last pass.
        local = isinstance(loss_of, DistributedDataParallel) and not last
        with loss_of.no_sync() if local else nullcontext():  # type: ignore[operator]
            with torch.autocast(self.device.type, self.precision) if mixed else nullcontext():
                loss = loss_of(examples)
            self.scaler.scale(loss * weight).backward()
        return loss.detach()
