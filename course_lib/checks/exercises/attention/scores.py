"""Rebuild: the scaled dot product of every query with every key."""

import math

import torch
from torch import Generator, Tensor

from course_lib.checks.engine.exercise import Answer, Case, Exercise, Mistake, Part, Tensors
from course_lib.checks.engine.forms import returns
from course_lib.checks.engine.inputs import floats, in_double, normal, sizes
from course_lib.checks.engine.mistakes import Mistakes, compares
from course_lib.checks.engine.values import differs_by_a_factor


def cases(generator: Generator) -> list[Case]:
    batch, heads, queries, keys, d_k = sizes(generator, 5)

    def case(part: str, description: str, *leading: int, shape: tuple[int, int, int]) -> Case:
        query = normal(generator, *leading, shape[0], shape[2])
        key = normal(generator, *leading, shape[1], shape[2])
        return Case(part, description, {"query": query, "key": key}, gradients=part == "training")

    by_hand = {"query": floats([[1, 1, 1, 1]]), "key": floats([[1, 0, 0, 0], [1, 2, 3, 0]])}
    double = in_double(by_hand)
    uneven = (queries, keys, d_k)
    return [
        Case("single", "one query and two keys of width 4", by_hand),
        Case("single", "one query and two keys in double precision", double),
        case("single", "a sequence whose sizes all differ", shape=(queries + 1, keys + 1, d_k + 1)),
        case("single", "a sequence whose sizes are all the same", shape=(5, 5, 5)),
        Case("batched", "a batch of two", two_of_each(by_hand)),
        case("batched", "a batch", batch, shape=uneven),
        case("batched", "a batch with several heads", batch, heads, shape=uneven),
        case("batched", "a batch of one, with one query", 1, shape=(1, 3, 5)),
        case("training", "a backward pass", shape=uneven),
    ]


def two_of_each(tensors: Tensors) -> Tensors:
    """A batch that is small enough to follow by hand. Its second entry is its first, doubled."""
    return {name: torch.stack([tensor, 2 * tensor]) for name, tensor in tensors.items()}


def scaled(query: Tensor, key: Tensor) -> Tensor:
    return query @ key.mT / math.sqrt(query.size(-1))


def with_product(product: Answer) -> Answer:
    return lambda query, key: product(query, key) / math.sqrt(query.size(-1))


def are_rescaled(yours: Tensor, right: Tensor) -> bool:
    """Each may be scores or the logarithms of weights, which differ by a constant for each row."""
    return differs_by_a_factor(*(each - each.mean(-1, keepdim=True) for each in (yours, right)))


# The next exercise makes the same mistakes, and builds its own models from these.
MISTAKES = Mistakes("attention-scale")
wrong_product = MISTAKES.modelled_by(with_product)
MISTAKES.add(
    "no-scale",
    "The dot products are not scaled. Their variance grows with d_k, so with wide keys the softmax "
    "puts nearly all its weight on one of them and its gradients vanish.",
    lambda query, key: query @ key.mT,
)
MISTAKES.add(
    "divided-by-d_k",
    "Your dot products end up divided by d_k: either the root is missing, or you scale twice. d_k "
    "is their variance, and it is the standard deviation that has to be divided out.",
    lambda query, key: query @ key.mT / query.size(-1),
)
MISTAKES.add(
    "multiplied-by-scale",
    "You multiply by √d_k. Dot products already grow with the width of the keys, and the scale is "
    "there to undo that growth.",
    lambda query, key: scaled(query, key) * query.size(-1),
)
MISTAKES.add(
    "scaled-by-length",
    "Your scale comes from the number of queries or keys. It should come from d_k, the number of "
    "terms in each dot product, which is the width of one query or key.",
    lambda query, key: query @ key.mT / math.sqrt(key.size(-2)),
    lambda query, key: query @ key.mT / math.sqrt(query.size(-2)),
)
MISTAKES.add(
    "rounded-down",
    "You divide with `//`, which rounds every score down to a whole number.",
    lambda query, key: scaled(query, key).floor(),
)
MISTAKES.add(
    "root-of-everything",
    "You take the root of the whole fraction. Only d_k is under it.",
    lambda query, key: (query @ key.mT / query.size(-1)).sqrt(),
)
MISTAKES.add(
    "root-of-a-number",
    "`torch.sqrt` takes a tensor, and the size of an axis is a plain Python number.",
    error=r"sqrt\(\): argument 'input'.* must be Tensor",
)


MISTAKES.cite("attention-equation")
wrong_product(
    "keys-not-transposed",
    "The keys are not transposed. A matrix product pairs rows on the left with columns on the "
    "right, so each key has to be a column before it can meet each query.",
    lambda query, key: query @ key,
)
wrong_product(
    "keys-reshaped",
    "You reshape the keys instead of transposing them. The shape comes out right, but the numbers "
    "stay in their old order, so each column mixes pieces of different keys.",
    lambda query, key: query @ key.reshape(key.mT.shape),
)
MISTAKES.add(
    "queries-and-keys-swapped",
    "Your scores have a row for each key and a column for each query. Every later step expects a "
    "row for each query.",
    lambda query, key: scaled(key, query),
)
wrong_product(
    "leading-axes",
    "Your transpose suits one particular number of axes. There may be any number of batch and head "
    "axes in front, so count from the end and swap the last two alone.",
    lambda query, key: query @ key.T,
    lambda query, key: query @ key.t(),
    lambda query, key: query @ key.transpose(0, 1),
    lambda query, key: query @ key.transpose(1, 2),
)
wrong_product(
    "entry-by-entry",
    "You multiply the queries and keys entry by entry, as `*` does. Every query has to meet every "
    "key, and that is a matrix product.",
    lambda query, key: query * key.mT,
    lambda query, key: query * key,
    lambda query, key: (query * key).sum(-1),
)
wrong_product(
    "queries-transposed",
    "You transpose the queries. They should stay as rows, and it is the keys that become columns.",
    lambda query, key: query.mT @ key,
    lambda query, key: query.mT @ key.mT,
)
ANOTHER_SCALE = (
    "Your scores are the right dot products with the wrong scale. Print your divisor. It should "
    "be √d_k, where d_k is the size of the last axis of the query in this call."
)

EXERCISE = Exercise(
    name="attention_scores",
    parts={
        "single": Part("one sequence", 3),
        "batched": Part("leading axes", 2),
        "training": Part("gradients", 1),
    },
    cases=cases,
    run=returns("scores"),
    reference=scaled,
    mistakes=[
        *MISTAKES,
        Mistake(
            "softmax-included",
            "You return weights. The scores are what goes into the softmax, which comes later.",
            "attention-equation",
            models=[lambda query, key: scaled(query, key).softmax(-1)],
        ),
        Mistake(
            "another-scale",
            ANOTHER_SCALE,
            "attention-scale",
            sign=compares("scores", differs_by_a_factor),
        ),
    ],
    forbidden=["scaled_dot_product_attention"],
)
