"""The known mistakes in how the multi-head attention module uses its mask."""

import math

from course_lib.checks.engine.mistakes import Mistakes
from course_lib.checks.exercises.attention.dot_product_mistakes import filled_with, masking
from course_lib.checks.exercises.multi_head.wrong_modules import each_of, from_attention, model
from course_lib.model import scaled_dot_product_attention

# They differ on a query that is left with no key.
WAYS_TO_MASK = [scaled_dot_product_attention, *masking(filled_with(-math.inf), filled_with(-1e9))]

MISTAKES = Mistakes("multi-head-masks")
MISTAKES.extend(
    from_attention(
        "mask-after-softmax", "filled-with-zero", "filled-with-plus-infinity", "mask-as-condition"
    )
)
MISTAKES.add(
    "mask-ignored",
    "The mask has no effect. Check that it reaches the attention function. If you apply it "
    "yourself, check that you keep the result.",
    models=each_of("spread_mask", lambda mask, heads: None),
)
MISTAKES.add(
    "mask-inverted",
    "You hide the keys that the mask allows, and allow those it hides. True means “may attend”.",
    section="attention-masks",
    models=each_of("spread_mask", lambda mask, heads: ~mask.unsqueeze(-3)),
)
MISTAKES.add(
    "mask-hides-queries",
    "The mask's last axis ends up along the queries. It should stay along the keys, since it says "
    "which tokens may be looked at, and not which may look.",
    section="attention-masks",
    models=[
        model(spread_mask=lambda mask, heads: mask.unsqueeze(-3).mT, attend=way)
        for way in WAYS_TO_MASK
    ],
)
MISTAKES.add(
    "mask-meets-heads",
    "The mask's batch axis lines up with the heads of the scores, because broadcasting pairs axes "
    "from the right. So head 1 gets the mask of sentence 1, or the sizes do not fit.",
    models=each_of("spread_mask", lambda mask, heads: mask),
)
MISTAKES.add(
    "mask-repeated-in-wrong-order",
    "You fold the batch and the heads into one axis, and copy the masks in a different order from "
    "the sentences. Some heads then get another sentence's mask.",
    models=each_of(
        "spread_mask",
        lambda mask, heads: mask.repeat(heads, 1, 1).unflatten(0, (-1, heads)),
        lambda mask, heads: (
            mask.repeat_interleave(heads, 0).unflatten(0, (heads, -1)).transpose(0, 1)
        ),
    ),
)
MISTAKES.add(
    "head-axis-counted-from-the-front",
    "You add the mask's new axis in second place, which is right only if a batch axis comes first. "
    "In a mask of two axes, it pushes the queries to where the scores have their heads.",
    models=each_of("spread_mask", lambda mask, heads: mask.unsqueeze(1)),
)
MISTAKES.add(
    "head-axis-behind-the-queries",
    "You add the mask's new axis after that of the queries. The scores have their heads before the "
    "queries.",
    models=each_of("spread_mask", lambda mask, heads: mask.unsqueeze(-2)),
    part="masked",
)
MISTAKES.add(
    "mask-required",
    "Your code assumes that there is a mask. When `mask` is None, every key may be attended.",
    section="multi-head-module",
    error=r"'NoneType' object has no attribute '(unsqueeze|dim|ndim|expand|repeat)",
)
