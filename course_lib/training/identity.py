"""All that decides a run's result. A stored run is taken up only if its identity is the same."""

from pathlib import Path
from typing import Any

from torch import nn

from course_lib.fast.eligibility import BLOCKS
from course_lib.training.fingerprint import fingerprint
from course_lib.training.translation_loss import LOSS

IN_WORDS = {  # for the settings that are stored as digests
    "training_pairs": "other training pairs",
    "validation": "other validation examples",
    "swap": "another swap, or other values in what it uses",
    "edits": "other edits to the library's blocks or loss",
    "model": "another model, or other starting weights (build it after torch.manual_seed)",
    "text": "another text",
    "examples": "other examples",
    "start": "another model to start from",
    "reward": "another reward, or other values in what it uses",
    "own_edits": "other edits to the library's language model",
    "lengths": "examples of other lengths",
    "loss": "other examples or another loss, or other values in what it uses",
}

# Training changes a model in place, and a loss may keep a log. Given again just as a run left
# them, they are still that run's. Each entry is a run's folder, its settings and those digests.
_left_by_runs: list[tuple[Path, dict[str, Any], dict[str, str]]] = []


class Identity:
    """`values` are stored as they are, and `objects`, which may be code or data, as digests."""

    def __init__(
        self, values: dict[str, Any], objects: dict[str, Any], model: nn.Module | None = None
    ) -> None:
        edits = [edit for original in (*BLOCKS, LOSS) for edit in original.edits()]
        self.objects, self.model = objects | {"edits": edits}, model
        self.settings = values | self._digests()

    def differences(self, stored: dict[str, Any], folder: Path) -> list[str]:
        """How the run in the folder was started otherwise. It is asked only what it recorded."""
        if stored.get("task", "translation") != self.settings["task"]:
            return ["another kind of training"]
        for place, settings, left in _left_by_runs:
            if (place, settings) == (folder.resolve(), stored):
                self.settings |= {x: stored[x] for x in left if left[x] == self.settings.get(x)}
        return _differences(stored, self.settings)

    def note_what_is_left(self, folder: Path) -> None:
        _left_by_runs.append((folder.resolve(), self.settings, self._digests()))

    def _digests(self) -> dict[str, str]:
        """The model has a digest of its own, so the others leave it out."""
        model = self.model
        parts = [] if model is None else [*model.modules(), *model.parameters(), *model.buffers()]
        digests = {name: fingerprint(each, ignoring=parts) for name, each in self.objects.items()}
        return digests if model is None else digests | {"model": fingerprint(model)}


def _differences(before: dict[str, Any], now: dict[str, Any]) -> list[str]:
    found = []
    for name in [name for name in before if name in now]:
        if isinstance(before[name], dict):
            found += _differences(before[name], now[name])
        elif before[name] != now[name]:
            found.append(IN_WORDS.get(name, f"{name}={before[name]}, not {now[name]}"))
    return found
