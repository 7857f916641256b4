"""Rebuild: group sentences of similar length under a token budget."""

from collections.abc import Callable, Mapping
from functools import partial
from operator import itemgetter
from typing import Any

from torch import Generator

from course_lib.checks.engine.exercise import Answer, Case, Exercise, Failure, Part, Results
from course_lib.checks.engine.forms import WrongForm, as_data
from course_lib.checks.engine.inputs import case_with, numbers
from course_lib.checks.engine.line_limit import bounded
from course_lib.checks.engine.mistakes import Mistakes
from course_lib.data import token_batches

Batches = list[list[int]]
LENGTHS, INDICES = "batches (as lengths)", "indices (sorted)"


def cases(generator: Generator) -> list[Case]:
    case = case_with("lengths", "max_tokens")
    [length] = numbers(generator, 1, 15, 30)
    return [
        case("equal", "room for exactly two sentences", [5, 5, 5], 10),
        case("equal", "room for two and a bit", [4, 4, 4, 4], 11),
        case("equal", "room for three and a bit", [length] * 14, 3 * length + 2),
        case("mixed", "a long sentence among short ones", [2, 7, 2], 12),
        case("mixed", "short and long sentences in turn", [6, 2, 5, 3], 12),
        case("mixed", "a sentence that could go either way", [4, 3, 4], 8),
        case("mixed", "lengths that rise one by one", [1, 2, 3, 4, 5], 12),
        case("mixed", "many sentences", numbers(generator, 40, 1, 20), 60),
        case("edges", "no sentences", [], 10),
        case("edges", "only sentences that are over the budget", [12, 11], 10),
        case("edges", "one sentence that is over the budget", [3, 12, 10, 3], 10),
        case("edges", "many sentences, some over the budget", numbers(generator, 25, 1, 20), 14),
    ]


def run(answer: Answer, arguments: Mapping[str, Any]) -> Results:
    """Report only what the contract fixes: not the order of ties, of batches or within a batch."""
    lengths = list(arguments["lengths"])  # the answer may sort its copy
    batches = as_data(answer(*arguments.values()), Batches)
    indices = sorted(index for batch in batches for index in batch)
    if not set(indices) <= set(range(len(lengths))):
        if indices == sorted(lengths):
            raise WrongForm(f"You returned {batches}, with lengths in place of indices.")
        raise WrongForm(f"You returned {batches}, and not all of those are indices of `lengths`.")
    return {INDICES: indices, LENGTHS: as_lengths(batches, lengths)}


def as_lengths(batches: Batches, lengths: list[int]) -> Batches:
    return sorted(sorted(lengths[index] for index in batch) for batch in batches)


def places(lengths: list[int]) -> int:
    return len(lengths) * max(lengths)


def keeps_its_promises(case: Case, results: Results) -> Failure | None:
    lengths, max_tokens = case.arguments.values()
    right = fill(lengths, max_tokens)
    evidence = {
        "one right answer": right,
        "the lengths in its batches": as_lengths(right, lengths),
        "the lengths in your batches": results[LENGTHS],
    }
    if results[INDICES] != list(range(len(lengths))):
        evidence["all the indices in your batches"] = results[INDICES]
        return Failure("Every sentence should be in exactly one batch.", evidence)
    for batch in results[LENGTHS]:
        if not batch:
            return Failure("No batch should be empty.", evidence)
        if len(batch) > 1 and places(batch) > max_tokens:
            return Failure(
                f"With its padding, your batch of lengths {batch} takes {places(batch)} places, "
                f"which is over the budget of {max_tokens}.",
                evidence,
            )
    if results[LENGTHS] != as_lengths(right, lengths):
        return Failure("Your batches are not cut in the places that the rule gives.", evidence)
    return None


def fill(
    lengths: list[int],
    max_tokens: int,
    *,
    cost: Callable[[list[int]], int] = places,
    key: Callable[[int], int] = int,
) -> Batches:
    """The batcher, with options for the models of mistakes."""
    batches: Batches = []
    for index in sorted(range(len(lengths)), key=lambda index: key(lengths[index])):
        if not batches or cost([lengths[i] for i in [*batches[-1], index]]) > max_tokens:
            batches.append([])
        batches[-1].append(index)
    return batches


def sorting_in_place(lengths: list[int], max_tokens: int) -> Batches:
    lengths.sort()
    return fill(lengths, max_tokens)


def closing_empty_batches(
    lengths: list[int], max_tokens: int, *, first: bool, last: bool
) -> Batches:
    if not lengths:
        return [[]] * last
    return [[]] * (first and min(lengths) > max_tokens) + fill(lengths, max_tokens)


def needing_a_sentence(first: Callable[[list[int]], int]) -> Answer:
    return lambda lengths, max_tokens: fill(lengths, max_tokens) if first(lengths) else []


MISTAKES = Mistakes("subwords-batches")
wrong_cost = MISTAKES.varying(fill, "cost")

MISTAKES.add(
    "lengths-for-indices",
    "Your batches hold the lengths themselves. The caller needs each sentence's index in "
    "`lengths`, in order to fetch it.",
    error="lengths in place of indices",
)


@MISTAKES.model("index-of-first-equal")
def looking_up_lengths(lengths: list[int], max_tokens: int) -> Batches:
    """Sentences of the same length all get the index of the first of them, as `lengths.index` would
    give. That sentence is then used several times, and the others never."""
    return [[lengths.index(lengths[i]) for i in batch] for batch in fill(lengths, max_tokens)]


MISTAKES.add(
    "last-batch-dropped",
    "The last batch is missing. No sentence comes along to close it, so it is still open when the "
    "loop ends. It holds the longest sentences, which the model would then never see.",
    lambda lengths, max_tokens: fill(lengths, max_tokens)[:-1],
)


@MISTAKES.model("sentence-lost-at-cut")
def losing_one_at_each_cut(lengths: list[int], max_tokens: int) -> Batches:
    """The sentence that does not fit is thrown away. It should be the first of the next batch."""
    batches: Batches = [[]]
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        if (len(batches[-1]) + 1) * lengths[index] > max_tokens:
            batches.append([])
        else:
            batches[-1].append(index)
    return list(filter(None, batches))


MISTAKES.add(
    "exact-fit-refused",
    "You close a batch when the next sentence would bring it to exactly the budget. A batch may "
    "use all of it.",
    lambda lengths, max_tokens: fill(lengths, max_tokens - 1),
)
wrong_cost(
    "room-left-unused",
    "You close a batch while it still has room for the next sentence, as if that sentence were "
    "counted twice.",
    lambda batch: places(batch) + batch[-1],
)
wrong_cost(
    "checked-too-late",
    "Your batches take one sentence too many. You test the batch as it is, and the question is "
    "whether it would still fit with the new sentence in it.",
    lambda batch: places(batch[:-1]),
    lambda batch: places(batch[:-1]) + 1,
)
MISTAKES.add(
    "padding-not-counted",
    "You add up the lengths, which leaves out the padding. Every row of a batch is as long as its "
    "longest, and padding takes as much memory as real tokens do.",
    partial(fill, cost=sum),
    partial(fill, cost=sum, key=lambda length: 0),
)
wrong_cost(
    "size-is-no-product",
    "The size that you test against the budget is not the batch's. Once padded, a batch takes its "
    "own number of rows, with the new sentence, times its longest length.",
    len,
    max,
    lambda batch: len(batch) + batch[-1],
    lambda batch: len(batch) - 1 + batch[-1],
)
wrong_cost(
    "old-width",
    "You test for room with the length of a sentence that is already in the batch. The new one may "
    "be longer, and then every row grows.",
    lambda batch: len(batch) * batch[0],
    lambda batch: len(batch) * batch[-2],
)
MISTAKES.add(
    "not-sorted",
    "You take the sentences in the order given, so short ones are padded to the length of long "
    "ones. It is sorting by length that saves the padding.",
    partial(fill, key=lambda length: 0),
    partial(fill, key=lambda length: 0, cost=lambda batch: len(batch) * batch[-1]),
)
MISTAKES.add(
    "longest-first",
    "You start from the longest sentence. That can be made to work, but it is a different "
    "convention, and cuts in other places. Start from the shortest.",
    partial(fill, key=lambda length: -length),
    partial(fill, key=lambda length: -length, cost=lambda batch: len(batch) * batch[-1]),
)
MISTAKES.add(
    "indices-of-sorted-list",
    "Your indices point into the sorted list. The caller has the sentences in their original "
    "order, and would fetch the wrong ones.",
    lambda lengths, max_tokens: fill(sorted(lengths), max_tokens),
    sorting_in_place,
)
MISTAKES.add(
    "empty-batch",
    "You close a batch that has nothing in it. That can happen before the first sentence, or when "
    "there are none.",
    models=[
        partial(closing_empty_batches, first=first, last=last)
        for first, last in [(True, True), (True, False), (False, True)]
    ],
)
MISTAKES.add(
    "long-sentences-dropped",
    "You leave out sentences that are over the budget. Training code often does, but a translator "
    "has to answer every sentence, so here each gets a batch to itself.",
    lambda lengths, max_tokens: [
        batch for batch in fill(lengths, max_tokens) if lengths[batch[0]] <= max_tokens
    ],
)


@MISTAKES.model("one-list-reused")
def with_one_list(lengths: list[int], max_tokens: int) -> Batches:
    """All your batches are one and the same list. Storing a list does not copy it, so emptying it
    afterwards empties the stored batch too. Each batch needs a new list."""
    batches = fill(lengths, max_tokens)
    return batches[-1:] * len(batches)


@MISTAKES.sign("sentences-repeated")
def repeats_sentences(case: Case, results: Results) -> bool:
    """Some sentences are in several batches. A batch is stored once, when it is closed, and the
    next one starts without its sentences."""
    everything = range(len(case.arguments["lengths"]))
    return set(results[INDICES]) == set(everything) and len(results[INDICES]) > len(everything)


MISTAKES.add(
    "no-sentences",
    "You take it that there is at least one sentence. With none, there is no first or longest, and "
    "the answer is an empty list.",
    models=[needing_a_sentence(first) for first in (itemgetter(0), min, max)],
    error="pop from empty list",
)
wrong_cost(
    "one-in-each-batch",
    "Every sentence gets a batch to itself, even when there is room for more. Check which way "
    "round your test for room is.",
    lambda batch: 10**9,
)
MISTAKES.add(
    "one-flat-list",
    "You return one flat list of indices. Each batch is a list of its own: `append` keeps it so, "
    "where `extend` and `+=` pour its items in.",
    error="type int in place of a list",
)

EXERCISE = Exercise(
    name="budget_batches",
    parts={
        "equal": Part("sentences of one length", 3),
        "mixed": Part("mixed lengths", 4),
        "edges": Part("too long, or none at all", 2),
    },
    cases=cases,
    run=bounded(run),
    reference=token_batches,
    properties=[keeps_its_promises],
    mistakes=MISTAKES,
    forbidden=["token_batches"],
)
