"""Show growing texts to a language model, without making it read them all again each time."""

from collections.abc import Callable
from functools import cached_property

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from course_lib.fast import language_model as fast
from course_lib.fast.one_token import OneToken
from course_lib.fast.packing import send
from course_lib.layouts.cache import KeyValueCache
from course_lib.layouts.cache_limits import can_use_a_cache
from course_lib.layouts.decoder_only import LanguageModel
from course_lib.layouts.tuned import has_a_tuned_path
from course_lib.model.evaluating import evaluating

CacheChoice = bool | Callable[[], KeyValueCache]  # whether to use one, or a class of your own


class Reader:
    def __init__(self, model: LanguageModel, cache: CacheChoice, tuned: bool) -> None:
        self.model = model
        self.tuned = tuned and isinstance(cache, bool) and has_a_tuned_path(model)
        self.new_cache = cache if callable(cache) else KeyValueCache
        # A swapped attention runs without one, unless the caller asked for their own.
        self.uses_cache = callable(cache) or (cache and can_use_a_cache(model.stack))
        self.cache: KeyValueCache | None = None
        self.read: list[list[int]] = []

    def __call__(self, texts: list[list[int]]) -> Float[Tensor, "texts vocab_size"]:
        """Logits for the token after each text, on the host."""
        tokens = _padded_on_the_left([text[-1:] for text in texts])
        if self.cache is None or [text[:-1] for text in texts] != self.read:
            tokens = _padded_on_the_left(texts)
            self.cache = self.new_cache() if self.uses_cache else None
        self.read = [list(text) for text in texts]
        lengths = torch.tensor([len(text) for text in texts])
        real = torch.arange(int(lengths.max()), 0, -1) <= lengths[:, None]
        with evaluating(self.model) if self.model.training else torch.no_grad():
            return self._logits(tokens, real).float().cpu()

    @cached_property
    def _one_token(self) -> OneToken:
        return OneToken(self.model)

    def _logits(self, tokens: Tensor, real: Tensor) -> Tensor:
        model, is_padded = self.model, not real.all()
        if self.tuned and model.embedding.weight.is_cpu and self.cache and tokens.numel() == 1:
            return self._one_token(int(tokens), self.cache)[None]
        tokens, real = (send(x, model.embedding.weight.device) for x in (tokens, real))
        if not self.tuned:
            return model(tokens, real[:, -tokens.size(1) :], self.cache)[:, -1]
        states = fast.states(model, tokens, real if is_padded else None, self.cache)
        return fast.project(model.output, states.unflatten(0, tokens.shape)[:, -1].contiguous())


def _padded_on_the_left(texts: list[list[int]]) -> Tensor:
    return pad_sequence([torch.tensor(x) for x in texts], batch_first=True, padding_side="left")
