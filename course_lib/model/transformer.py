"""The whole model: token ids in, a score for every possible next token out."""

from jaxtyping import Bool, Float, Int
from torch import Tensor, nn

from course_lib.model import build
from course_lib.model.config import TransformerConfig
from course_lib.model.decoder import Decoder
from course_lib.model.embeddings import TokenEmbedding
from course_lib.model.encoder import Encoder
from course_lib.model.masks import causal_mask, padding_mask
from course_lib.model.positions import SinusoidalPositions


class Transformer(nn.Module):
    """The encoder-decoder of "Attention Is All You Need" (Vaswani et al., 2017)."""

    def __init__(self, config: TransformerConfig) -> None:
        super().__init__()
        self.config = config
        self.source_embedding = TokenEmbedding(config.vocab_size, config.d_model)
        self.target_embedding = TokenEmbedding(config.vocab_size, config.d_model)
        self.source_positions = build.block(SinusoidalPositions, config)
        self.target_positions = build.block(SinusoidalPositions, config)
        self.dropout = nn.Dropout(config.dropout)
        self.encoder = Encoder(config)
        self.decoder = Decoder(config)
        self.output = nn.Linear(config.d_model, config.vocab_size, bias=False)
        if config.tie_embeddings:  # one matrix in three roles
            self.target_embedding.weight = self.output.weight = self.source_embedding.weight
        # Attributes, so that yours can replace them.
        self.padding_mask = padding_mask
        self.causal_mask = causal_mask

    def encode(
        self, source: Int[Tensor, "batch source"]
    ) -> tuple[Float[Tensor, "batch source d_model"], Bool[Tensor, "batch 1 source"]]:
        """Return the memory, and the mask that hides its padding."""
        source_mask = self.padding_mask(source, self.config.pad_id)
        x = self.dropout(self.source_positions(self.source_embedding(source)))
        return self.encoder(x, source_mask), source_mask

    def decode(
        self,
        target: Int[Tensor, "batch target"],
        memory: Float[Tensor, "batch source d_model"],
        source_mask: Bool[Tensor, "batch 1 source"],
    ) -> Float[Tensor, "batch target d_model"]:
        """Return a vector for each target position, made without seeing the later ones."""
        no_future = self.causal_mask(target.size(1), device=target.device)
        target_mask = self.padding_mask(target, self.config.pad_id) & no_future
        x = self.dropout(self.target_positions(self.target_embedding(target)))
        return self.decoder(x, memory, target_mask, source_mask)

    def forward(
        self, source: Int[Tensor, "batch source"], target: Int[Tensor, "batch target"]
    ) -> Float[Tensor, "batch target vocab_size"]:
        """Return logits: at each target position, scores for the token that follows it."""
        memory, source_mask = self.encode(source)
        return self.output(self.decode(target, memory, source_mask))
