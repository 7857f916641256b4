"""What a Llama folder calls each weight, and the order in which it keeps the rows that turn."""

import re

from torch import Tensor

from course_lib.model import TransformerConfig
from course_lib.model.config import head_widths

THEIR_NAMES = {
    r"^embedding": "model.embed_tokens",
    r"^stack\.layers": "model.layers",
    r"self_attention_residual\.norm": "input_layernorm",
    r"self_attention\.query": "self_attn.q_proj",
    r"self_attention\.key": "self_attn.k_proj",
    r"self_attention\.value": "self_attn.v_proj",
    r"self_attention\.output": "self_attn.o_proj",
    r"feed_forward_residual\.norm": "post_attention_layernorm",
    r"feed_forward\.gate": "mlp.gate_proj",
    r"feed_forward\.expand": "mlp.up_proj",
    r"feed_forward\.contract": "mlp.down_proj",
    r"^stack\.final_norm": "model.norm",
    r"^output": "lm_head",
    r"gain$": "weight",
}
ROTATED = re.compile(r"\.(query|key)\.(weight|bias|up)$")


def their_name(name: str) -> str:
    for ours, theirs in THEIR_NAMES.items():
        name = re.sub(ours, theirs, name)
    return name


def rows_in_pairs(name: str, weight: Tensor, config: TransformerConfig) -> Tensor:
    """They turn a head's column i with column i + d_k / 2, and we turn it with its neighbour.

    Reordering the queries' and the keys' entries alike leaves their products as they were.
    """
    return _transpose_rows(weight, 2, _d_k(config) // 2) if ROTATED.search(name) else weight


def rows_in_halves(name: str, weight: Tensor, config: TransformerConfig) -> Tensor:
    """Undo `rows_in_pairs`."""
    return _transpose_rows(weight, _d_k(config) // 2, 2) if ROTATED.search(name) else weight


def _transpose_rows(weight: Tensor, groups: int, size: int) -> Tensor:
    return weight.unflatten(0, (-1, groups, size)).transpose(1, 2).flatten(0, 2)


def _d_k(config: TransformerConfig) -> int:
    return head_widths(config.d_model, config.heads, config.d_k, config.d_v)[0]
