"""Arguments for `layer_norm`, under their descriptions. Several exercises use them."""

from typing import Any

from torch import Generator, Tensor

from course_lib.checks.engine.inputs import floats, in_double, normal, sizes

Arguments = dict[str, Any]
TOLERANCE = 1e-3  # at which the usual eps makes no difference to an ordinary vector


def by_hand(x: Any, eps: float = 1e-5) -> Arguments:
    return {
        "x": floats(x),
        "gain": floats([2, 1, -1, 3]),
        "bias": floats([1, 0, 2, -1]),
        "eps": eps,
    }


def drawn(generator: Generator, *shape: int, scale: float = 3, eps: float = 1e-5) -> Arguments:
    return {
        "x": scale * (normal(generator, *shape) + 0.5),
        "gain": 1 + normal(generator, shape[-1]),
        "bias": normal(generator, shape[-1]),
        "eps": eps,
    }


def ordinary(generator: Generator) -> dict[str, Arguments]:
    """A row for each token, with variances that dwarf eps."""
    tokens, d_model = sizes(generator, 2)
    return {
        "a token with mean 5 and variance 4": by_hand([[7, 7, 3, 3]]),
        "two tokens": by_hand([[7, 7, 3, 3], [4, 0, 0, 0]]),
        "a token in double precision": in_double(by_hand([[7, 7, 3, 3]])),
        "sizes that differ": drawn(generator, tokens + 4, d_model + 4),
        "as many tokens as entries": drawn(generator, 6, 6),
    }


def where_eps_matters(generator: Generator) -> dict[str, Arguments]:
    return {
        "a variance of 4 and an eps of 12": by_hand([[7, 7, 3, 3]], eps=12.0),
        "a token whose entries are all equal": by_hand([[7, 7, 3, 3], [2, 2, 2, 2]], eps=5.0),
        "tiny entries and a tinier eps": drawn(generator, 3, 5, scale=1e-4, eps=1e-8),
    }


def equal_and_inexact() -> Arguments:
    """Which of these round badly depends on the order of the sum, so there are many."""
    x = floats([[3.3 * multiple] * 7 for multiple in range(10, 26)])
    return {"x": x, "gain": floats([1] * 7), "bias": floats([0] * 7), "eps": 1e-5}


def other_shapes(generator: Generator) -> dict[str, Arguments]:
    groups, batch, length, d_model = sizes(generator, 4)
    return {
        "a vector with no leading axis": by_hand([7, 7, 3, 3]),
        "a batch of one sentence": by_hand([[[7, 7, 3, 3], [4, 0, 0, 0]]]),
        "a batch": drawn(generator, batch, length, d_model + 6),
        "three leading axes": drawn(generator, groups, batch, length, d_model + 6),
    }


def lies_along(rows: Tensor, directions: Tensor) -> bool:
    """Whether each row is a multiple of its own direction, and not all of them are 0."""
    rows, directions = rows.double(), directions.double()
    factors = (rows * directions).sum(-1, True) / directions.square().sum(-1, True)
    rest = rows - factors.nan_to_num() * directions
    return bool(rest.abs().max() < TOLERANCE * rows.abs().max())


def centred(x: Tensor) -> Tensor:
    return x - x.mean(dim=-1, keepdim=True)
