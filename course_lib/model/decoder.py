"""The decoder reads the translation so far, and consults the encoder's output: the memory."""

from jaxtyping import Bool, Float
from torch import Tensor, nn

from course_lib.model import build
from course_lib.model.config import TransformerConfig
from course_lib.model.feed_forward import FeedForward
from course_lib.model.multi_head import MultiHeadAttention
from course_lib.model.normalisation import LayerNorm
from course_lib.model.residual import Residual


class DecoderLayer(nn.Module):
    """Masked self-attention, cross-attention to the memory, then the feed-forward network."""

    def __init__(self, config: TransformerConfig) -> None:
        super().__init__()
        self.self_attention = build.block(MultiHeadAttention, config)
        self.self_attention_residual = build.block(Residual, config)
        self.cross_attention = build.block(MultiHeadAttention, config, cross=True)
        self.cross_attention_residual = build.block(Residual, config)
        self.feed_forward = build.block(FeedForward, config)
        self.feed_forward_residual = build.block(Residual, config)

    def forward(
        self,
        x: Float[Tensor, "batch target d_model"],
        memory: Float[Tensor, "batch source d_model"],
        target_mask: Bool[Tensor, "batch target target"] | None = None,
        source_mask: Bool[Tensor, "batch 1 source"] | None = None,
    ) -> Float[Tensor, "batch target d_model"]:
        x = self.self_attention_residual(x, lambda x: self.self_attention(x, x, target_mask)[0])
        x = self.cross_attention_residual(
            x, lambda x: self.cross_attention(x, memory, source_mask)[0]
        )
        return self.feed_forward_residual(x, self.feed_forward)


class Decoder(nn.Module):
    """A stack of decoder layers, all of which consult the same memory."""

    def __init__(self, config: TransformerConfig) -> None:
        super().__init__()
        self.layers = nn.ModuleList(DecoderLayer(config) for _ in range(config.decoder_layers))
        self.final_norm = build.block(LayerNorm, config) if config.pre_norm else nn.Identity()

    def forward(
        self,
        x: Float[Tensor, "batch target d_model"],
        memory: Float[Tensor, "batch source d_model"],
        target_mask: Bool[Tensor, "batch target target"] | None = None,
        source_mask: Bool[Tensor, "batch 1 source"] | None = None,
    ) -> Float[Tensor, "batch target d_model"]:
        for layer in self.layers:
            x = layer(x, memory, target_mask, source_mask)
        return self.final_norm(x)
