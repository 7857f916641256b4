"""Notice any edit to the code that the tuned path stands in for, in a file or in a notebook."""

import hashlib
from functools import cache
from pathlib import Path
from types import FunctionType, ModuleType

from course_lib.notices import notify


class Original:
    """A module as it was when the tuned path was last tested against it."""

    def __init__(self, module: ModuleType, digest: str) -> None:
        self.module, self.file = module, module.__name__.replace(".", "/") + ".py"
        self.tested_digest, self.digest = digest, _digest_of_code(module)
        self.members = _members(module)

    def edits(self) -> list[object]:
        """Whatever is new: the file's text, or things assigned since it was imported."""
        members = _members(self.module).items()
        assigned = [value for name, value in members if value is not self.members.get(name)]
        return assigned if self.digest == self.tested_digest else [self.digest, *assigned]


def are_unedited(originals: list[Original]) -> bool:
    edited = [each.file for each in originals if each.edits()]
    for file in edited:
        _say_once(f"{file} has been edited, so its own code runs in place of the tuned path.")
    return not edited


_say_once = cache(notify)


def _digest_of_code(module: ModuleType) -> str:
    lines = Path(str(module.__file__)).read_bytes().splitlines()
    code = [line.rstrip() for line in lines if line.strip() and not line.lstrip().startswith(b"#")]
    return hashlib.sha256(b"\n".join(code)).hexdigest()[:12]


def _members(owner: ModuleType | type) -> dict[str, object]:
    """Its names' values, its classes' too, and the parts of a function that a reload replaces."""
    members: dict[str, object] = {}
    for name, value in vars(owner).items():
        if isinstance(value, FunctionType):
            parts = ("__code__", "__defaults__", "__kwdefaults__")
            members |= {name: value} | {f"{name}.{part}": getattr(value, part) for part in parts}
        elif not name.startswith("__"):
            members[name] = value
        if isinstance(value, type) and value.__module__ == owner.__name__:
            members |= {f"{name}.{inner}": member for inner, member in _members(value).items()}
    return members
