"""A translator's attention weights, with the pieces that label them."""

from dataclasses import dataclass

import torch
from jaxtyping import Float
from torch import Tensor

from course_lib.data import END_ID, START_ID, Batch, Vocabulary
from course_lib.model import Transformer, attention_weights
from course_lib.model.evaluating import evaluating


@dataclass(frozen=True)
class SentenceAttention:
    """Every head's weights for one text, and the pieces that label their axes."""

    translation: str
    source: list[str]
    target: list[str]  # the piece that each decoder position predicts
    target_input: list[str]  # the piece that each decoder position reads
    encoder: Float[Tensor, "layers heads source source"]
    decoder: Float[Tensor, "layers heads target target"]
    cross: Float[Tensor, "layers heads target source"]


def sentence_attention(
    model: Transformer, vocabulary: Vocabulary, pairs: list[tuple[list[int], list[int]]]
) -> SentenceAttention:
    """The pairs are read one by one and laid end to end, so no weight joins two of them."""
    with evaluating(model) as device:
        batches = [Batch.from_pairs([pair]) for pair in pairs]
        seen = [
            attention_weights(model, batch.source.to(device), batch.target_input.to(device))
            for batch in batches
        ]
    written = [token for _, target in pairs for token in [*target, END_ID]]
    return SentenceAttention(
        translation=vocabulary.decode(written),
        source=vocabulary.pieces([token for source, _ in pairs for token in [*source, END_ID]]),
        target=vocabulary.pieces(written),
        target_input=vocabulary.pieces([i for _, target in pairs for i in [START_ID, *target]]),
        encoder=_along_the_diagonal([weights.encoder[0] for weights in seen]),
        decoder=_along_the_diagonal([weights.decoder[0] for weights in seen]),
        cross=_along_the_diagonal([weights.cross[0] for weights in seen]),
    )


def _along_the_diagonal(blocks: list[Tensor]) -> Tensor:
    heads = zip(*(block.cpu().flatten(0, 1) for block in blocks), strict=True)
    return torch.stack([torch.block_diag(*head) for head in heads]).unflatten(
        0, blocks[0].shape[:2]
    )
