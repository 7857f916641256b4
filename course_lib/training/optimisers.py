"""Which optimiser moves which weights."""

import torch
from torch import nn
from torch.optim import AdamW, Optimizer

from course_lib.training.muon import Muon
from course_lib.training.recipe import Recipe


def make_optimisers(model: nn.Module, recipe: Recipe, precision: torch.dtype) -> list[Optimizer]:
    """The paper's Adam; or Muon for the matrices inside the layers, and Adam for the rest."""
    for_muon, matrices, vectors = [], [], []
    # By name, so that a checkpoint does not depend on the order in which blocks were created.
    for name, weight in sorted(model.named_parameters()):
        if weight.ndim < 2:
            vectors.append(weight)
        elif recipe.optimiser == "muon" and ".layers." in name:
            for_muon.append(weight)
        else:
            matrices.append(weight)
    groups = [
        {"params": matrices, "weight_decay": recipe.weight_decay},
        {"params": vectors, "weight_decay": 0.0},
    ]
    adam = AdamW(groups, betas=(0.9, 0.98), eps=1e-9, fused=True)
    if not for_muon:
        return [adam]
    muon_precision = torch.bfloat16 if precision == torch.bfloat16 else torch.float32
    return [adam, Muon(for_muon, recipe.weight_decay, muon_precision, recipe.momentum)]
