"""Make each small block from a config, so that the layers need not repeat its settings.

This is also where a variant takes the place of one of the paper's blocks.
"""

from collections.abc import Callable
from typing import Any, TypeVar

from torch import nn

from course_lib.errors import CourseError
from course_lib.model import variants
from course_lib.model.config import TransformerConfig, head_widths
from course_lib.model.feed_forward import FeedForward
from course_lib.model.multi_head import MultiHeadAttention
from course_lib.model.normalisation import LayerNorm
from course_lib.model.positions import LearnedPositions, SinusoidalPositions
from course_lib.model.residual import Residual

Block = TypeVar("Block", bound=nn.Module)


def block(kind: type[Block], config: TransformerConfig, *, cross: bool = False) -> Block:
    """A new `kind` with the config's settings, or the variant that the config names instead."""
    makers: dict[type, Callable[[TransformerConfig], Any]] = {
        MultiHeadAttention: cross_attention if cross else attention,
        FeedForward: feed_forward,
        Residual: residual,
        LayerNorm: norm,
        SinusoidalPositions: positions,
    }
    if kind not in makers:
        raise CourseError(f"build.block can't make {kind!r}. Call it yourself, or use swap_block.")
    return makers[kind](config)


def attention(config: TransformerConfig) -> MultiHeadAttention:
    made = cross_attention(config)
    if config.positions == "rotary":
        made.attend = variants.RotaryAttention(made.attend, config.rotary_base)
    return made


def cross_attention(config: TransformerConfig) -> MultiHeadAttention:
    """The same block, but never rotated: a distance between two sentences means nothing."""
    sizes = config.d_model, config.heads
    options: dict[str, Any] = {"d_k": config.d_k, "d_v": config.d_v}
    options["dropout"] = config.attention_dropout
    if config.key_value_heads is None:
        made = MultiHeadAttention(*sizes, **options)
    else:
        made = variants.GroupedQueryAttention(*sizes, config.key_value_heads, **options)
    made = fit_biases(made, config)
    if config.scores == "unscaled":
        made.attend = variants.UnscaledAttention()
    elif config.scores == "additive":
        d_k, _ = head_widths(*sizes, config.d_k, config.d_v)
        made.attend = variants.AdditiveAttention(d_k, d_k)
    return made


def feed_forward(config: TransformerConfig) -> nn.Module:
    if config.activation == "swiglu":
        return fit_biases(variants.SwiGLU(config.d_model, config.d_ff), config)
    made = FeedForward(config.d_model, config.d_ff, activation=config.activation)
    return fit_biases(made, config)


def fit_biases(made: Block, config: TransformerConfig) -> Block:
    """Take the biases out of its linear layers, if the config has none."""
    for part in made.modules():
        if isinstance(part, nn.Linear) and not config.biases:
            part.register_parameter("bias", None)
    return made


def norm(config: TransformerConfig) -> nn.Module:
    kind = variants.RMSNorm if config.norm == "rms" else LayerNorm
    return kind(config.d_model, config.layer_norm_eps)


def residual(config: TransformerConfig) -> Residual:
    kind = Residual if config.shortcuts else variants.NoShortcut
    made = kind(config.d_model, config.dropout, config.pre_norm, config.layer_norm_eps)
    made.set_submodule("norm", norm(config))
    return made


def final_norm(config: TransformerConfig) -> nn.Module:
    """A pre-norm stack needs one last norm. A post-norm stack already ends in one."""
    return norm(config) if config.pre_norm else nn.Identity()


def positions(config: TransformerConfig) -> nn.Module:
    """What is added to the embeddings. Rotary positions add nothing, and act inside attention."""
    if config.positions == "learned":
        return LearnedPositions(config.d_model, config.max_positions)
    if config.positions == "sinusoidal":
        return SinusoidalPositions(config.d_model)
    return nn.Identity()
