"""All that decides a run's result. A stored run is taken up only if its identity is the same."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from course_lib.training.fingerprint import fingerprint

IN_WORDS = {  # for the settings that are stored as digests
    "training_pairs": "other training pairs",
    "validation": "other validation examples",
    "swap": "another swap, or other values in what it uses",
    "edits": "other edits to the library's blocks or loss",
    "model": "another model, or other starting weights (build it after torch.manual_seed)",
    "lengths": "examples of other lengths",
    "loss": "other examples or another loss, or other values in what it uses",
}

# Training changes a model in place, and a loss may keep a log. Given again just as a run left
# them, they are still that run's. Each entry is a folder, a digest before and the digest after.
_left_by_runs: set[tuple[Path, str, str]] = set()


@dataclass
class Identity:
    """`values` are stored as they are, and `objects`, which may be code or data, as digests.

    The digests leave out whatever is in `model`, which has one of its own.
    """

    values: dict[str, Any]
    objects: dict[str, Any]
    model: Any = None
    settings: dict[str, Any] = field(init=False)

    def __post_init__(self) -> None:
        self.settings = self.values | self._digests()

    def differences(self, stored: dict[str, Any], folder: Path) -> list[str]:
        """How the run in the folder was started otherwise. It is asked only what it recorded."""
        if stored.get("task", "translation") != self.settings["task"]:
            return ["another kind of training"]
        for name in stored.keys() & self.settings.keys() & IN_WORDS.keys():
            if (folder.resolve(), stored[name], self.settings[name]) in _left_by_runs:
                self.settings = self.settings | {name: stored[name]}
        return _differences(stored, self.settings)

    def note_what_is_left(self, folder: Path) -> None:
        for name, digest in self._digests().items():
            _left_by_runs.add((folder.resolve(), self.settings[name], digest))

    def _digests(self) -> dict[str, str]:
        if self.model is None:
            return {name: fingerprint(each) for name, each in self.objects.items()}
        parts = [*self.model.modules(), *self.model.parameters(), *self.model.buffers()]
        digests = {name: fingerprint(each, ignoring=parts) for name, each in self.objects.items()}
        return digests | {"model": fingerprint(self.model)}


def _differences(before: dict[str, Any], now: dict[str, Any]) -> list[str]:
    found = []
    for name in [name for name in before if name in now]:
        if isinstance(before[name], dict):
            found += _differences(before[name], now[name])
        elif before[name] != now[name]:
            found.append(IN_WORDS.get(name, f"{name}={before[name]}, not {now[name]}"))
    return found
