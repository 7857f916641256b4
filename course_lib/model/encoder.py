"""The encoder reads the whole source and leaves one vector for each of its tokens."""

from jaxtyping import Bool, Float
from torch import Tensor, nn

from course_lib.model import build
from course_lib.model.config import TransformerConfig
from course_lib.model.feed_forward import FeedForward
from course_lib.model.multi_head import MultiHeadAttention
from course_lib.model.normalisation import LayerNorm
from course_lib.model.residual import Residual


class EncoderLayer(nn.Module):
    """Self-attention, then the feed-forward network, each inside a residual connection."""

    def __init__(self, config: TransformerConfig) -> None:
        super().__init__()
        self.self_attention = build.block(MultiHeadAttention, config)
        self.self_attention_residual = build.block(Residual, config)
        self.feed_forward = build.block(FeedForward, config)
        self.feed_forward_residual = build.block(Residual, config)

    def forward(
        self,
        x: Float[Tensor, "batch source d_model"],
        source_mask: Bool[Tensor, "batch 1 source"] | None = None,
    ) -> Float[Tensor, "batch source d_model"]:
        x = self.self_attention_residual(x, lambda x: self.self_attention(x, x, source_mask)[0])
        return self.feed_forward_residual(x, self.feed_forward)


class Encoder(nn.Module):
    """A stack of encoder layers, each with parameters of its own."""

    def __init__(self, config: TransformerConfig) -> None:
        super().__init__()
        self.layers = nn.ModuleList(EncoderLayer(config) for _ in range(config.encoder_layers))
        self.final_norm = build.block(LayerNorm, config) if config.pre_norm else nn.Identity()

    def forward(
        self,
        x: Float[Tensor, "batch source d_model"],
        source_mask: Bool[Tensor, "batch 1 source"] | None = None,
    ) -> Float[Tensor, "batch source d_model"]:
        for layer in self.layers:
            x = layer(x, source_mask)
        return self.final_norm(x)
