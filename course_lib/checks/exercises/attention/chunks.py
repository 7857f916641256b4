"""Extend: attention over keys that arrive a chunk at a time, in a fixed amount of memory.

The answer must not be in the package. Everything here works on all the keys at once, which is the
one thing that an answer may not do.
"""

from collections.abc import Callable, Mapping
from functools import partial
from itertools import accumulate
from typing import Any

import torch
from torch import Generator, Tensor

from course_lib.checks.engine.exercise import Answer, Case, Exercise, Failure, Part, Sign, Tensors
from course_lib.checks.engine.forms import WrongForm, kind_of
from course_lib.checks.engine.inputs import floats, normal, sizes
from course_lib.checks.engine.mistakes import Mistakes, varying
from course_lib.checks.engine.values import close, count_numbers, leaves, same_direction
from course_lib.checks.exercises.attention import chunk_weights
from course_lib.checks.exercises.attention.chunk_weights import Shift, apart, together
from course_lib.checks.exercises.attention.scores import scaled

LONG = 1000  # more keys than a summary of them needs numbers, at the sizes used here

Weigh = Callable[[list[Tensor]], Tensor]  # from each chunk's scores to weights for all their keys


def cases(generator: Generator) -> list[Case]:
    batch, heads, queries, d_k, d_v = sizes(generator, 5)

    def drawn(part: str, description: str, leading: tuple[int, ...], chunks: list[int]) -> Case:
        query = 2 * normal(generator, *leading, queries, d_k)
        key, value = (normal(generator, *leading, sum(chunks), width) for width in (d_k, d_v))
        return stream(part, description, query, key, value, chunks)

    one = floats([[2, 0, 0, 0]])  # its scores are the first column of the keys
    opposed = torch.cat([one, -one])

    def by_hand(part: str, description: str, scores: list[int], query: Tensor = one) -> Case:
        key = floats([[score, 0, 0, 0] for score in scores])
        value = floats([[10], [20], [30], [40]])
        key, value = (each.to(query).repeat(*query.shape[:-2], 1, 1) for each in (key, value))
        return stream(part, description, query, key, value, [2, 1, 1])

    rising = floats([[score, 0, 0, 0] for score in range(LONG + 1)])
    near_1000 = [1000, 1001, 1003, 1002]
    return [
        by_hand("single", "one query whose scores are 0, 1, 3 and 2", [0, 1, 3, 2]),
        by_hand("single", "one query in double precision", [0, 1, 3, 2], one.double()),
        drawn("single", "chunks of equal size", (), [3, 3, 3]),
        drawn("single", "chunks of different sizes", (), [1, 8, 2, 5]),
        drawn("single", "a long stream", (), [1, LONG // 2, LONG // 2]),
        by_hand("batched", "a batch of two", [0, 1, 3, 2], opposed[:, None]),
        drawn("batched", "a batch", (batch,), [4, 1, 3]),
        drawn("batched", "a batch with several heads", (batch, heads), [2, 9, 3]),
        drawn("batched", "a long stream in a batch", (2,), [1, LONG]),
        by_hand("extreme", "scores near 1,000", near_1000),
        by_hand("extreme", "scores near -1,000", [-1000, -1001, -999, -1002]),
        by_hand("extreme", "scores near -3,000", [-3000, -2999, -2997, -2998]),
        by_hand("extreme", "scores that leap up", [0, 1, 1000, 1001]),
        by_hand("extreme", "a chunk whose scores lie far apart", [-1000, 1000, 999, 0]),
        by_hand("extreme", "scores that drop", [1000, 1001, -1000, 1000]),
        by_hand("extreme", "two queries whose scores lie far apart", near_1000, opposed),
        by_hand("extreme", "two sequences whose scores lie far apart", near_1000, opposed[:, None]),
        stream("extreme", "a long stream of rising scores", one, rising, rising.cos(), [1, LONG]),
    ]


def stream(
    part: str, description: str, query: Tensor, key: Tensor, value: Tensor, chunks: list[int]
) -> Case:
    """A case in which the keys and values are handed over in chunks of these sizes."""
    arguments = {"query": query, "key": key, "value": value, "chunk sizes": chunks}
    return Case(part, description, arguments, outputs(arguments, together), tolerance=2e-3)


def outputs(arguments: Mapping[str, Any], weigh: Weigh) -> Tensors:
    query, key, value, chunks = arguments.values()
    scores = list(scaled(query, key).split(chunks, dim=-1))
    return {
        f"output after chunk {number}": weigh(scores[:number]) @ value[..., :seen, :]
        for number, seen in enumerate(accumulate(chunks), start=1)
    }


def run(answer: Answer, arguments: Mapping[str, Any]) -> Tensors:
    query, key, value, chunks = arguments.values()
    results, state_sizes = {}, []
    state = other_state = None
    pieces = zip(key.split(chunks, dim=-2), value.split(chunks, dim=-2), strict=True)
    for number, (keys, values) in enumerate(pieces, start=1):
        output, state = _as_pair(answer(query, keys, values, state))
        results[f"output after chunk {number}"] = output.clone()
        state_sizes.append(_size_of(state))
        # A second stream in between spoils anything that is remembered outside the state.
        _, other_state = _as_pair(answer(query.clone(), keys.clone(), -values, other_state))
    return results | {"state sizes": torch.tensor(state_sizes)}


def _as_pair(returned: object) -> tuple[Tensor, object]:
    match returned:
        case (Tensor() as output, state):
            return output, state
    raise WrongForm(
        f"Your function should return (output, state), but it returned {kind_of(returned)}."
    )


def _size_of(state: object) -> int:
    for _, leaf in leaves(state):
        if not isinstance(leaf, Tensor | int | float | None):
            raise WrongForm(
                "The state should be made of tensors and numbers, in a tuple, list or dictionary, "
                f"but it holds {kind_of(leaf)}."
            )
    return count_numbers(state)


def state_is_a_summary(case: Case, results: Tensors) -> Failure | None:
    counts, keys = results["state sizes"], case.arguments["key"].size(-2)
    evidence = {"numbers in your state after each chunk": counts}
    if len(counts.unique()) > 1:
        return Failure("The state should be the same size after every chunk.", evidence)
    if LONG <= keys <= counts.max():
        statement = f"The state should be a summary, but it has room for all {keys:,} keys."
        return Failure(statement, evidence)
    return None


def agreements(case: Case, results: Tensors, weigh: Weigh) -> list[bool]:
    """For each chunk, whether the output is what these weights would give."""
    theirs = outputs(case.arguments, weigh)
    return [close(results[name], output, case.tolerance) for name, output in theirs.items()]


def weighs_like(*ways: Weigh) -> Sign:
    def sign(case: Case, results: Tensors) -> bool:
        is_right = all(agreements(case, results, together))
        return not is_right and any(all(agreements(case, results, way)) for way in ways)

    return sign


def shifts_like(*shifts: Shift) -> Sign:
    return weighs_like(
        *(lambda scores, x=x: chunk_weights.shifted(scores, x).softmax(-1) for x in shifts)
    )


MISTAKES = Mistakes("softmax")


@MISTAKES.sign("state-grows")
def keeps_everything(case: Case, results: Tensors) -> bool:
    """Your state gets larger with every chunk, so it saves no memory. It has to be a summary of the
    keys and values seen so far, and not a copy of them."""
    return bool((results["state sizes"].diff() > 0).all())


MISTAKES.add(
    "latest-chunk-only",
    "Each output attends to the latest chunk alone. The earlier keys have to keep their share of "
    "the weight, and the state is the only way to remember them.",
    sign=weighs_like(partial(apart, share=lambda chunk, scores: chunk is scores[-1])),
)
MISTAKES.add(
    "softmax-for-each-chunk",
    "You take a softmax inside each chunk and then add or average the results. A chunk's share of "
    "the weight should depend on its scores: one with a strong match deserves more.",
    sign=weighs_like(
        partial(apart, share=lambda chunk, scores: 1),
        partial(apart, share=lambda chunk, scores: 1 / len(scores)),
        partial(apart, share=lambda chunk, scores: chunk.numel() / together(scores).numel()),
    ),
)
MISTAKES.add(
    "shifts-disagree",
    "Different chunks are shifted by different amounts, and then added as if they were not. A "
    "shift cancels out of a softmax only when every score in the row has had the same one.",
    sign=shifts_like(
        lambda own, highest: highest, lambda own, highest: own, lambda own, highest: own - highest
    ),
)
MISTAKES.add(
    "one-sum-left-behind",
    "When the shift changes, you move one of your two sums over to it and leave the other. A shift "
    "cancels only if it is the same above and below the line.",
    sign=weighs_like(*varying(chunk_weights.one_sum_shifted, "above", True, False)),
)


@MISTAKES.sign("no-scale", section="attention-scale")
def is_not_scaled(case: Case, results: Tensors) -> bool:
    """The chunks are combined correctly, but the dot products are not divided by √d_k."""
    root = case.arguments["query"].size(-1) ** 0.5
    return weighs_like(partial(together, factor=root))(case, results)


@MISTAKES.sign("overflow", part="extreme")
def overflows(case: Case, results: Tensors) -> bool:
    """Ordinary scores work, but extreme ones give infinity or 0 / 0. For every query, and in
    whatever order its scores come, no exponential may overflow and not all may round to 0."""
    return not all(each.isfinite().all() for each in results.values())


@MISTAKES.sign("another-scale", section="attention-scale")
def has_another_scale(case: Case, results: Tensors) -> bool:
    """The chunks are combined correctly, but the dot products have the wrong scale. They should be
    divided by √d_k, once."""
    d_k, d_v = (case.arguments[name].size(-1) for name in ("key", "value"))
    factors = [d_k**-0.5, d_k, (d_k / d_v) ** 0.5]
    return weighs_like(*varying(together, "factor", *factors))(case, results)


MISTAKES.add(
    "rescaled-the-wrong-way",
    "When the shift rises, your stored sums grow. Exponentials get smaller when more is subtracted "
    "from their scores, so your factor is upside down.",
    sign=shifts_like(lambda own, highest: 2 * highest),
)
MISTAKES.add(
    "not-finite-from-the-start",
    "The very first chunk gives NaN or infinity, on ordinary scores. Work through it with your "
    "starting values: infinity times 0, infinity less infinity and 0 / 0 are all NaN.",
    sign=lambda case, results: not results["output after chunk 1"].isfinite().all(),
)


@MISTAKES.sign("total-not-carried", part="single")
def loses_the_total(case: Case, results: Tensors) -> bool:
    """Your sum of weighted values is right, and so is the first chunk. After that, what you divide
    by is not the total over all the keys so far."""
    return goes_wrong_later(case, results) and has_the_wrong_total(case, results)


@MISTAKES.sign("wrong-total", part="single")
def has_the_wrong_total(case: Case, results: Tensors) -> bool:
    """Your sum of weighted values is right, but even in the first chunk you do not divide it by the
    total of the weights. Look at the division, the axis of the total, and what it starts from."""
    is_wrong = not all(agreements(case, results, together))
    pairs = [(results[name], right) for name, right in case.right.items()]
    return is_wrong and all(same_direction(*pair, case.tolerance) for pair in pairs)


@MISTAKES.sign("state-misread", part="single")
def goes_wrong_later(case: Case, results: Tensors) -> bool:
    """The first chunk is right, so the fault is in what you carry over: the earlier keys come back
    with the wrong weight. Check that all of it is in the state, up to date and not yet divided, and
    that you unpack it in the order in which you pack it."""
    first, *later = agreements(case, results, together)
    return first and not all(later)


@MISTAKES.misshapen("shapes-not-lined-up", error="The size of tensor a", part="single")
def has_another_shape(case: Case, results: Tensors) -> bool:
    """Two of your tensors do not line up. A total or a largest score is taken along the keys, and
    keeps that axis so that it can broadcast. The keys and the values enter by matrix products."""
    return any(results[x].shape != right.shape for x, right in case.right.items())


MISTAKES.add(
    "pair-swapped",
    "You return the state first. The order is the output and then the state.",
    error=r"returned a tuple of \((tuple|list|dict), Tensor\)",
)
MISTAKES.add(
    "state-required",
    "Your code assumes that there is a state. For the first chunk, it is None.",
    error="cannot unpack non-iterable NoneType|'NoneType' object is not subscriptable",
)
MISTAKES.add(
    "leading-axes",
    "One sequence works, and a batch does not. Some step counts its axes from the front, reverses "
    "them all or drops one, and there may be any number in front of the last two.",
    section="attention-equation",
    error="RuntimeError|IndexError|ValueError",
    sign=lambda case, results: not all(agreements(case, results, together)),
    misshapen=has_another_shape,
    part="batched",
)

EXERCISE = Exercise(
    name="attend_to_chunk",
    parts={
        "single": Part("one sequence", 8),
        "batched": Part("leading axes", 3),
        "extreme": Part("extreme scores", 5),
    },
    cases=cases,
    run=run,
    properties=[state_is_a_summary],
    mistakes=MISTAKES,
)
