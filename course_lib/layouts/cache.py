"""The key-value cache: what attention has worked out for earlier tokens, kept for later ones."""

from functools import partial
from typing import Any

from jaxtyping import Bool, Float
from torch import Tensor

from course_lib.model import merge_heads, split_heads


class KeyValueCache:
    """Each layer's keys and values so far, for one batch of texts."""

    def __init__(self) -> None:
        self.length = 0  # the model adds to this once every layer has had its turn
        self.keys: dict[int, Tensor] = {}
        self.values: dict[int, Tensor] = {}
        # The model's own notes.
        self.real: Tensor | None = None  # False at padding
        self.filled_by: object = None

    def extend(
        self,
        layer: int,
        key: Float[Tensor, "batch heads new d_k"],
        value: Float[Tensor, "batch heads new d_v"],
    ) -> tuple[Float[Tensor, "batch heads length d_k"], Float[Tensor, "batch heads length d_v"]]:
        """Keep the new tokens' keys and values, and return those of all the tokens."""
        return self._write(self.keys, layer, key), self._write(self.values, layer, value)

    def _write(self, store: dict[int, Tensor], layer: int, new: Tensor) -> Tensor:
        batch, heads, count, width = new.shape
        start, end = self.length, self.length + count
        if start == 0 or store[layer].size(2) < end:
            # Leave room to spare, or the whole cache would be copied for each token.
            larger = new.new_empty(batch, heads, 2 * end, width)
            if start:
                larger[:, :, :start] = store[layer][:, :, :start]
            store[layer] = larger
        store[layer][:, :, start:end] = new
        return store[layer][:, :, :end]

    @property
    def numbers(self) -> int:
        """How many numbers it holds."""
        tables = [*self.keys.values(), *self.values.values()]
        return sum(table[:, :, : self.length].numel() for table in tables)


def stack_with_cache(
    stack: Any,
    x: Float[Tensor, "batch new d_model"],
    mask: Bool[Tensor, "batch new length"],
    cache: KeyValueCache,
) -> Float[Tensor, "batch new d_model"]:
    """What the stack would give for the newest tokens, from those tokens alone."""
    for number, layer in enumerate(stack.layers):
        attend = partial(attention_with_cache, layer.self_attention, mask, cache, number)
        x = layer.self_attention_residual(x, attend)
        x = layer.feed_forward_residual(x, layer.feed_forward)
    cache.length += x.size(1)
    return stack.final_norm(x)


def attention_with_cache(
    block: Any,
    mask: Bool[Tensor, "batch new length"],
    cache: KeyValueCache,
    layer: int,
    x: Float[Tensor, "batch new d_model"],
) -> Float[Tensor, "batch new d_model"]:
    """Only the new tokens are projected. Their queries then meet the keys of all the tokens."""
    kept_heads = getattr(block, "key_value_heads", block.heads)
    query = split_heads(block.query(x), block.heads)
    key, value = split_heads(block.key(x), kept_heads), split_heads(block.value(x), kept_heads)
    key, value = cache.extend(layer, key, value)
    if (group := block.heads // kept_heads) > 1:
        key, value = key.repeat_interleave(group, dim=1), value.repeat_interleave(group, dim=1)
    dropout = block.dropout if block.training else 0.0
    blended, _ = block.attend(query, key, value, mask.unsqueeze(1), dropout=dropout)
    return block.output(merge_heads(blended))
