"""Seeded material for cases, unaffected by a notebook's own seed or default dtype."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import torch
from torch import Generator, Tensor

from course_lib.checks.engine.exercise import Case


def case_with(*names: str, **usual: Any) -> Callable[..., Case]:
    """Make cases from a part, a description and the arguments of these names, in order.

    Any other field of a `Case` can be given by keyword, here for all of them or later for one.
    """

    def case(part: str, description: str, *values: Any, **fields: Any) -> Case:
        return Case(part, description, dict(zip(names, values, strict=True)), **usual | fields)

    return case


def sizes(generator: Generator, count: int) -> list[int]:
    """Sizes that all differ and are above 1, so that no mix-up of axes goes unnoticed."""
    return (torch.randperm(count + 2, generator=generator)[:count] + 2).tolist()


def normal(generator: Generator, *shape: int) -> Tensor:
    return torch.randn(shape, generator=generator, dtype=torch.float32)


def floats(numbers: Any) -> Tensor:
    return torch.tensor(numbers, dtype=torch.float32)


def picture(*masks: str) -> Tensor:
    """A batch of masks drawn as text: "#. ##" has two rows, and # is True."""
    return torch.tensor([[[mark == "#" for mark in row] for row in mask.split()] for mask in masks])


def shuffled(generator: Generator, items: Iterable[int]) -> list[int]:
    pool = list(items)
    return [pool[index] for index in torch.randperm(len(pool), generator=generator)]


def numbers(generator: Generator, count: int, lowest: int, highest: int) -> list[int]:
    return torch.randint(lowest, highest + 1, (count,), generator=generator).tolist()


def in_double(arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {name: x.double() if isinstance(x, Tensor) else x for name, x in arguments.items()}


def some_keys(generator: Generator, *shape: int) -> Tensor:
    """A mask in which every row hides at least one key and allows at least one."""
    *rows, keys = shape
    order = normal(generator, *shape).argsort(dim=-1)
    return order < torch.randint(1, keys, (*rows, 1), generator=generator)
