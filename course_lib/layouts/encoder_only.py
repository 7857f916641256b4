"""Encoder-only models: every token sees the whole text, and a small head reads the result."""

from jaxtyping import Float, Int
from torch import Tensor, nn

from course_lib.layouts.special_tokens import SpecialTokens
from course_lib.model import Encoder, TokenEmbedding, TransformerConfig, build, padding_mask
from course_lib.model.feed_forward import ACTIVATIONS
from course_lib.validation import require_whole


class TextEncoder(nn.Module):
    """The translator's source side: token ids in, and a vector for each token out."""

    def __init__(self, config: TransformerConfig) -> None:
        super().__init__()
        self.config = config
        self.embedding = TokenEmbedding(config.vocab_size, config.d_model)
        self.positions = build.positions(config)
        self.dropout = nn.Dropout(config.dropout)
        self.stack = Encoder(config)
        self.special_tokens = SpecialTokens(pad=config.pad_id)

    def forward(self, tokens: Int[Tensor, "batch length"]) -> Float[Tensor, "batch length d_model"]:
        x = self.dropout(self.positions(self.embedding(tokens)))
        return self.stack(x, padding_mask(tokens, self.config.pad_id))


class MaskedLanguageModel(nn.Module):
    """Scores for the token that belongs at each position. The head is BERT's."""

    def __init__(self, encoder: TextEncoder) -> None:
        super().__init__()
        config = encoder.config
        activation = ACTIVATIONS.get(config.activation, nn.SiLU)  # which is SwiGLU's
        self.encoder = encoder
        self.head = nn.Sequential(
            nn.Linear(config.d_model, config.d_model), activation(), build.norm(config)
        )
        self.output = nn.Linear(config.d_model, config.vocab_size)
        if config.tie_embeddings:
            self.output.weight = encoder.embedding.weight

    def forward(
        self, tokens: Int[Tensor, "batch length"]
    ) -> Float[Tensor, "batch length vocab_size"]:
        return self.output(self.head(self.encoder(tokens)))


class SequenceClassifier(nn.Module):
    """Scores for each class, from the mean of the real tokens' vectors."""

    def __init__(self, encoder: TextEncoder, classes: int) -> None:
        super().__init__()
        require_whole("classes", classes, minimum=2)
        self.encoder = encoder
        self.output = nn.Linear(encoder.config.d_model, classes)

    def forward(self, tokens: Int[Tensor, "batch length"]) -> Float[Tensor, "batch classes"]:
        real = (tokens != self.encoder.config.pad_id).unsqueeze(-1)
        total = (self.encoder(tokens) * real).sum(dim=1)
        return self.output(total / real.sum(dim=1).clamp(min=1))
