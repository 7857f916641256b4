"""The next token of one text, on a CPU.

Its cost should be that of reading the weights once. Between two such reads Python runs with cold
caches, so every buffer and every view is made beforehand.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from course_lib.fast.language_model import turns_at
from course_lib.model.lora import LoRALinear

Step = Callable[[], Any]  # reads one buffer and writes another
MAX_PARTS = 16


class _Layer(NamedTuple):
    before_attention: list[Step]
    after_attention: list[Step]


class OneToken:
    """Goes on from a cache that `language_model.states` has filled. Use it without gradients."""

    def __init__(self, model: Any) -> None:
        self.model, first = model, model.stack.layers[0]
        attention, new = first.self_attention, model.embedding.weight.new_empty
        queries, keys, values = (len(x.weight) for x in _projections(attention))
        kept_heads = keys * attention.heads // queries
        self.x, seen, change = new(3, model.config.d_model)
        gate, hidden = new(2, len(first.feed_forward.gate.weight))
        projected = new(queries + keys + values)
        query, key, value = projected.split([queries, keys, values])
        # A group's heads pass for the queries of one head, so no key is copied.
        self.query = query.view(1, kept_heads, attention.heads // kept_heads, -1)
        self.key, self.value = key.view(1, kept_heads, 1, -1), value.view(1, kept_heads, 1, -1)
        self.blended = new(*self.query.shape[:3], self.value.size(-1))
        rotated = projected[: queries + keys].view(attention.heads + kept_heads, -1, 2)
        self.pairs, self.logits = torch.view_as_complex(rotated), new(model.config.vocab_size)

        def steps_of(layer: Any) -> _Layer:
            attention, network = layer.self_attention, layer.feed_forward
            outputs = zip(_projections(attention), (query, key, value), strict=True)
            before = [_norm(layer.self_attention_residual.norm, self.x, seen)]
            after: list[Step] = [
                _linear(attention.output, self.blended.flatten(), change),
                partial(self.x.add_, change),
                _norm(layer.feed_forward_residual.norm, self.x, seen),
                _linear(network.gate, seen, gate),
                _linear(network.expand, seen, hidden),
                lambda: hidden.mul_(F.silu(gate, inplace=True)),
                _linear(network.contract, hidden, change),
                partial(self.x.add_, change),
            ]
            return _Layer(before + [_linear(each, seen, out) for each, out in outputs], after)

        self.layers = [steps_of(layer) for layer in model.stack.layers]
        self.last = (
            _norm(model.stack.final_norm, self.x, seen),
            _linear(model.output, seen, self.logits),
        )

    def __call__(self, token: int, cache: Any) -> Tensor:
        embedding, turns = self.model.embedding, turns_at(self.model, cache.length, 1)[0]
        torch.mul(embedding.weight[token], embedding.scale, out=self.x)
        for number, layer in enumerate(self.layers):
            for step in layer.before_attention:
                step()
            self.pairs.mul_(turns)
            keys, values = cache.extend(number, self.key, self.value)
            self.blended.copy_(F.scaled_dot_product_attention(self.query, keys, values))
            for step in layer.after_attention:
                step()
        for step in self.last:
            step()
        cache.length += 1
        return self.logits.clone()


def _projections(attention: Any) -> list[Any]:
    return [attention.query, attention.key, attention.value]


def _norm(norm: Any, x: Tensor, out: Tensor) -> Step:
    gain, eps, width = norm.gain, norm.eps, len(x)
    return lambda: torch.mul(x, gain, out=out).mul_((x.dot(x).item() / width + eps) ** -0.5)


def _linear(layer: Any, x: Tensor, out: Tensor) -> Step:
    """MKL may give a matrix times a vector to one core, but shares out a batch of such products."""
    parts = math.gcd(len(out), MAX_PARTS)
    matrices = layer.weight.reshape(parts, -1, len(x))
    copies = x[None].T.expand(parts, -1, 1)  # the strides of x[:, None] lead MKL to a slow kernel
    product = partial(torch.bmm, matrices, copies, out=out.view(parts, -1, 1))
    if layer.bias is None and not isinstance(layer, LoRALinear):
        return product

    def with_the_rest() -> None:
        product()
        if layer.bias is not None:
            out.add_(layer.bias)
        if isinstance(layer, LoRALinear):
            out.addmv_(layer.up, layer.down @ x, alpha=layer.scale)

    return with_the_rest
