"""The decoder-only model: each token sees those before it, and predicts the next."""

from dataclasses import replace

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor, nn

from course_lib.layouts.cache import KeyValueCache, stack_with_cache
from course_lib.layouts.cache_limits import require_usable
from course_lib.layouts.context import Context
from course_lib.layouts.special_tokens import SpecialTokens
from course_lib.model import Encoder, TokenEmbedding, TransformerConfig, build, causal_mask


class LanguageModel(nn.Module):
    """With no memory to consult, a decoder layer is an encoder layer under a causal mask."""

    def __init__(self, config: TransformerConfig) -> None:
        super().__init__()
        self.config = config
        self.embedding = TokenEmbedding(config.vocab_size, config.d_model)
        self.positions = build.positions(config)
        self.dropout = nn.Dropout(config.dropout)
        self.stack = Encoder(replace(config, encoder_layers=config.decoder_layers))
        self.output = nn.Linear(config.d_model, config.vocab_size, bias=False)
        if config.tie_embeddings:
            self.output.weight = self.embedding.weight
        self.special_tokens = SpecialTokens(pad=config.pad_id)
        self.context = Context()  # the longest text that it has learned from

    def forward(
        self,
        tokens: Int[Tensor, "batch new"],
        real: Bool[Tensor, "batch new"] | None = None,
        cache: KeyValueCache | None = None,
    ) -> Float[Tensor, "batch new vocab_size"]:
        """Return logits for the token after each. With a cache, give only the newest tokens.

        `real` is False at padding. Padding on the right needs none, since it lies in the future.
        """
        real = torch.ones_like(tokens).bool() if real is None else real.bool()
        if cache is not None:
            require_usable(cache, self.stack, len(tokens))
            real = real if cache.real is None else torch.cat([cache.real, real], dim=1)
        new, length = tokens.size(1), real.size(1)
        mask = causal_mask(length, device=tokens.device)[-new:] & real.unsqueeze(1)
        x = self.dropout(self.embedding(tokens) + self.position_codes(real)[:, -new:])
        if cache is None:
            return self.output(self.stack(x, mask))
        x = stack_with_cache(self.stack, x, mask, cache)
        cache.real, cache.filled_by = real, self.stack
        return self.output(x)

    def position_codes(
        self, real: Bool[Tensor, "batch length"]
    ) -> Float[Tensor, "batch length d_model"]:
        """Only real tokens are counted, so that padding on the left moves nothing."""
        blank = self.embedding.weight.new_zeros(1, real.size(1), self.config.d_model)
        return self.positions(blank)[0, (real.cumsum(dim=1) - 1).clamp(min=0)]
