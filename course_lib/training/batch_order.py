"""Which examples each step takes. It depends only on the seed and the step, so a run can resume."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from course_lib.data import token_batches


class BatchOrder:
    def __init__(self, lengths: Sequence[int] | NDArray[np.int64], tokens: int, seed: int) -> None:
        self.lengths, self.tokens, self.seed = lengths, tokens, seed
        self._shuffle(epoch=0)

    def __getitem__(self, step: int) -> list[int]:
        """The numbers of the examples to learn from after `step` updates."""
        # Every epoch has the same lengths to sort, and so the same number of batches.
        epoch, number = divmod(step, len(self.batches))
        if epoch != self.epoch:
            self._shuffle(epoch)
        return self.batches[number]

    def _shuffle(self, epoch: int) -> None:
        rng = np.random.default_rng([self.seed, epoch])
        self.epoch, self.batches = epoch, token_batches(self.lengths, self.tokens, rng)
