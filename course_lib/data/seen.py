"""Which sentences a model was trained on, kept as digests so that its folder holds no text."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import safetensors.numpy

from course_lib.data.corpus import Corpus, Pair
from course_lib.data.splitting import sentence_key
from course_lib.files import reading, require_format
from course_lib.notices import notify

SEEN = "seen.safetensors"
FORMAT_VERSION = 1  # it covers `sentence_key` too


@dataclass(frozen=True, eq=False)
class SeenSentences:
    """Eight bytes for each sentence. Case, punctuation and spaces make no difference."""

    sources: np.ndarray
    targets: np.ndarray

    @classmethod
    def of(cls, pairs: Sequence[Pair]) -> Self:
        return cls(*map(np.unique, _digests(pairs)))

    @classmethod
    def read(cls, folder: Path) -> Self:
        with reading(folder / SEEN) as path:
            arrays = safetensors.numpy.load(path.read_bytes())
            version = arrays["format_version"].item()
        require_format(path, {"format_version": version}, FORMAT_VERSION)
        with reading(path):
            return cls(arrays["sources"], arrays["targets"])

    def serialised(self) -> bytes:
        version = np.array([FORMAT_VERSION], np.int64)
        return safetensors.numpy.save({"format_version": version, **vars(self)})

    def unseen(self, pairs: Sequence[Pair]) -> list[Pair]:
        """The pairs in which both sentences are new."""
        found = np.isin(_digests(pairs), np.concatenate([self.sources, self.targets]))
        seen = found[0] | found[1]
        return [pair for pair, is_seen in zip(pairs, seen, strict=True) if not is_seen]

    def are_turned_round(self, pairs: Sequence[Pair]) -> bool:
        """Whether these pairs have as their sources what training had as its targets."""
        sources, targets = _digests(pairs)
        forward = np.isin(sources, self.sources) & np.isin(targets, self.targets)
        backward = np.isin(sources, self.targets) & np.isin(targets, self.sources)
        return bool(backward.sum() > forward.sum())


def validation_pairs(corpus: Corpus, seen: SeenSentences, verbose: bool = True) -> list[Pair]:
    """The val split, less what it shares with training: ready-made splits can overlap."""
    pairs = seen.unseen(corpus.val)
    if verbose and len(pairs) < len(corpus.val):
        notify(
            f"Validation leaves out {len(corpus.val) - len(pairs):,} of the {len(corpus.val):,} "
            "pairs in val, which share a sentence with train."
        )
    return pairs


def _digests(pairs: Sequence[Pair]) -> np.ndarray:
    """One row for the sources, and one for the targets."""
    keys = (sentence_key(sentence).encode() for pair in pairs for sentence in pair)
    joined = b"".join(hashlib.blake2b(key, digest_size=8).digest() for key in keys)
    return np.frombuffer(joined, "<i8").reshape(-1, 2).T
