"""Whether `fast/language_model.py` may stand in for a language model."""

from typing import Any

import torch

from course_lib.fast.edits import Original, are_unedited
from course_lib.fast.eligibility import is_unmodified
from course_lib.layouts import cache, decoder_only
from course_lib.layouts.decoder_only import LanguageModel
from course_lib.model import TransformerConfig

LLAMAS_BLOCKS: dict[str, Any] = {
    "pre_norm": True,
    "norm": "rms",
    "positions": "rotary",
    "activation": "swiglu",
}
ORIGINALS = [  # as for the blocks, in fast/eligibility.py
    Original(cache, "6d1026da1b84"),
    Original(decoder_only, "fed63b7488c5"),
]


def has_llamas_blocks(config: TransformerConfig) -> bool:
    wanted = LLAMAS_BLOCKS | {"scores": "scaled", "shortcuts": True}
    return all(getattr(config, name) == value for name, value in wanted.items())


def has_a_tuned_path(model: LanguageModel) -> bool:
    weight = model.embedding.weight
    return (
        has_llamas_blocks(model.config)
        and weight.dtype == torch.float32
        and not weight.is_mps  # whose fused attention has given wrong results
        and is_unmodified(model, LanguageModel)
        and are_unedited(ORIGINALS)
    )
