"""Extend: set projection weights by hand, so that attention looks up a payload by name.

Many sets of weights work, so the judge tries them out and compares them with nothing.
"""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Generator, Tensor

from course_lib.checks.engine.exercise import Case, Exercise, Failure, Part, Sign, Tensors
from course_lib.checks.engine.forms import returns
from course_lib.checks.engine.inputs import sizes
from course_lib.checks.engine.mistakes import Mistakes
from course_lib.model import scaled_dot_product_attention

PARTS = {
    "found": Part("the wanted position gets the most weight", 5),
    "sharp": Part("it gets at least 0.999", 3),
    "copied": Part("the output is its payload", 4),
}


def cases(generator: Generator) -> list[Case]:
    width, names = sizes(generator, 2)
    return [
        table(generator, part, *shape)
        for part in PARTS
        for shape in [(3, 2), (names + 5, width), (4, 4), (200, 1)]
    ]


def table(generator: Generator, part: str, names: int, width: int) -> Case:
    """Every name once, in a random order. Positions form a ring, each wanting the next one."""
    name = F.one_hot(torch.randperm(names, generator=generator))
    payload = torch.randint(-9, 10, (names, width), generator=generator).double() / 10
    payload[:, 0] = torch.linspace(-1, 1, names)
    source = torch.arange(names).roll(-1)
    context = {
        "x": torch.cat([name, payload, name[source]], dim=1),
        "source": source,
        "payload": payload[source],
    }
    description = f"{names} names with payloads of width {width}"
    return Case(part, description, {"names": names, "width": width}, context=context)


def attend(case: Case, results: Tensors) -> tuple[Tensor, Tensor]:
    query, key, value = (case.context["x"] @ matrix.double() for matrix in results.values())
    return scaled_dot_product_attention(query, key, value)


def shapes_fit(case: Case, results: Tensors) -> Failure | None:
    d_model, width = case.context["x"].size(1), case.arguments["width"]
    query, key, value = shapes = [tuple(matrix.shape) for matrix in results.values()]
    if len(query) != 2 or query[0] != d_model or 0 in query or key != query:
        statement = f"w_query and w_key should both have shape ({d_model}, d_k)."
    elif value != (d_model, width):
        statement = f"w_value should have shape {(d_model, width)}."
    elif not all(matrix.isfinite().all() for matrix in results.values()):
        return Failure("The weights should be finite numbers.", results, well_formed=False)
    else:
        return None
    yours = ", ".join(str(shape) for shape in shapes)
    return Failure(f"{statement} Your three shapes are {yours}.", well_formed=False)


def looks_up(case: Case, results: Tensors) -> Failure | None:
    output, weights = attend(case, results)
    x, source, payload = case.context.values()
    on_weights = {"x": x, "expected attention": F.one_hot(source), "your attention": weights}
    if not favours(weights, source):
        statement = "Each position should give its largest weight to the one whose name it wants."
        return Failure(statement, on_weights)
    if case.part == "sharp" and is_blurred(case, results):
        least = weights.amax(dim=-1).min()
        statement = f"The wanted position should get a weight of at least 0.999, not {least:.6f}."
        return Failure(statement, on_weights)
    if case.part == "copied" and not (output - payload).abs().max() <= 0.01:
        statement = "Each output should be within 0.01 of the wanted position's payload."
        return Failure(statement, {"x": x, "expected output": payload, "your output": output})
    return None


def favours(weights: Tensor, positions: Tensor) -> bool:
    top = weights.topk(2)
    clear_lead = top.values[:, 0] > top.values[:, 1] + 1e-9
    return torch.equal(top.indices[:, 0], positions) and bool(clear_lead.all())


def attends_to(positions: Callable[[Tensor], Tensor]) -> Sign:
    def sign(case: Case, results: Tensors) -> bool:
        return favours(attend(case, results)[1], positions(case.context["source"]))

    return sign


def is_blurred(case: Case, results: Tensors) -> bool:
    _, weights = attend(case, results)
    return favours(weights, case.context["source"]) and bool(weights.amax(dim=-1).min() < 0.999)


def has_shapes(test: Callable[[list[tuple[int, ...]], int, int], bool]) -> Sign:
    """A sign in three matrices. `test` takes their shapes, d_model and the payload's width."""

    def sign(case: Case, results: Tensors) -> bool:
        shapes = [tuple(matrix.shape) for matrix in results.values()]
        sizes = case.context["x"].size(1), case.arguments["width"]
        return all(len(shape) == 2 for shape in shapes) and test(shapes, *sizes)

    return sign


MISTAKES = Mistakes("soft-lookup")


@MISTAKES.sign("uniform")
def is_uniform(case: Case, results: Tensors) -> bool:
    """All the keys get the same score, so each output is the average of all the values. A dot
    product is large only when the query and the key use the same columns."""
    return bool(attend(case, results)[1].std(dim=-1).max() < 1e-9)


MISTAKES.add(
    "attends-to-itself",
    "Each position finds itself, as happens when the query and the key are made from the same "
    "field. A query says what a position wants, and a key says what it is.",
    sign=attends_to(lambda source: torch.arange(len(source))),
)
MISTAKES.add(
    "query-and-key-swapped",
    "Each position finds the one that wants it, instead of the one that it wants. Your query and "
    "key have each other's jobs.",
    sign=attends_to(lambda source: source.argsort()),
)
MISTAKES.add(
    "too-soft",
    "The wanted position comes first, but the others keep too much of the weight. The softmax is "
    "only as sharp as the gap between the scores, after their division by √d_k.",
    section="softmax",
    sign=is_blurred,
)


@MISTAKES.sign("wrong-value", part="copied")
def copies_something_else(case: Case, results: Tensors) -> bool:
    """Your attention finds the right position, but the value that it brings back is not that
    position's payload. What is brought back depends on `w_value` alone."""
    return favours(attend(case, results)[1], case.context["source"])


@MISTAKES.sign("wanted-avoided")
def avoids_the_wanted(case: Case, results: Tensors) -> bool:
    """The wanted position gets the least weight, so a match lowers the score. It should raise
    it."""
    return favours(-attend(case, results)[1].clamp(min=1e-300).log(), case.context["source"])


@MISTAKES.sign("payload-in-the-scores", part="found")
def matches_on_the_payload(case: Case, results: Tensors) -> bool:
    """Your query or key reads the payload's columns, which say nothing about names. The fields come
    in this order: my name, my payload, the name I want."""
    names, width = case.arguments.values()
    return any(results[name][names : names + width].any() for name in ("w_query", "w_key"))


MISTAKES.add(
    "matrices-transposed",
    "A matrix is transposed. All three multiply `x` from the right, so each has a row for every "
    "column of `x`.",
    section="attention-equation",
    misshapen=has_shapes(
        lambda shapes, d_model, width: any(x[1] == d_model != x[0] for x in shapes)
    ),
)
MISTAKES.add(
    "d_model-miscounted",
    "Your matrices have the wrong number of rows. A vector holds two names and a payload, and each "
    "of its numbers needs a row.",
    section="attention-equation",
    misshapen=has_shapes(lambda shapes, d_model, width: d_model not in shapes[0]),
)
MISTAKES.add(
    "value-width",
    "Your values do not have the payload's width, so the output cannot be the payload alone.",
    misshapen=has_shapes(
        lambda shapes, d_model, width: shapes[2][0] == d_model and shapes[2][1] != width
    ),
)

EXERCISE = Exercise(
    name="lookup_weights",
    parts=PARTS,
    cases=cases,
    run=returns("w_query", "w_key", "w_value"),
    properties=[shapes_fit, looks_up],
    mistakes=MISTAKES,
)
