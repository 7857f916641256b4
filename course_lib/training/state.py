"""Everything that a run changes as it goes, and its way into and out of a checkpoint."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

import torch
from torch import Tensor, nn

from course_lib.training.averaging import WeightAverage
from course_lib.training.checkpoint import Checkpoint, optimiser_tensors, restore_optimisers
from course_lib.training.task import Scores
from course_lib.training.update import Updater


@dataclass
class Position:
    """How far a run has come."""

    step: int = 0
    seconds: float = 0.0
    tokens: int = 0
    checkpoints: int = 0


@dataclass
class State:
    updater: Updater
    history: dict[str, Any]
    position: Position = field(default_factory=Position)
    losses: list[float] = field(default_factory=list)  # one for each step
    average: WeightAverage = field(default_factory=WeightAverage)
    best: Scores | None = None  # the validation entry of the best checkpoint so far
    best_weights: dict[str, Tensor] = field(default_factory=dict)

    @property
    def model(self) -> nn.Module:
        return self.updater.objective.model

    def keep_as_best(self, entry: Scores) -> None:
        self.best = entry
        self.best_weights = {k: v.to("cpu", copy=True) for k, v in _changing(self.model).items()}

    def is_finite(self) -> bool:
        return bool(torch.stack([x.isfinite().all() for x in self.model.parameters()]).all())

    def load_weights(self, tensors: dict[str, Tensor]) -> None:
        learned = {name for name, weight in self.model.named_parameters() if weight.requires_grad}
        unknown = tensors.keys() - self.model.state_dict().keys()
        if odd_ones := sorted((learned - tensors.keys()) | unknown):
            raise ValueError(f"its weights and the model's disagree about {odd_ones[0]}")
        self.model.load_state_dict(tensors, strict=False)

    def checkpoint(self, vocabulary: bytes) -> Checkpoint:
        sections: dict[str, Mapping[str, Tensor]] = {
            "model": _changing(self.model),
            "optimiser": optimiser_tensors(self.model, self.updater.optimisers),
            "average": self.average.total,
            "best": self.best_weights,
        }
        tensors = {f"{s}.{name}": x for s, part in sections.items() for name, x in part.items()}
        record = {
            "position": asdict(self.position),
            "history": self.history,
            "averaged": self.average.count,
            "best": self.best,
            "scaler": self.updater.scaler.state_dict(),
        }
        losses = torch.tensor(self.losses, dtype=torch.float64)
        return Checkpoint(record, vocabulary, tensors | {"losses": losses})

    def restore(self, checkpoint: Checkpoint) -> None:
        record = checkpoint.record
        self.load_weights(checkpoint.section("model"))
        restore_optimisers(self.model, self.updater.optimisers, checkpoint.section("optimiser"))
        if record["scaler"]:  # empty unless the run was in float16
            self.updater.scaler.load_state_dict(record["scaler"])
        self.average.total, self.average.count = checkpoint.section("average"), record["averaged"]
        self.best, self.best_weights = record["best"], checkpoint.section("best")
        self.position = Position(**record["position"])
        self.losses = checkpoint.tensors["losses"].tolist()
        # Today's settings have been found equal, and may be fuller than an earlier release's.
        self.history |= record["history"] | {"settings": self.history["settings"]}


def _changing(model: nn.Module) -> dict[str, Tensor]:
    """What training can change. A tied matrix is listed once, and a frozen one not at all."""
    weights = {name: x.detach() for name, x in model.named_parameters() if x.requires_grad}
    stored = model.state_dict().keys()
    return weights | {name: x for name, x in model.named_buffers() if name in stored}
