"""A corpus: sentence pairs in three splits."""

import hashlib
from dataclasses import dataclass, field
from typing import NamedTuple

from course_lib.data.report import Reading, shown
from course_lib.errors import CourseError
from course_lib.validation import require_choice

SPLITS = ("train", "val", "test")


class Pair(NamedTuple):
    source: str
    target: str


@dataclass(frozen=True, repr=False)
class Corpus:
    """Learn from `train`, make choices on `val`, and score `test` once, at the end."""

    name: str
    source_language: str
    target_language: str
    train: list[Pair]
    val: list[Pair]
    test: list[Pair]
    synthetic: bool = False
    reading: Reading | None = field(default=None, compare=False)  # if it is from the user's files

    @property
    def label(self) -> str:
        """The name to print beside any result."""
        label = f"{self.name} {self.source_language}-{self.target_language}"
        return f"{label} (synthetic)" if self.synthetic else label

    def split(self, name: str) -> list[Pair]:
        require_choice("split", name, SPLITS)
        pairs: list[Pair] = getattr(self, name)
        if not pairs:
            raise CourseError(f"The corpus {self.label} has no sentences in its {name} split.")
        return pairs

    def fingerprint(self) -> str:
        """A digest of the training pairs, by which a resumed run knows its data."""
        digest = hashlib.sha256()
        for source, target in self.train:
            digest.update(f"{source}\0{target}\0".encode())
        return digest.hexdigest()

    def summary(self) -> str:
        """What was read: a few pairs, what was dropped and why, and the size of each split."""
        examples = [f"  {shown(source)}  ->  {shown(target)}" for source, target in self.train[:3]]
        total = len(self.train) + len(self.val) + len(self.test)
        sizes = f"{self.label}: {total:,} pairs ({self._sizes()})."
        return "\n".join([str(self.reading), sizes] if self.reading else [sizes, *examples])

    def __repr__(self) -> str:
        return f"<Corpus {self.label}: {self._sizes()}>"

    def _sizes(self) -> str:
        return ", ".join(f"{len(getattr(self, name)):,} {name}" for name in SPLITS)
