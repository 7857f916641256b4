"""Which examples each step takes. It depends only on the seed and the step, so a run can resume."""

from collections.abc import Iterator, Sequence
from itertools import chain, count, islice

import numpy as np
from numpy.typing import NDArray

from course_lib.data import token_batches

Lengths = Sequence[int] | NDArray[np.int64]


def batches_after(steps: int, lengths: Lengths, tokens: int, seed: int) -> Iterator[list[int]]:
    """The numbers of the examples in each batch, without end."""

    def epoch(number: int) -> list[list[int]]:
        return token_batches(lengths, tokens, np.random.default_rng([seed, number]))

    # Every epoch has the same lengths to sort, and so the same number of batches.
    first, done = divmod(steps, len(epoch(0))) if steps else (0, 0)
    return islice(chain.from_iterable(map(epoch, count(first))), done, None)
