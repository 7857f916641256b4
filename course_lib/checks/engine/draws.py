"""Judge random draws, such as dropout's, without knowing how an answer made them."""

import math
from contextlib import AbstractContextManager

import torch
from torch import Tensor

ENOUGH = 500  # entries, from which to judge chances


def unnoticed_draws() -> AbstractContextManager[None]:
    """For random numbers that are no fault of the answer's, which feedback would point out."""
    return torch.random.fork_rng(devices=[])


def is_plausible(events: Tensor, chance: float) -> bool:
    return could_come_up(int(events.sum()), events.numel(), chance)


def could_come_up(events: int, draws: int, chance: float) -> bool:
    """Honest draws miss by six deviations too rarely to matter."""
    return abs(events / draws - chance) <= 6 * math.sqrt(chance * (1 - chance) / draws)


def uneven_draws(dropped: Tensor, rate: float) -> str | None:
    """What is wrong with the pattern of dropped entries, if it is large enough to tell."""
    if dropped.numel() < ENOUGH:
        return None
    if not is_plausible(dropped, rate):
        wanted = f"About {rate:.0%}" if rate else "None"
        return f"{wanted} of the entries should be dropped, but {dropped.float().mean():.0%} were."
    if shares_draws(dropped):
        return "Each entry should be dropped or kept independently of the others."
    return None


def shares_draws(dropped: Tensor) -> bool:
    repeats = any(not dropped.diff(dim=axis).any() for axis in range(dropped.dim()))
    return repeats and bool(dropped.any()) and not dropped.all()


def drops_some(dropped: Tensor) -> bool:
    """A few entries could all survive by luck."""
    return dropped.numel() < ENOUGH or bool(dropped.any())


def are_scaled_up_alike(ratios: Tensor) -> bool:
    """Dropout multiplies all that it keeps by one number above 1."""
    return bool(ratios.min() > 1.001 and ratios.max() < ratios.min() * 1.001)
