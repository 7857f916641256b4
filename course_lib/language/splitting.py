"""Now and then show a token as the two that it was merged from, as BPE-dropout does.

Many tokens arise only on the way to longer ones, such as a piece of a name. A model that never
meets them becomes sure that they can't occur, and then can't spell a new name. The tokenizer has
a dropout of its own, but it can't be seeded, and so a run could not be resumed exactly.
"""

import json

import torch
from jaxtyping import Int
from tokenizers import Tokenizer
from torch import Tensor

NONE = -1
ROUNDS, RATE_FOR_HALVES = 3, 0.4


def halves_of(tokenizer: Tokenizer) -> Int[Tensor, "vocab_size 2"]:
    """A token that no merge made has itself and `NONE`."""
    model = json.loads(tokenizer.to_str())["model"]
    ids = model["vocab"]
    halves = [(token, NONE) for token in range(len(ids))]
    for first, second in model["merges"]:
        halves[ids[first + second]] = ids[first], ids[second]
    return torch.tensor(halves)


def split_some(
    tokens: Int[Tensor, " length"], halves: Int[Tensor, "vocab_size 2"], rate: float
) -> Int[Tensor, " longer"]:
    """The same text, with that share of its tokens split. Their halves may be split again."""
    rates = torch.full(tokens.shape, rate)
    for _ in range(ROUNDS):
        chosen = (torch.rand(len(tokens)) < rates)[:, None]
        whole = torch.stack([tokens, torch.full_like(tokens, NONE)], dim=1)
        pairs = torch.where(chosen, halves[tokens], whole)
        tokens, rates = (
            pairs[pairs != NONE],
            (chosen * RATE_FOR_HALVES).expand(-1, 2)[pairs != NONE],
        )
    return tokens
