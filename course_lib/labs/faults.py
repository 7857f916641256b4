"""What is done to lab 4's patients. The key, which names their faults, is in solutions/labs."""

import random
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from course_lib.data import END_ID, PAD_ID, Corpus, Pair
from course_lib.model import Transformer, swap_block
from course_lib.training import Recipe
from course_lib.validation import require_whole

PATIENTS = "ABCDEF"
IN_EVERY_WARD = 4  # the first so many of FAULTS


@dataclass(frozen=True, repr=False)
class Fault:
    """What is done to a run's model, recipe and corpus."""

    model: Callable[[Transformer], Transformer] = lambda model: model
    recipe: Callable[[Recipe], Recipe] = lambda recipe: recipe
    corpus: Callable[[Corpus], Corpus] = lambda corpus: corpus


def _hide_no_future(length: int) -> Tensor:
    return torch.ones(length, length, dtype=torch.bool)


def _hide_no_padding(tokens: Tensor, pad_id: int) -> Tensor:
    return torch.ones_like(tokens, dtype=torch.bool).unsqueeze(-2)


def _blank_table(length: int, d_model: int) -> Tensor:
    return torch.zeros(length, d_model)


def _feed_the_answers(_: nn.Module, inputs: tuple[Tensor, ...]) -> tuple[Tensor, Tensor]:
    """Turn a batch's `target_input` into its `target_output`."""
    source, target = inputs
    answers = F.pad(target[:, 1:], (0, 1), value=PAD_ID)
    return source, answers.masked_fill((answers == PAD_ID) & (target != PAD_ID), END_ID)


def _unshift(model: Transformer) -> Transformer:
    # A search calls `decode` and not `forward`, so it still starts from the start token.
    model.register_forward_pre_hook(_feed_the_answers)
    return model


def _drop_always(dropout: nn.Module, inputs: tuple[Tensor, ...], _: Tensor) -> Tensor:
    assert isinstance(dropout, nn.Dropout)
    return F.dropout(inputs[0], dropout.p)  # its `training` is True unless you say otherwise


def _leave_dropout_on(model: Transformer) -> Transformer:
    for module in model.modules():
        if isinstance(module, nn.Dropout):
            module.register_forward_hook(_drop_always)
    return model


def _lose_a_line(corpus: Corpus) -> Corpus:
    following = zip(corpus.train, corpus.train[1:], strict=False)
    return replace(corpus, train=[Pair(one.source, other.target) for one, other in following])


# Their order is part of every ward's number.
FAULTS = (
    Fault(model=partial(swap_block, name="causal_mask", replacement=_hide_no_future)),
    Fault(model=_unshift),
    Fault(model=partial(swap_block, name="sinusoidal_positions", replacement=_blank_table)),
    Fault(recipe=lambda recipe: recipe.changed(warmup_steps=0)),
    Fault(corpus=_lose_a_line),
    Fault(model=partial(swap_block, name="padding_mask", replacement=_hide_no_padding)),
    Fault(model=_leave_dropout_on),
    Fault(),
)


def deal(number: int) -> dict[str, int]:
    """Each patient's place in FAULTS. Some are left out, so none can be had by elimination."""
    require_whole("CLASS_NUMBER", number, minimum=0)
    rng = random.Random(number)

    def shuffled(places: Iterable[int]) -> list[int]:
        return sorted(places, key=lambda _: rng.random())  # only random() is stable across Pythons

    others = shuffled(range(IN_EVERY_WARD, len(FAULTS)))
    dealt = shuffled([*range(IN_EVERY_WARD), *others][: len(PATIENTS)])
    return dict(zip(PATIENTS, dealt, strict=True))
