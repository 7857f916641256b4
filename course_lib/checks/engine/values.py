"""Look inside and compare values: tensors, plain data, and lists and dicts of them."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor


def leaves(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Everything inside nested lists, tuples and dicts, each with a name such as "pairs[0]"."""
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from leaves(item, f"{path}[{key!r}]" if path else str(key))
    elif isinstance(value, list | tuple):
        for index, item in enumerate(value):
            yield from leaves(item, f"{path}[{index}]")
    else:
        yield path, value


def count_numbers(value: Any) -> int:
    return sum(leaf.numel() if isinstance(leaf, Tensor) else 1 for _, leaf in leaves(value))


def close(actual: Any, expected: Any, tolerance: float) -> bool:
    """Whether shapes and values agree. NaN agrees with NaN, which matters for known mistakes."""
    if isinstance(actual, Tensor) or isinstance(expected, Tensor):
        return (
            isinstance(actual, Tensor)
            and isinstance(expected, Tensor)
            and actual.shape == expected.shape
            and _close_tensors(actual, expected, tolerance)
        )
    if isinstance(actual, Mapping) and isinstance(expected, Mapping):
        return actual.keys() == expected.keys() and all(
            close(actual[key], expected[key], tolerance) for key in expected
        )
    if isinstance(actual, list | tuple) and isinstance(expected, list | tuple):
        return len(actual) == len(expected) and all(
            close(*pair, tolerance) for pair in zip(actual, expected, strict=True)
        )
    if isinstance(actual, float) and isinstance(expected, float):
        both_nan = math.isnan(actual) and math.isnan(expected)
        return both_nan or math.isclose(actual, expected, rel_tol=tolerance)
    return bool(actual == expected)


def same_direction(one: Tensor, other: Tensor, tolerance: float) -> bool:
    """Whether the vectors along the last axis point the same way, whatever their lengths."""
    return close(F.normalize(one, dim=-1), F.normalize(other, dim=-1), tolerance)


def differs_by_a_factor(actual: Tensor, expected: Tensor) -> bool:
    """Whether one is the other times a positive number that is not 1."""
    factor = float((actual * expected).sum() / expected.square().sum())
    return factor > 0 and abs(factor - 1) > 1e-3 and close(actual / factor, expected, 1e-2)


def _close_tensors(actual: Tensor, expected: Tensor, tolerance: float) -> bool:
    if not (actual.is_floating_point() or expected.is_floating_point()):
        tolerance = 0  # ids and counts are exact, however large
    one, other = (
        (each.real if each.is_complex() else each).double() for each in (actual, expected)
    )
    return torch.allclose(one, other, rtol=tolerance, atol=tolerance / 10, equal_nan=True)
