"""The properties of an answer to `alibi_attention`.

They compare the weights of neighbouring keys with those of the library's plain attention.
"""

import torch
from torch import Tensor

from course_lib.checks.engine.exercise import Case, Failure, Tensors
from course_lib.checks.engine.values import close
from course_lib.model import causal_mask, scaled_dot_product_attention


def plain_weights(case: Case, scale: float | None = None) -> Tensor:
    inputs = [case.arguments[name] for name in ("query", "key", "value")]
    return scaled_dot_product_attention(*inputs, scale=scale)[1]


def allowed(case: Case) -> Tensor:
    mask = case.arguments.get("mask")
    shape = (*case.arguments["query"].shape[:-1], case.arguments["key"].size(-2))
    return (torch.tensor(True) if mask is None else mask).expand(shape)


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
