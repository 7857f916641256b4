"""Generate text from a language model, by drawing one token at a time."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import torch
from jaxtyping import Float
from torch import Tensor

from course_lib.errors import CourseError
from course_lib.layouts.decoder_only import LanguageModel
from course_lib.layouts.reader import CacheChoice, Reader
from course_lib.validation import require_positive, require_whole

Prompts = Sequence[Sequence[int]]
LONGEST_SMOOTH_WINDOW = 512


def next_token_probabilities(
    logits: Float[Tensor, "... vocab_size"],
    temperature: float = 1.0,
    top_k: int | None = None,
    top_p: float = 1.0,
) -> Float[Tensor, "... vocab_size"]:
    """Apply the temperature, keep the k likeliest, then keep the fewest that add up to p.

    A temperature of 0 is greedy search.
    """
    _check_settings(temperature, top_k, top_p)
    if temperature == 0:
        temperature, top_k = 1.0, 1
    ranked, order = logits.sort(dim=-1, descending=True, stable=True)
    ranked, order = ranked[..., :top_k], order[..., :top_k]
    chances = ((ranked - ranked[..., :1]) / temperature).softmax(dim=-1)
    if top_p < 1:
        likelier = chances.cumsum(dim=-1) - chances  # the total of those ranked above each
        chances = chances * (likelier < top_p)
    return torch.zeros_like(logits).scatter(-1, order, chances / chances.sum(-1, keepdim=True))


def generate(
    model: LanguageModel,
    prompt: Sequence[int],
    max_tokens: int,
    *,
    temperature: float = 1.0,
    top_k: int | None = None,
    top_p: float = 1.0,
    end_id: int | None = None,
    seed: int | None = None,
    cache: CacheChoice = True,
) -> list[int]:
    """The ids that follow the prompt: `max_tokens` of them, or as many as come before `end_id`.

    Once the text is longer than any that the model learned from, it is shown only the end.
    """
    sampler = Sampler(temperature=temperature, top_k=top_k, top_p=top_p, seed=seed, cache=cache)
    return sampler.continuations(model, [prompt], max_tokens, [end_id])[0]


@dataclass(frozen=True, kw_only=True)
class Sampler:
    """How tokens are drawn.

    Args:
        seed: Makes the draws repeatable.
        cache: False reads the whole text again for each token. A subclass of `KeyValueCache` is
            used in the place of the library's.
        tuned: False runs the blocks' own code, which is slower and gives the same tokens.
    """

    temperature: float = 1.0
    top_k: int | None = None
    top_p: float = 1.0
    seed: int | None = None
    cache: CacheChoice = True
    tuned: bool = True

    def __post_init__(self) -> None:
        _check_settings(self.temperature, self.top_k, self.top_p)
        if self.seed is not None:
            require_whole("seed", self.seed, minimum=-(2**63), maximum=2**64 - 1)

    def continuations(
        self, model: LanguageModel, prompts: Prompts, max_tokens: int, ends: Collection[int | None]
    ) -> list[list[int]]:
        """For each prompt, the tokens that come before the first of `ends`."""
        written: list[list[int]] = [[] for _ in prompts]
        for row, token in self.draws(model, prompts, max_tokens, ends):
            if token not in ends:
                written[row].append(token)
        return written

    def draws(
        self, model: LanguageModel, prompts: Prompts, max_tokens: int, ends: Collection[int | None]
    ) -> Iterator[tuple[int, int]]:
        """Each token as it is drawn, with its prompt's number. One of `ends` is a text's last."""
        for prompt in prompts:
            _check_prompt(model, prompt, max_tokens)
        generator = None if self.seed is None else torch.Generator().manual_seed(self.seed)
        read = Reader(model, self.cache, self.tuned)
        longest, start = _longest_input(model), model.special_tokens.start
        texts, going = [list(prompt) for prompt in prompts], set(range(len(prompts)))
        for _ in range(max_tokens):
            if not going:
                return
            logits = read([_window(text, longest, start) for text in texts])
            for row, token in enumerate(self._draw(logits, generator)):
                texts[row].append(token)  # a finished text is carried along, and ignored
                if row in going:
                    yield row, token
                if token in ends:
                    going.discard(row)

    def _draw(self, logits: Tensor, generator: torch.Generator | None) -> list[int]:
        if logits.isnan().any():
            raise CourseError(
                "The model's logits are NaN. Look at its weights, or a swapped block."
            )
        if self.temperature == 0:  # the same token, without sorting the vocabulary
            return logits.argmax(dim=-1).tolist()
        chances = next_token_probabilities(logits, self.temperature, self.top_k, self.top_p)
        return torch.multinomial(chances, 1, generator=generator)[:, 0].tolist()


def _longest_input(model: LanguageModel) -> float:
    limit = model.config.max_positions if model.config.positions == "learned" else math.inf
    return int(model.context.length) or limit


def _window(tokens: list[int], longest: float, start: int) -> list[int]:
    """If the text is too long, its newest tokens, after the start token if it began with that.

    It leaves the last position empty, since all that a model has learned there may be to stop.
    """
    if len(tokens) <= longest:
        return tokens
    first = tokens[:1] if tokens[0] == start and longest > 2 else []
    excess = len(tokens) - max(int(longest) - 1 - len(first), 1)
    # Whenever the window moves, it must all be read again. So a long one moves by leaps.
    leap = int(longest) // 4 if longest > LONGEST_SMOOTH_WINDOW else 1
    return first + tokens[math.ceil(excess / leap) * leap :]


def _check_settings(temperature: float, top_k: int | None, top_p: float) -> None:
    require_positive("temperature", temperature, or_zero=True)
    require_positive("top_p", top_p)
    if top_p > 1:
        raise CourseError(f"top_p is a probability, so it can be at most 1, not {top_p}.")
    if top_k is not None:
        require_whole("top_k", top_k)


def _check_prompt(model: LanguageModel, prompt: Sequence[int], max_tokens: int) -> None:
    config = model.config
    require_whole("max_tokens", max_tokens, minimum=0)
    if isinstance(prompt, str) or not len(prompt):
        raise CourseError("The prompt must be a list of token ids, with at least a start token.")
    for token in prompt:
        require_whole("A token id", token, minimum=0, maximum=config.vocab_size - 1)
