"""A model that is only a table, so that a search over it can be followed by hand."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from course_lib.checks.engine.exercise import Answer, Mistake
from course_lib.checks.engine.mistakes import Mistakes

Row = dict[int, float]  # the probability of each token that can come next
Table = dict[tuple[int, ...], Row]  # by the tokens written so far, without the start token

VOCAB_SIZE = 10
STRAY = 9  # what the model likes best after an end token
MOST_PREFIXES = 3000


class SearchError(Exception):
    """The search used the model wrongly, or would not stop."""


class ToyModel:
    """Gives next-token logits from one table, or from one for each sentence of a batch.

    A prefix that is not listed gets the row `otherwise`, by default a certain end token. The
    model raises once a prefix has more than `patience` tokens, and gives `why_stop` as the reason.
    """

    def __init__(
        self,
        *tables: Table,
        otherwise: Row | None = None,
        start_id: int = 1,
        end_id: int = 2,
        patience: int = 60,
        why_stop: str = "The search has run far past max_length.",
    ) -> None:
        self.tables, self.otherwise = tables, otherwise or {end_id: 1.0}
        self.past_the_end = {STRAY: 0.7, end_id: 0.3}
        self.start_id, self.end_id = start_id, end_id
        self.patience, self.why_stop = patience, why_stop
        self.prefixes_seen = 0

    def __call__(self, prefixes: Tensor) -> Tensor:
        rows = self._read(prefixes)
        self.prefixes_seen += len(rows)
        if len(rows[0]) > self.patience:
            raise SearchError(self.why_stop)
        if self.prefixes_seen > MOST_PREFIXES:
            self.prefixes_seen = 0  # so that the next experiment can use this model
            raise SearchError(f"The search has asked about more than {MOST_PREFIXES:,} prefixes.")
        logits = [self._logits(prefix[1:], index) for index, prefix in enumerate(rows)]
        return torch.tensor(logits, dtype=torch.float32)

    def log_probability(self, tokens: Sequence[int]) -> float:
        return sum(_log(self._row(tokens[:n]).get(token, 0)) for n, token in enumerate(tokens))

    def __repr__(self) -> str:
        lines = []
        for index, table in enumerate(self.tables):
            label = f"sentence {index}, " if len(self.tables) > 1 else ""
            lines += [(f"{label}after {[self.start_id, *key]}", row) for key, row in table.items()]
        lines += [("past an end token", self.past_the_end), ("after anything else", self.otherwise)]
        width = max(len(label) for label, _ in lines)
        heading = f"{'prefix':<{width}}  next token: probability"
        return "\n".join([heading, *(f"{label:<{width}}  {row}" for label, row in lines)])

    def _logits(self, written: Sequence[int], sentence: int) -> list[float]:
        """Log-probabilities plus a constant that depends on the prefix, as a real model's are."""
        row, constant = self._row(written, sentence), 2 * math.cos(sum(written))
        return [_log(row.get(token, 0)) + constant for token in range(VOCAB_SIZE)]

    def _row(self, written: Sequence[int], sentence: int = 0) -> Row:
        if self.end_id in written:
            return self.past_the_end
        return self.tables[sentence % len(self.tables)].get(tuple(written), self.otherwise)

    def _read(self, prefixes: object) -> list[list[int]]:
        if not isinstance(prefixes, Tensor) or prefixes.dim() != 2 or not prefixes.numel():
            raise SearchError("next_logits takes a tensor of shape (rows, length), not empty.")
        if prefixes.dtype not in (torch.int64, torch.int32):
            raise SearchError(f"next_logits takes integer ids, not {prefixes.dtype}.")
        if len(self.tables) not in (1, len(prefixes)):
            raise SearchError(f"next_logits needs a row for each of {len(self.tables)} sentences.")
        rows = prefixes.tolist()
        if any(row[0] != self.start_id for row in rows):
            raise SearchError(f"A prefix does not begin with the start token, {self.start_id}.")
        return rows


def _log(probability: float) -> float:
    return math.log(probability) if probability else -math.inf


JOINED_WRONGLY = Mistake(
    "tokens-not-a-column",
    "The new tokens do not fit onto the prefixes. They have to be a column, with a row for each "
    "prefix, and be joined along the axis of the positions.",
    "decoding-greedy",
    error="must have same number of dimensions|Sizes of tensors must match|zero-dimensional tensor",
)


def misuses(without_limit: Answer) -> list[Mistake]:
    """Mistakes that any search can make, and that the model's own errors give away."""
    mistakes = Mistakes("decoding-greedy")
    mistakes.add(
        "no-limit",
        "Your search goes on for as long as the model writes no end token. A confused model may "
        "never write one, which is why there is a length limit.",
        without_limit,
        section="decoding-stopping",
        error="SearchError: The search has run far past",
    )
    mistakes.add(
        "prefix-incomplete",
        "You give the model something that does not begin with `start_id`. This model keeps no "
        "cache, so it needs the whole prefix every time, and not only the newest token.",
        error="SearchError: A prefix does not begin",
    )
    mistakes.add(
        "prefixes-not-a-table",
        "You give the model something other than a tensor with a row for each prefix. It needs two "
        "axes even for one prefix, and cannot be asked when none is left.",
        error="SearchError: next_logits takes a tensor",
    )
    mistakes.add(
        "floats-for-ids",
        "Your prefixes hold floats. Either they start as floats, as `ones` and `zeros` do, or you "
        "append a token's score in place of its index.",
        error="SearchError: next_logits takes integer ids",
    )
    mistakes.add(
        "logits-have-two-axes",
        "You index a tensor along an axis that it lacks. This model gives logits for the next "
        "token alone, so they have no axis for positions.",
        error="too many indices for tensor of dimension 2",
    )
    mistakes.append(JOINED_WRONGLY)
    return mistakes
