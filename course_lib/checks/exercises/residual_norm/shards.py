"""Extend: a vector's mean and variance, from those of its shards.

Each case is made from a whole vector, which the answer never sees and the judge measures directly.
"""

from collections.abc import Callable

import torch
from torch import Generator, Tensor

from course_lib.checks.engine.exercise import Case, Exercise, Part, Sign, Tensors
from course_lib.checks.engine.forms import returns
from course_lib.checks.engine.inputs import floats, normal, sizes
from course_lib.checks.engine.mistakes import Mistakes, is_right
from course_lib.checks.engine.values import close


def cases(generator: Generator) -> list[Case]:
    batch, length, count = sizes(generator, 3)
    four, six = floats([[0, 2, 5, 9]]), floats([[0, 2, 4, 4, 10, 10]])
    tokens, deep = 3 * normal(generator, length, 4 * count), normal(generator, batch, length, 15)
    apart = four + floats([[9001], [-9001]])
    return [
        split("equal", "the vector [0, 2, 5, 9] in two halves", four, [2, 2]),
        split("equal", "the same halves in double precision", four.double(), [2, 2]),
        split("equal", "several tokens in four shards", tokens, [count] * 4),
        split("equal", "two shards with the same mean", floats([[1, 7, 2, 6]]), [2, 2]),
        split("equal", "two shards with no spread inside", floats([[1, 1, 7, 7]]), [2, 2]),
        split("unequal", "the vector [0, 2, 4, 4, 10, 10], cut after two entries", six, [2, 4]),
        split("unequal", "a shard with one entry", tokens, [1, count, 3 * count - 1]),
        split("unequal", "a single shard", tokens, [4 * count]),
        split("batched", "a vector with no leading axis", six[0], [2, 4]),
        split("batched", "a batch", deep, [5, 1, 7, 2]),
        split("batched", "a batch of one token", deep[:1, :1], [5, 10]),
        split("far", "the vector [0, 2, 5, 9] plus 9,001", four + 9001, [2, 2]),
        split("far", "one token near 9,000 and one near -9,000", apart, [2, 2]),
        split("far", "several tokens near -9,000", tokens - 9000, [count, 3 * count]),
        split(
            "far", "double precision, near 900 million", tokens.double() + 9e8, [count, 3 * count]
        ),
    ]


def split(part: str, description: str, x: Tensor, counts: list[int]) -> Case:
    shards = x.double().split(counts, dim=-1)
    each = [statistics(shard) for shard in shards]
    arguments = {
        "counts": torch.tensor(counts).to(x),
        "means": torch.stack([shard["mean"] for shard in each], dim=-1).to(x),
        "variances": torch.stack([shard["variance"] for shard in each], dim=-1).to(x),
    }
    expected = {name: value.to(x) for name, value in statistics(x.double()).items()}
    tolerance = 1e-2 if part == "far" else 1e-3
    return Case(part, description, arguments, expected, {"shards": shards}, tolerance)


def statistics(x: Tensor, correction: int = 0) -> Tensors:
    return {"mean": x.mean(dim=-1), "variance": x.var(dim=-1, correction=correction)}


def has_variance_of(
    case: Case, results: Tensors, pieces: list[Tensor], correction: int = 0
) -> bool:
    variance = statistics(torch.cat(pieces, dim=-1), correction)["variance"]
    return close(results["variance"], variance, case.tolerance)


def has_only_the_mean_right(case: Case, results: Tensors) -> bool:
    return is_right(case, results, "mean") and not is_right(case, results, "variance")


def fails_only_with(spread: Callable[[Case], Tensor]) -> Sign:
    """A sign must fit every failed case, and for each kind of spread there is a case without it."""
    return lambda case, results: (
        case.part == "equal" and has_only_the_mean_right(case, results) and bool(spread(case).any())
    )


MISTAKES = Mistakes("residual-layer-norm")


@MISTAKES.sign("shard-means-ignored")
def sees_only_within(case: Case, results: Tensors) -> bool:
    """Your variance is right only if all the shards have the same mean. Each shard measured its
    entries from its own mean, and they now have to be measured from the whole one. If you do allow
    for that, remember that distances cancel unless they are squared."""
    centred = [shard - shard.mean(dim=-1, keepdim=True) for shard in case.context["shards"]]
    return has_variance_of(case, results, centred)


@MISTAKES.sign("shard-variances-ignored")
def sees_only_between(case: Case, results: Tensors) -> bool:
    """Your variance is right only if the entries within each shard are all equal. The spread inside
    the shards counts too."""
    shards = case.context["shards"]
    flattened = [shard.mean(dim=-1, keepdim=True).expand_as(shard) for shard in shards]
    return has_variance_of(case, results, flattened)


@MISTAKES.sign("divided-by-one-less", section="residual-norm-details", part="equal")
def divides_by_one_less(case: Case, results: Tensors) -> bool:
    """Somewhere you divide by one less than a count, as `var` does unless told otherwise. Every
    variance here divides by the count itself."""
    means, right = case.arguments["means"], case.right["variance"]
    excess = means.var(dim=-1) - means.var(dim=-1, correction=0)
    in_one_place = close(results["variance"], right + excess, case.tolerance)
    return in_one_place or has_variance_of(case, results, case.context["shards"], correction=1)


@MISTAKES.sign("counts-ignored", part="unequal")
def ignores_counts(case: Case, results: Tensors) -> bool:
    """Your mean gives every shard the same weight. It is every entry that should count the same,
    and some shards have more entries than others."""
    plain_mean = case.arguments["means"].mean(dim=-1)
    return close(results["mean"], plain_mean, case.tolerance)


@MISTAKES.sign("digits-lost", part="far")
def loses_digits(case: Case, results: Tensors) -> bool:
    """Your variance is right near 0, and wrong when the same vector is moved far away. That happens
    when a small result is found as the difference of two huge numbers, whose last digits have
    already been rounded off. The definition subtracts first and squares after."""
    # This part is diagnosed only after the same vectors have passed without the offset.
    return close(results["mean"], case.right["mean"], 1e-6)


@MISTAKES.sign("deviation-returned")
def returns_the_deviation(case: Case, results: Tensors) -> bool:
    """You return the standard deviation. The variance is its square, and takes no root."""
    squared = {"variance": results["variance"].square()}
    return has_only_the_mean_right(case, results) and is_right(case, squared, "variance")


@MISTAKES.sign("wrong-total")
def divides_by_another_total(case: Case, results: Tensors) -> bool:
    """You divide a sum by the wrong number, or by none. A sum in which each shard counts as often
    as it has entries is divided by the number of entries in the whole vector."""
    name = "variance" if is_right(case, results, "mean") else "mean"
    entries, shards = case.arguments["counts"].sum(), len(case.arguments["counts"])
    return not is_right(case, results, name) and any(
        is_right(case, {name: results[name] * factor}, name)
        for factor in (1 / entries, shards / entries, entries / shards, 1 / shards, shards)
    )


@MISTAKES.sign("counts-ignored-in-variance", part="unequal")
def misweighs_the_variance(case: Case, results: Tensors) -> bool:
    """Your variance is right only for shards of equal size. In every one of its terms, as in the
    mean, a shard has to count as often as it has entries."""
    return len(case.arguments["counts"]) > 1 and has_only_the_mean_right(case, results)


MISTAKES.add(
    "spread-within-miscounted",
    "Your variance is right when the shards have no spread inside them, so the fault is in what "
    "you do with `variances`. Each is an average of squares already.",
    sign=fails_only_with(lambda case: case.arguments["variances"]),
)
MISTAKES.add(
    "spread-between-miscounted",
    "Your variance is right when the shards have the same mean, so the fault is in the term for "
    "how far their means lie from the whole one. Check its square, its sign and its weight.",
    sign=fails_only_with(lambda case: case.arguments["means"].diff()),
)
MISTAKES.add(
    "one-leading-axis-assumed",
    "You are right when there is a row for each vector, and not with more or fewer leading axes. "
    "However many there are, the shards are the last.",
    error="RuntimeError|IndexError|ValueError",
    part="batched",
)
MISTAKES.add(
    "axes-do-not-line-up",
    "Two of your tensors do not line up. Broadcasting matches axes from the end, where `means` has "
    "its shards, and a result that was summed over the shards has lost that axis.",
    error="must match the size of tensor",
)
MISTAKES.add(
    "summed-over-tokens",
    "Your results do not have one number for each vector. The shards are the last axis, and the "
    "only one to sum over. With no axis, a sum takes in all the vectors at once.",
    misshapen=lambda case, results: any(
        results[name].shape not in (right.shape, (*right.shape, 1))
        for name, right in case.right.items()
    ),
)

EXERCISE = Exercise(
    name="merge_shards",
    parts={
        "equal": Part("shards of equal size", 4),
        "unequal": Part("shards of any sizes", 3),
        "batched": Part("leading axes", 1),
        "far": Part("means far from 0", 3),
    },
    cases=cases,
    run=returns("mean", "variance"),
    mistakes=MISTAKES,
)
