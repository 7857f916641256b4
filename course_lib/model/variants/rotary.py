"""Rotary positions (Su et al., 2021): turn queries and keys, so that scores see only distances."""

from collections.abc import Callable

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor, nn

from course_lib.model.attention import scaled_dot_product_attention


def rotate(
    x: Float[Tensor, "... d_k"], position: Int[Tensor, "..."], base: float = 10_000
) -> Float[Tensor, "... d_k"]:
    """Turn each pair of columns by the angle that the sinusoids have at that position."""
    precise = torch.promote_types(x.dtype, torch.float32)  # 16 bits can't hold a large angle
    column = torch.arange(0, x.size(-1), 2, device=x.device, dtype=precise)
    speed = 1 / base ** (column / x.size(-1))
    angle = position[..., None] * speed
    cos, sin = angle.cos().to(x.dtype), angle.sin().to(x.dtype)
    even, odd = x[..., 0::2], x[..., 1::2]
    return torch.stack([even * cos - odd * sin, even * sin + odd * cos], dim=-1).flatten(-2)


class RotaryAttention(nn.Module):
    """Rotate the queries and the keys, but not the values, and then attend as usual."""

    def __init__(
        self,
        attend: Callable[..., tuple[Tensor, Tensor]] = scaled_dot_product_attention,
        base: float = 10_000,
    ) -> None:
        super().__init__()
        self.attend, self.base = attend, base
        self.rotate = rotate  # an attribute, so that yours can replace it

    def forward(
        self,
        query: Float[Tensor, "... queries d_k"],
        key: Float[Tensor, "... keys d_k"],
        value: Float[Tensor, "... keys d_v"],
        mask: Bool[Tensor, "... queries keys"] | None = None,
        *,
        dropout: float = 0.0,
    ) -> tuple[Float[Tensor, "... queries d_v"], Float[Tensor, "... queries keys"]]:
        position = torch.arange(key.size(-2), device=key.device)
        newest = position[-query.size(-2) :]  # with a cache, only the newest tokens ask
        query, key = self.rotate(query, newest, self.base), self.rotate(key, position, self.base)
        return self.attend(query, key, value, mask, dropout=dropout)
