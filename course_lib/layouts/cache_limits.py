"""When a cache may be used. It does the work of three blocks, so they must be the library's."""

from typing import Any

from torch import nn

from course_lib.errors import CourseError
from course_lib.fast.eligibility import BLOCKS, hooks_on
from course_lib.layouts.cache import KeyValueCache
from course_lib.model import Encoder, EncoderLayer, MultiHeadAttention
from course_lib.model.variants import GroupedQueryAttention

STANDS_IN_FOR = Encoder, EncoderLayer, MultiHeadAttention, GroupedQueryAttention


def can_use_a_cache(stack: Any) -> bool:
    layers = getattr(stack, "layers", [])
    parts: list[Any] = [
        stack,
        *layers,
        *(getattr(layer, "self_attention", None) for layer in layers),
    ]
    files = {kind.__module__ for kind in STANDS_IN_FOR}
    edited = any(each.edits() for each in BLOCKS if each.module.__name__ in files)
    return not edited and all(
        type(part) in STANDS_IN_FOR and not hooks_on(part) and "forward" not in vars(part)
        for part in parts
    )


def require_usable(cache: KeyValueCache, stack: nn.Module, texts: int) -> None:
    if cache.real is None:
        if not can_use_a_cache(stack):
            raise CourseError(
                "This model's attention, layer or stack is swapped, hooked or edited, and with a "
                "cache that code would not run. Give it the whole text, and no cache."
            )
    elif cache.filled_by is not stack:
        raise CourseError("This cache was filled by another model. Start a new one.")
    elif len(cache.real) != texts:
        raise CourseError(f"This cache holds {len(cache.real)} texts, not {texts}.")
