"""Rebuild: stack rows of ids into one rectangle."""

import torch
from torch import Generator, Tensor

from course_lib.checks.engine.exercise import Case, Exercise, Part, Results
from course_lib.checks.engine.forms import returns
from course_lib.checks.engine.inputs import numbers, sizes
from course_lib.checks.engine.line_limit import bounded
from course_lib.checks.engine.mistakes import Mistakes

Rows = list[list[int]]
# PyTorch's errors for rows of different lengths
RAGGED = "expected sequence of length|expects each tensor to be equal size|must match the existing"


def cases(generator: Generator) -> list[Case]:
    def case(part: str, description: str, rows: Rows, pad_id: int) -> Case:
        return Case(part, description, {"rows": rows, "pad_id": pad_id}, any_dtype=part == "values")

    uneven = [numbers(generator, length, 0, 8) for length in sizes(generator, 5)]
    return [
        case("values", "a short row and a longer one", [[7], [4, 0, 6]], 1),
        case("values", "a longest row in the middle", [[5, 4], [8, 6, 7, 4], [9]], 2),
        case("values", "several rows", uneven, 9),
        case("ids", "a short row and a longer one", [[7], [4, 0, 6]], 1),
        case("ids", "rows that need no padding", [[4, 5], [6, 7], [8, 9]], 0),
        case("ids", "a single row", [[50_001, 3]], 0),
    ]


def padded(rows: Rows, pad_id: int, width: int | None = None) -> Tensor:
    width = width or max(map(len, rows))
    return torch.tensor([(row + [pad_id] * width)[:width] for row in rows])


MISTAKES = Mistakes("subwords-batches")
MISTAKES.add(
    "pad-id-assumed",
    "You pad with a fixed number, such as 0, whatever `pad_id` is. In many vocabularies 0 is a "
    "real token, and the padding mask would not hide it.",
    models=[lambda rows, _, fixed=fixed: padded(rows, fixed) for fixed in (0, 1, -1)],
)
MISTAKES.add(
    "padded-in-front",
    "You put the padding in front. Language models often do, but it is a different convention: it "
    "moves a sentence's tokens to other positions, and our model numbers them from the start of "
    "the row.",
    lambda rows, pad_id: padded([row[::-1] for row in rows], pad_id).flip(1),
)
MISTAKES.add(
    "rows-cut-short",
    "Your rectangle is too narrow, and the longest row loses tokens. It has to be as wide as the "
    "row with the most ids, wherever that row is.",
    lambda rows, pad_id: padded(rows, pad_id, len(rows[0])),
    lambda rows, pad_id: padded(rows, pad_id, len(rows[-1])),
    lambda rows, pad_id: padded(rows, pad_id, min(map(len, rows))),
    lambda rows, pad_id: padded(rows, pad_id, len(max(rows))),
    lambda rows, pad_id: padded(rows, pad_id)[:, :-1],
    lambda rows, pad_id: padded(rows, pad_id, len(rows)),
)
MISTAKES.add(
    "too-wide",
    "Your rectangle is wider than the longest row, which should need no padding.",
    lambda rows, pad_id: padded(rows, pad_id, max(map(len, rows)) + 1),
    lambda rows, pad_id: padded(rows, pad_id, max(map(max, rows))),
)
MISTAKES.add(
    "ragged-rows",
    "The rows that you give to PyTorch still differ in length, so they make no rectangle. Print "
    "them: each should be as long as the row with the most ids.",
    error=RAGGED,
)
MISTAKES.add(
    "rows-reordered",
    "You sort the rows by length. The caller pairs each row with its translation by its number, so "
    "they have to stay in order.",
    lambda rows, pad_id: padded(sorted(rows, key=len), pad_id),
    lambda rows, pad_id: padded(sorted(rows, key=len, reverse=True), pad_id),
)
MISTAKES.add(
    "rows-missing",
    "Your tensor holds only one of the rows. Look for a `return`, or a step that stores the row, "
    "on the wrong side of the loop.",
    lambda rows, pad_id: padded(rows, pad_id)[:1],
    lambda rows, pad_id: padded(rows, pad_id)[-1:],
)
MISTAKES.add(
    "rows-end-to-end",
    "You join the rows end to end, as `cat` and `extend` do. They should lie one under another, "
    "along a new axis.",
    lambda rows, pad_id: padded(rows, pad_id).flatten(),
)
MISTAKES.add(
    "length-first",
    "You have a column for each sentence. That is a different convention: in this course the batch "
    "is the first axis.",
    lambda rows, pad_id: padded(rows, pad_id).T,
)
MISTAKES.add(
    "ids-not-int64",
    "The numbers are right, but their dtype is not. Ids pick rows of the embedding, so they are "
    "whole numbers. `torch.Tensor`, `zeros` and `ones` make floats unless told otherwise.",
    lambda rows, pad_id: padded(rows, pad_id).float(),
)


@MISTAKES.sign("ids-not-copied")
def loses_ids(case: Case, results: Results) -> bool:
    """The shape is right, but some rows do not hold their own ids. Check that your loop reaches
    every row, and writes each into its own row alone."""
    rows = zip(case.arguments["rows"], results["tokens"].tolist(), strict=True)
    return not all(set(given) <= set(yours) for given, yours in rows)


@MISTAKES.sign("filled-with-other-ids")
def fills_with_other_ids(case: Case, results: Results) -> bool:
    """The rows begin rightly, but what fills them out is not `pad_id`. A row's own ids go into its
    first places only, and the padding into all the rest."""
    rows = list(zip(case.arguments["rows"], results["tokens"].tolist(), strict=True))
    filling = {id for given, yours in rows for id in yours[len(given) :]}
    starts_right = all(yours[: len(given)] == given for given, yours in rows)
    return starts_right and not filling <= {case.arguments["pad_id"]}


EXERCISE = Exercise(
    name="pad_rows",
    parts={"values": Part("the rectangle", 2), "ids": Part("ids that a model can take", 2)},
    cases=cases,
    run=bounded(returns("tokens")),
    reference=padded,
    mistakes=MISTAKES,
    forbidden=["pad", "pad_sequence", "to_padded_tensor"],
)
