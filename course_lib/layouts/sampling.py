"""Generate text from a language model, by drawing one token at a time."""

import math
from collections.abc import Sequence

import torch
from jaxtyping import Float
from torch import Tensor

from course_lib.errors import CourseError
from course_lib.layouts.cache import KeyValueCache
from course_lib.layouts.decoder_only import LanguageModel
from course_lib.model.evaluating import evaluating
from course_lib.validation import require_positive, require_whole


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
    cache: bool = True,
) -> list[int]:
    """The ids that follow the prompt: `max_tokens` of them, or as many as come before `end_id`.

    Once the text is longer than any that the model learned from, it is shown only the end.
    """
    _check_settings(temperature, top_k, top_p)
    _check_prompt(model, prompt, max_tokens)
    generator = None if seed is None else torch.Generator().manual_seed(seed)
    store = KeyValueCache() if cache else None
    tokens, seen, longest = list(prompt), 0, _longest_input(model)
    with evaluating(model) as device:
        for _ in range(max_tokens):
            shown = tokens[seen:]
            if len(tokens) > longest:  # every token moves to a new position, so no cache can help
                shown, store = _window(tokens, longest, model.special_tokens.start), None
            logits = model(torch.tensor([shown], device=device), cache=store)[0, -1]
            seen = len(tokens) if cache else 0
            chances = next_token_probabilities(logits.float().cpu(), temperature, top_k, top_p)
            token = int(torch.multinomial(chances, 1, generator=generator))
            if token == end_id:
                break
            tokens.append(token)
    return tokens[len(prompt) :]


def _longest_input(model: LanguageModel) -> float:
    limit = model.config.max_positions if model.config.positions == "learned" else math.inf
    return int(model.context.length) or limit


def _window(tokens: list[int], longest: float, start: int) -> list[int]:
    """The newest tokens, after the start token if the text began with it.

    It leaves the last position empty, since all that a model has learned there may be to stop.
    """
    first = tokens[:1] if tokens[0] == start and longest > 2 else []
    return first + tokens[-max(int(longest) - 1 - len(first), 1) :]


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
