"""Models of mistakes in the table of sines and cosines."""

import torch
from torch import Tensor

from course_lib.checks.engine.exercise import Answer


def variant(
    length: int,
    d_model: int,
    *,
    exponent: Answer = lambda column, d_model: column // 2 * 2 / d_model,
    base: float = 10_000,
    waves: tuple[Answer, Answer] = (torch.sin, torch.cos),
) -> Tensor:
    """Right as it stands. Each model of a mistake replaces one step."""
    column = torch.arange(d_model)
    angle = torch.arange(length)[:, None] / base ** exponent(column, d_model).double()
    return torch.where(column % 2 == 0, waves[0](angle), waves[1](angle)).float()


def afterwards(*changes: Answer, table: Answer = variant) -> list[Answer]:
    return [lambda *shape, change=change: change(table(*shape)) for change in changes]


def sines_first(table: Tensor) -> Tensor:
    return torch.cat([table[:, 0::2], table[:, 1::2]], dim=1)


def whole_pairs(length: int, d_model: int) -> Tensor:
    return variant(length, d_model)[:, : d_model // 2 * 2]


def with_a_last_cosine(length: int, d_model: int) -> Tensor:
    width = d_model + d_model % 2
    return variant(length, width, exponent=lambda column, _: column // 2 * 2 / d_model)


def rounded_up(length: int, d_model: int) -> Tensor:
    return variant(length, d_model + d_model % 2)


def power_divided(length: int, d_model: int, power: int) -> Tensor:
    """The power of the base is taken first, and d_model comes in afterwards."""
    factor = d_model**power
    waves = (lambda angle: (angle * factor).sin(), lambda angle: (angle * factor).cos())
    return variant(length, d_model, exponent=lambda column, _: column // 2 * 2, waves=waves)
