"""Rebuild: scaled dot-product attention, with and without a mask."""

from functools import partial

from torch import Generator, Tensor

from course_lib.checks.engine.exercise import Case, Exercise, Failure, Part, Tensors
from course_lib.checks.engine.forms import returns
from course_lib.checks.engine.inputs import floats, in_double, normal, picture, sizes, some_keys
from course_lib.checks.engine.values import close
from course_lib.checks.exercises.attention import scores
from course_lib.checks.exercises.attention.dot_product_mistakes import MISTAKES
from course_lib.model import causal_mask, scaled_dot_product_attention

backward = partial(Case, "training", gradients=True, tolerance=1e-3)


def cases(generator: Generator) -> list[Case]:
    batch, heads, queries, keys, d_k, d_v = sizes(generator, 6)

    def drawn(*leading: int) -> Tensors:
        return {
            "query": normal(generator, *leading, queries + 1, d_k + 1),
            "key": normal(generator, *leading, keys + 1, d_k + 1),
            "value": normal(generator, *leading, keys + 1, d_v + 1),
        }

    def masked(*shape: int) -> Tensors:
        return {"mask": some_keys(generator, *shape, keys + 1)}

    small = {
        "query": floats([[2, 0, 0, 0], [0, 2, 2, 0]]),
        "key": floats([[1, 0, 0, 0], [0, 1, 0, 0], [2, 1, 1, 0]]),
        "value": floats([[10], [20], [40]]),
    }
    double = in_double(small)
    square = {name: normal(generator, 5, 5) for name in small}
    pair = scores.two_of_each(small | {"query": small["query"] / 2})
    padded = {"mask": picture("###", "##.")}
    one_each = {"mask": picture("##. .##")[0]}
    every_key = {"mask": picture("### ###")[0]}

    def extreme(description: str, first_column: list[int], **mask: Tensor) -> Case:
        key = floats([[first, index, 0, 0] for index, first in enumerate(first_column)])
        arguments = {"query": floats([[64, 2, 0, 0]]), "key": key, "value": small["value"]}
        return Case("extreme", description, arguments | mask, tolerance=2e-3)

    not_last = picture("##.")[0]
    opposed = {
        "query": floats([[100, 0, 0, 0], [-100, 0, 0, 0]]),
        "key": floats([[-60, 0, 0, 0], [-59.96875, 0, 0, 0], [60, 0, 0, 0]]),
        "value": small["value"],
        "mask": picture("##. ##.")[0],
    }
    return [
        Case("plain", "two queries and three keys", small),
        Case("plain", "two queries and three keys in double precision", double | {"mask": None}),
        Case("plain", "a sequence whose sizes all differ", drawn()),
        Case("plain", "a sequence whose sizes are all the same", square),
        Case("batched", "a batch of two", pair),
        Case("batched", "a batch", drawn(batch)),
        Case("batched", "a batch with several heads", drawn(batch, heads)),
        Case("batched", "a batch of one", drawn(1)),
        Case("masked", "two queries that each have one key hidden", small | one_each),
        Case("masked", "a mask that hides nothing", small | every_key),
        Case("masked", "a mask in double precision", double | one_each),
        Case("masked", "a causal mask", square | {"mask": causal_mask(5)}),
        Case("masked", "a mask with no pattern", drawn() | masked(queries + 1)),
        Case("broadcast", "a batch of two, one of them padded", pair | padded),
        Case("broadcast", "a batch with a padding mask", drawn(batch) | masked(batch, 1)),
        Case("broadcast", "a batch that shares one mask", drawn(batch) | masked(queries + 1)),
        Case("broadcast", "heads that share a mask", drawn(batch, heads) | masked(batch, 1, 1)),
        extreme("scores near 2,000", [64, 64, 64]),
        extreme("scores near 2,000 and a hidden key", [64, 64, 64], mask=not_last),
        extreme("scores near -2,000 and a hidden key", [-64, -64, 0], mask=not_last),
        extreme("a hidden key with a score near 2,000", [0, 0, 64], mask=not_last),
        Case("extreme", "two queries at opposite ends of the range", opposed, tolerance=2e-3),
        backward("a backward pass", small),
        backward("a backward pass with a mask", drawn() | masked(queries + 1)),
    ]


def weights_are_a_blend(case: Case, results: Tensors) -> Failure | None:
    weights, mask = results["weights"], case.arguments.get("mask")
    if mask is not None and (weights * ~mask).abs().max() > 1e-9:
        return Failure("A key that the mask hides should have a weight of 0.")
    if (weights < 0).any() or ((weights.sum(dim=-1) - 1).abs() > 2e-3).any():
        return Failure("Each query's weights should be at least 0 and add up to 1.")
    if not close(results["output"], weights @ case.arguments["value"], 1e-2):
        return Failure("The output should be the values blended by the weights that you return.")
    return None


EXERCISE = Exercise(
    name="scaled_dot_product_attention",
    parts={
        "plain": Part("one sequence, no mask", 4),
        "batched": Part("leading axes", 2),
        "masked": Part("with a mask", 4),
        "broadcast": Part("masks that broadcast", 2),
        "extreme": Part("extreme scores", 2),
        "training": Part("gradients", 2),
    },
    cases=cases,
    run=returns("output", "weights"),
    reference=scaled_dot_product_attention,
    properties=[weights_are_a_blend],
    mistakes=MISTAKES,
    forbidden=[
        "scaled_dot_product_attention",
        "_scaled_dot_product_attention_math",
        "multi_head_attention_forward",
        "flex_attention",
        "masked_softmax",
    ],
)
