"""Extend: pack whole sentences into rows of one width, with positions that restart.

The answer must not be in the package, so the cases are built around packings that are known to
be the best, and any answer that keeps the contract's promises passes.
"""

from torch import Generator, Tensor

from course_lib.checks.exercise import Case, Exercise, Mistake, Part, Results
from course_lib.checks.exercises.subwords.packing_rules import (
    counts_up,
    given,
    has_few_rows,
    has_the_right_form,
    holds_the_sentences,
    is_end,
    is_first,
    is_real,
    positions_restart,
    sentences_in,
    starts_row,
    tally,
)
from course_lib.checks.exercises.subwords.padding import RAGGED
from course_lib.checks.forms import returns
from course_lib.checks.inputs import numbers
from course_lib.checks.line_limit import bounded


def to_pack(
    part: str,
    description: str,
    sentences: list[list[int]],
    width: int,
    *,
    fewest: int | None = None,
    end_id: int = 2,
    pad_id: int = 1,
) -> Case:
    """`fewest` is the number of rows in the best packing, for a case that limits them."""
    arguments = {"sentences": sentences, "width": width, "end_id": end_id, "pad_id": pad_id}
    return Case(part, description, arguments, context={"fewest": fewest})


def cases(generator: Generator) -> list[Case]:
    def sentences(lengths: list[int]) -> list[list[int]]:
        return [numbers(generator, length, 3, 8) for length in lengths]

    mixed, short = sentences(numbers(generator, 15, 1, 9)), sentences([1] * 15)
    small = [[5], [6, 7, 8], [9, 4]]
    eight_of_each = sentences([1] * 8 + [2] * 8)
    # With their end tokens, a long sentence and two short ones exactly fill a row of 30.
    rows = [[n, 7, 20 - n] for n in numbers(generator, 24, 15, 17)]
    rising = sentences(sorted(length for row in rows for length in row))
    return [
        to_pack("whole", "three sentences", small, 5),
        to_pack("whole", "a sentence that fills its row, twice", [[4, 0, 6], [4, 0, 6], [7]], 4),
        to_pack("whole", "sentences that fit three to a row", short, 6, fewest=5),
        to_pack("whole", "many sentences", mixed, 13, end_id=0, pad_id=9),
        to_pack("positions", "three sentences", small, 11),
        to_pack("positions", "sentences that fit three to a row", short, 7, fewest=5),
        to_pack("positions", "many sentences", mixed, 17, end_id=9, pad_id=0),
        to_pack("tight", "short sentences and then longer ones", eight_of_each, 5, fewest=8),
        to_pack("tight", "long sentences and then shorter ones", eight_of_each[::-1], 5, fewest=8),
        to_pack("tight", "many sentences, shortest first", rising, 30, fewest=24),
        to_pack("tight", "many sentences, longest first", rising[::-1], 30, fewest=24),
    ]


def lacks_end_tokens(case: Case, results: Results) -> bool:
    ids = sorted(id for sentence in case.arguments["sentences"] for id in sentence)
    return sorted(results["tokens"][is_real(case, results)].tolist()) == ids


def splits_sentences(case: Case, results: Results) -> bool:
    stream = results["tokens"][is_real(case, results)].tolist()
    is_cut = any(
        row[-1] not in (case.arguments["end_id"], case.arguments["pad_id"])
        for row in results["tokens"].tolist()
    )
    return is_cut and tally([stream], case) == given(case)


def loses_sentences(case: Case, results: Results) -> bool:
    found = tally(results["tokens"].tolist(), case)
    return found is not None and found < given(case)


def pads_with_zero(case: Case, results: Results) -> bool:
    trailing = (results["tokens"] == 0).flip(1).cumprod(dim=1).flip(1).bool()
    return bool(trailing.any()) and bool(is_real(case, results).all())


def wastes_rows(case: Case, results: Results) -> bool:
    return not holds_the_sentences(case, results) and bool(has_few_rows(case, results))


def has_one_in_each_row(case: Case, results: Results) -> bool:
    return wastes_rows(case, results) and len(results["tokens"]) == given(case).total()


def never_fills_a_row(case: Case, results: Results) -> bool:
    """In this part, a case that limits the rows has sentences of a single id."""
    gaps = (~is_real(case, results)).sum(dim=1)
    return case.part == "whole" and wastes_rows(case, results) and bool((gaps[:-1] == 2).all())


def leaves_usable_gaps(case: Case, results: Results) -> bool:
    if case.part != "tight" or not wastes_rows(case, results):
        return False
    largest_gap = (~is_real(case, results))[:-1].sum(dim=1).max()
    last_row = sentences_in(results["tokens"][-1].tolist(), case) or []
    return all(len(sentence) < largest_gap for sentence in last_row)


def strands_long_sentences(case: Case, results: Results) -> bool:
    if case.part != "tight" or not wastes_rows(case, results):
        return False
    in_each_row = is_end(case, results).sum(dim=1)
    return bool(in_each_row[0] > 1 and (in_each_row[-case.context["fewest"] // 2 :] == 1).all())


def counts_from(case: Case, results: Results, first: Tensor, start: int = 0) -> bool:
    """Whether the positions restart at other places, or from another number, than they should."""
    positions, real = results["positions"], is_real(case, results)
    return (
        case.part == "positions"
        and not holds_the_sentences(case, results)
        and not counts_up(positions, is_first(case, results), real)
        and counts_up(positions - start, first, real)
    )


MISTAKES = [
    Mistake(
        "ragged-rows",
        "The rows that you give to PyTorch differ in length, so they make no rectangle. Print "
        "them: each should have `width` places, counting its end tokens and its padding.",
        "subwords-batches",
        error=RAGGED,
    ),
    Mistake(
        "no-end-tokens",
        "The sentences have no end tokens, so nothing shows where one stops and the next starts.",
        "subwords-batches",
        sign=lacks_end_tokens,
    ),
    Mistake(
        "sentences-split",
        "You join all the sentences and cut wherever a row is full. Language models are often "
        "trained that way, but a translator needs the whole of a sentence in one row.",
        "subwords-batches",
        sign=splits_sentences,
    ),
    Mistake(
        "sentences-lost",
        "Some sentences are in no row. Look at the row that is still open when your loop ends, at "
        "the sentence that does not fit, and at sentences that are given twice.",
        "subwords-batches",
        sign=loses_sentences,
    ),
    Mistake(
        "pad-id-assumed",
        "You fill the rows with 0, whatever `pad_id` is.",
        "subwords-batches",
        sign=pads_with_zero,
    ),
    Mistake(
        "one-in-each-row",
        "Every sentence has a row to itself, which is ordinary padding. Sentences have to share.",
        "subwords-batches",
        sign=has_one_in_each_row,
    ),
    Mistake(
        "exact-fit-refused",
        "Your rows have exactly the room for one more sentence and its end token. A row may be "
        "completely full.",
        "subwords-batches",
        sign=never_fills_a_row,
    ),
    Mistake(
        "gaps-not-revisited",
        "The sentences in your last row would fit in the padding of earlier rows. A row that has "
        "no room for one sentence may still have room for a shorter one.",
        "subwords-batches",
        sign=leaves_usable_gaps,
    ),
    Mistake(
        "short-sentences-first",
        "Your first rows are full of short sentences, and then the long ones are left alone, "
        "beside gaps that only the short ones could have filled.",
        "subwords-batches",
        sign=strands_long_sentences,
    ),
    Mistake(
        "positions-run-on",
        "The positions run on along the row. A sentence would then get other position codes than "
        "it has alone, and the model would not give the same answer for it.",
        "positions-breaking",
        sign=lambda case, results: counts_from(case, results, starts_row(results)),
    ),
    Mistake(
        "positions-from-one",
        "Your positions start from 1. The first row of the position table is number 0.",
        "positions-sinusoids",
        sign=lambda case, results: counts_from(case, results, is_first(case, results), start=1),
    ),
    Mistake(
        "restart-at-end-token",
        "Your positions restart one token too early. The end token is the last of its own "
        "sentence, and not the first of the next.",
        "subwords-batches",
        sign=lambda case, results: counts_from(
            case, results, is_end(case, results) | starts_row(results)
        ),
    ),
]

EXERCISE = Exercise(
    name="pack_sentences",
    parts={
        "whole": Part("whole sentences that share rows", 6),
        "positions": Part("positions", 5),
        "tight": Part("few rows, whatever the lengths", 6),
    },
    cases=cases,
    run=bounded(returns("tokens", "positions")),
    properties=[has_the_right_form, holds_the_sentences, has_few_rows, positions_restart],
    mistakes=MISTAKES,
)
