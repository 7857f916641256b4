"""Every choice that fixes the shape of a Transformer."""

from dataclasses import dataclass
from typing import Literal, get_args

from course_lib.errors import CourseError
from course_lib.validation import require_choice, require_fraction, require_positive, require_whole


@dataclass(frozen=True, kw_only=True)
class TransformerConfig:
    """The settings of a model. The defaults are the paper's base model."""

    vocab_size: int = 37_000
    d_model: int = 512
    heads: int = 8
    d_k: int | None = None  # one head's query and key width; None means d_model / heads
    d_v: int | None = None  # one head's value width; None means d_model / heads
    d_ff: int = 2048
    encoder_layers: int = 6
    decoder_layers: int = 6
    activation: Literal["relu", "gelu", "gelu_tanh", "swiglu"] = "relu"
    pre_norm: bool = False
    layer_norm_eps: float = 1e-5
    positions: Literal["sinusoidal", "learned", "rotary", "none"] = "sinusoidal"
    max_positions: int = 512  # rows in a learned position table; sinusoids have no limit
    tie_embeddings: bool = True
    dropout: float = 0.1  # on the embeddings and on each sublayer's output
    attention_dropout: float = 0.0  # on the attention weights
    pad_id: int = 0
    # Further departures from the paper. The blocks that make them are in `variants`.
    norm: Literal["layer", "rms"] = "layer"
    key_value_heads: int | None = None  # fewer than `heads`, for grouped-query attention
    scores: Literal["scaled", "unscaled", "additive"] = "scaled"
    shortcuts: bool = True
    biases: bool = True  # in the layers' linear maps
    rotary_base: float = 10_000  # the larger, the more slowly the last pairs turn

    def __post_init__(self) -> None:
        for name in ("vocab_size", "d_model", "heads", "d_ff", "max_positions"):
            require_whole(name, getattr(self, name))
        for name in ("encoder_layers", "decoder_layers"):
            require_whole(name, getattr(self, name))
        for name in ("d_k", "d_v"):
            if getattr(self, name) is not None:
                require_whole(name, getattr(self, name))
        d_k, _ = head_widths(self.d_model, self.heads, self.d_k, self.d_v)
        if self.key_value_heads is not None:
            heads_in_a_group(self.heads, self.key_value_heads)
        for name in ("activation", "positions", "norm", "scores"):
            choices = get_args(TransformerConfig.__annotations__[name])
            require_choice(name, getattr(self, name), choices)
        if self.positions == "rotary" and d_k % 2:
            raise CourseError(f"Rotary positions turn pairs, so d_k must be even, not {d_k}.")
        for name in ("pre_norm", "tie_embeddings", "shortcuts", "biases"):
            require_choice(name, getattr(self, name), (True, False))
        for name in ("layer_norm_eps", "rotary_base"):
            require_positive(name, getattr(self, name))
        require_fraction("dropout", self.dropout)
        require_fraction("attention_dropout", self.attention_dropout)
        require_whole("pad_id", self.pad_id, minimum=0)
        if self.pad_id >= self.vocab_size:
            raise CourseError(
                f"pad_id={self.pad_id} is outside a vocabulary of {self.vocab_size} tokens."
            )


def head_widths(d_model: int, heads: int, d_k: int | None, d_v: int | None) -> tuple[int, int]:
    """d_k and d_v, each of which is d_model / heads unless it is given."""
    if d_model % heads and not (d_k and d_v):
        raise CourseError(
            f"d_model={d_model} cannot be split evenly among {heads} heads. "
            "Choose a number of heads that divides it, or set both d_k and d_v."
        )
    return d_k or d_model // heads, d_v or d_model // heads


def heads_in_a_group(heads: int, key_value_heads: int) -> int:
    require_whole("key_value_heads", key_value_heads)
    if heads % key_value_heads:
        raise CourseError(
            f"{heads} heads cannot share {key_value_heads} key and value heads evenly. "
            "Choose a key_value_heads that divides heads."
        )
    return heads // key_value_heads
