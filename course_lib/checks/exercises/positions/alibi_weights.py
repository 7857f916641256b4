"""What the weights of an answer to `alibi_attention` show: its properties, and signs of mistakes.

They compare the weights of neighbouring keys with those of the library's plain attention.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from course_lib.checks.engine.exercise import Case, Failure, Sign, Tensors
from course_lib.checks.engine.values import close
from course_lib.model import causal_mask, scaled_dot_product_attention


def plain_weights(case: Case, scale: float | None = None) -> Tensor:
    inputs = [case.arguments[name] for name in ("query", "key", "value")]
    return scaled_dot_product_attention(*inputs, scale=scale)[1]


def allowed(case: Case) -> Tensor:
    mask = case.arguments.get("mask")
    shape = (*case.arguments["query"].shape[:-1], case.arguments["key"].size(-2))
    return (torch.tensor(True) if mask is None else mask).expand(shape)


def with_mask(case: Case, mask: Tensor | None) -> Case:
    return replace(case, arguments={**case.arguments, "mask": mask})


def approaching(case: Case) -> Tensor:
    """For each query and each step from one key to the next: 1 if it comes nearer, else -1."""
    queries, keys = allowed(case).shape[-2:]
    return torch.where(causal_mask(keys)[-queries:, 1:], 1, -1)


def moves_by(case: Case, amounts: Tensor, steps: Tensor | float) -> bool:
    """Whether, from each allowed key to the next, the amounts change by so many slopes."""
    wanted = steps * case.arguments["slopes"].view(-1, 1, 1)
    both = allowed(case)[..., 1:] & allowed(case)[..., :-1]
    return bool(((amounts.diff() - wanted)[both].abs() < 1e-3).all())


def gain(case: Case, results: Tensors, scale: float | None = None) -> Tensor:
    """What has been added to the scores, apart from a constant for each query."""
    return (results["weights"] / plain_weights(case, scale)).log()


def is_all_ones(totals: Tensor) -> bool:
    return close(totals, torch.ones_like(totals), 1e-3)


def is_attention(case: Case, results: Tensors) -> Failure | None:
    weights, output, value = results["weights"], results["output"], case.arguments["value"]
    shapes = (*allowed(case).shape[:-1], value.size(-1)), tuple(allowed(case).shape)
    if (output.shape, weights.shape) != shapes or {output.dtype, weights.dtype} != {value.dtype}:
        statement = f"The results should be {value.dtype}, of shapes {shapes[0]} and {shapes[1]}."
        return Failure(statement, results, well_formed=False)
    if not (weights[~allowed(case)].abs() <= 1e-9).all():
        return Failure("A key that the mask hides should have a weight of 0.")
    if (weights < 0).any() or not is_all_ones(weights.sum(dim=-1)):
        return Failure("Each query's weights should be at least 0 and add up to 1.")
    if not torch.allclose(output, weights @ value, atol=1e-3):
        return Failure("The output should be the values blended by the weights that you return.")
    return None


def each_step_costs_a_slope(case: Case, results: Tensors) -> Failure | None:
    if moves_by(case, gain(case, results), approaching(case)):
        return None
    weights = {"plain attention's weights": plain_weights(case), "yours": results["weights"]}
    return Failure(
        "Compared with plain attention, a key's weight should shrink by a factor of exp(slope) "
        "for each step that it lies further from the query.",
        {} if case.expected else weights,
    )


def steps_of(*patterns: Callable[[Case], Tensor | float]) -> Sign:
    """A sign: the weights follow one of these patterns of steps, and not the right one."""
    return lambda case, results: (
        bool(each_step_costs_a_slope(case, results))
        and any(moves_by(case, gain(case, results), pattern(case)) for pattern in patterns)
    )


def counted_from_zero(case: Case) -> Tensor:
    queries, keys = allowed(case).shape[-2:]
    return torch.where(causal_mask(keys)[:queries, 1:], 1, -1)


def scaled_with_the_scores(case: Case) -> Tensor:
    return approaching(case) / math.sqrt(case.arguments["key"].size(-1))


def scaled_by(*scales: Callable[[int, int, int], float]) -> Sign:
    """A sign: the bias is right, given one of these scales for the heads, d_k and d_v."""

    def sign(case: Case, results: Tensors) -> bool:
        _, heads, _, d_k = case.arguments["key"].shape
        d_v = case.arguments["value"].size(-1)
        gains = (gain(case, results, scale(heads, d_k, d_v)) for scale in scales)
        is_wrong = bool(each_step_costs_a_slope(case, results))
        return is_wrong and any(moves_by(case, each, approaching(case)) for each in gains)

    return sign


def shares_along_another_axis(case: Case, results: Tensors) -> bool:
    *others, along_keys = (is_all_ones(results["weights"].sum(dim=axis)) for axis in range(4))
    return any(others) and not along_keys


def comes_after_the_softmax(case: Case, results: Tensors) -> bool:
    weights = results["weights"]
    if case.part != "single" or not (weights.sum(dim=-1) < 0.999).any():
        return False
    changes = [weights - plain_weights(case), gain(case, results)]
    return any(moves_by(case, change, approaching(case)) for change in changes)


def ignores_the_mask(case: Case, results: Tensors) -> bool:
    unmasked = with_mask(case, None)
    return (
        not is_attention(unmasked, results)
        and not each_step_costs_a_slope(unmasked, results)
        and not allowed(case).all()
    )


def masks_too_late(case: Case, results: Tensors) -> bool:
    weights, has_hidden = results["weights"], ~allowed(case).all(dim=-1)
    totals = weights.sum(dim=-1)
    return (
        is_all_ones(totals[~has_hidden])
        and bool((totals[has_hidden] < 0.999).any() and not weights[~allowed(case)].any())
        and not each_step_costs_a_slope(case, results)
    )


def leaks_when_scores_are_low(case: Case, results: Tensors) -> bool:
    return case.part == "low" and bool((results["weights"][~allowed(case)] > 0).any())


def inverts_the_mask(case: Case, results: Tensors) -> bool:
    """A query with no hidden key is left with none at all, so its weights could be anything."""
    weights, hidden = results["weights"], ~allowed(case)
    totals = (weights * hidden).sum(dim=-1)[hidden.any(dim=-1)]
    follows_the_inverse = not each_step_costs_a_slope(with_mask(case, hidden), results)
    return bool(hidden.any()) and is_all_ones(totals) and follows_the_inverse


def hidden_keys_take_all(case: Case, results: Tensors) -> bool:
    weights, hidden = results["weights"], ~allowed(case)
    has_hidden = hidden.any(dim=-1)
    totals = (weights * hidden).sum(dim=-1)[has_hidden].nan_to_num(1)
    # The other queries are unharmed, unlike when the mask is multiplied by infinity.
    return bool(hidden.any()) and is_all_ones(totals) and is_all_ones(weights[~has_hidden].sum(-1))


def fills_with_an_ordinary_score(case: Case, results: Tensors) -> bool:
    """The hidden keys then weigh the same, or differ by a bias that comes afterwards."""
    weights, hidden = results["weights"], ~allowed(case)
    inverse = with_mask(case, hidden)
    return (
        bool(hidden.any() and (weights[hidden] > 0).all())
        and not each_step_costs_a_slope(case, results)
        and any(moves_by(inverse, weights.log(), steps) for steps in (0, approaching(case)))
    )


def squared(case: Case) -> Tensor:
    """From one key to the next, the square of the distance changes by an odd number."""
    keys = allowed(case).size(-1)
    return 2 * (torch.arange(keys)[:, None] - torch.arange(1, keys)) + 1


def one_step_out(case: Case, step: int) -> Tensor:
    keys = allowed(case).size(-1)
    return torch.where(torch.arange(keys)[:, None] + step >= torch.arange(1, keys), 1, -1)


def near_the_start(sign: Sign) -> Sign:
    """For a mistake that makes the bias so steep that far keys' weights round to 0."""

    def cropped(case: Case, results: Tensors) -> bool:
        inputs = {name: case.arguments[name][..., :4, :] for name in ("query", "key", "value")}
        short = replace(case, arguments={**case.arguments, **inputs})
        return sign(short, {"weights": results["weights"][..., :4, :4]})

    return cropped


def as_if_slopes_were(*ways: Callable[[Tensor], Tensor]) -> Sign:
    def sign(case: Case, results: Tensors) -> bool:
        given = case.arguments
        others = (replace(case, arguments={**given, "slopes": x(given["slopes"])}) for x in ways)
        is_wrong = bool(each_step_costs_a_slope(case, results))
        return is_wrong and any(not each_step_costs_a_slope(x, results) for x in others)

    return sign


def has_the_right_weights(case: Case, results: Tensors) -> bool:
    return is_all_ones(results["weights"].sum(-1)) and not each_step_costs_a_slope(case, results)


def returns_scores(case: Case, results: Tensors) -> bool:
    return has_the_right_weights(case, {"weights": results["weights"].softmax(-1)})
