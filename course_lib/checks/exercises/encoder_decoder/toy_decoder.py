"""A decoder of one attention, honest or not, for a student's test to examine."""

from dataclasses import dataclass

import torch
from torch import Generator, Tensor

from course_lib.model import causal_mask, padding_mask, scaled_dot_product_attention

# Each kind, and how a case describes it.
KINDS = {
    "causal": "an honest decoder",
    "window": "an honest decoder that sees only the last three tokens",
    "blind": "an honest decoder that ignores its tokens",
    "unmasked": "a decoder with no causal mask",
    "next token": "a decoder that sees one token ahead",
    "faintest": "a decoder whose leak moves numbers by only just over 1e-3",
    "one entry": "a decoder in which position {} can attend to position {}",
    "one number up": "a decoder in which one feature at position {} depends on position {}",
    "one number down": "a decoder in which one feature at position {} depends on position {}",
    "short table": "a decoder whose causal mask gives out at position {}",
    "stretched positions": "a decoder that divides its positions by the length",
    "sharpened scores": "a decoder that scales its scores by the length",
    "padded end": "a decoder that drops the causal mask for a row that ends in padding",
    "padded start": "a decoder in which a query with no key left attends to every key",
}
HONEST = ("causal", "window", "blind")
NUDGES = {"one number up": 0.006, "one number down": -0.006}
FAINTEST = 1.1e-3  # the contract promises that a leak moves some number by more than 1e-3
ROUNDING = 4e-6  # either way, so that two calls differ by less than 1e-5


@dataclass(frozen=True, repr=False)
class ToyDecoder:
    kind: str
    pad_id: int
    entry: tuple[int, int] = (0, 1)  # the first query and key that a local leak joins
    strength: float = 1.0  # how much of the fault reaches the output
    rounds: bool = False

    def __repr__(self) -> str:
        return "<a decoder>"

    def __call__(self, tokens: Tensor, noise: Generator) -> Tensor:
        output = self._output(self.kind, tokens)
        if self.kind in NUDGES:
            output = self._nudged(output, tokens)
        if self.kind == "faintest":
            output = output.repeat(1, 1, 8) + FAINTEST * _bits_of_the_future(tokens)
        if self.strength < 1:
            output = self._output("causal", tokens).lerp(output, self.strength)
        if self.rounds:
            output = output + ROUNDING * (2 * torch.rand(output.shape, generator=noise) - 1)
        return output.float()  # from double precision, so there is no other rounding to see

    def _nudged(self, honest: Tensor, tokens: Tensor) -> Tensor:
        """Among many large numbers, one moves a little with a later token."""
        output, (query, key) = honest.repeat(1, 1, 8) + 3000, self.entry
        if key < tokens.size(1):
            output[:, query, 13] += NUDGES[self.kind] * (2 + tokens[:, key].sin())
        return output

    def _output(self, kind: str, tokens: Tensor) -> Tensor:
        length = tokens.size(1)
        rates = torch.tensor([0.37, 0.91, 1.73, 2.39], dtype=torch.float64)
        positions = torch.arange(length, dtype=torch.float64)[:, None]
        if kind == "stretched positions":
            positions = positions * 10 / length
        ids = torch.ones_like(tokens) if kind == "blind" else tokens
        x = (ids[..., None] * rates + positions + 1).sin()
        mask = causal_mask(length) if kind == "blind" else self._mask(kind, tokens)
        scale = length**0.5 / 4 if kind == "sharpened scores" else None
        return x + scaled_dot_product_attention(x, x, x, mask, scale=scale)[0]

    def _mask(self, kind: str, tokens: Tensor) -> Tensor:
        real, allowed = padding_mask(tokens, self.pad_id), causal_mask(tokens.size(1))
        query, key = self.entry
        match kind:
            case "window":
                allowed = allowed.triu(-2)
            case "unmasked":
                allowed[:] = True
            case "next token":
                allowed = torch.ones_like(allowed).tril(1)
            case "one entry":
                allowed[query : query + 1, key : key + 1] = True
            case "short table":
                allowed[query:] = True
            case "padded end":
                allowed = allowed | ~real[..., -1:]
            case "padded start":  # as a fill of -1e9 does to a query that has no key
                return (real & allowed) | ~(real & allowed).any(dim=-1, keepdim=True)
        return real & allowed


def _bits_of_the_future(tokens: Tensor) -> Tensor:
    """32 bits for each position. A change to any later token, or its removal, flips some."""
    terms = (tokens + 1) * torch.arange(tokens.size(1))
    later = terms.sum(dim=1, keepdim=True) - terms.cumsum(dim=1)
    return (later[..., None] >> torch.arange(32)) & 1
