"""Rebuild: split vectors among the heads, and merge them again."""

from dataclasses import replace

import torch
from torch import Generator, Tensor

from course_lib.checks.engine.exercise import Case, Exercise, Part
from course_lib.checks.engine.forms import returns
from course_lib.checks.engine.inputs import normal, sizes
from course_lib.checks.engine.mistakes import Mistakes
from course_lib.model import merge_heads, split_heads

PARTS = {
    "single": Part("a batch of one sentence", 3),
    "batched": Part("any batch", 2),
    "training": Part("gradients", 1),
}


def split_cases(generator: Generator) -> list[Case]:
    batch, length, heads, width = (size + 1 for size in sizes(generator, 4))

    def case(part: str, description: str, x: Tensor, heads: int) -> Case:
        return Case(part, description, {"x": x, "heads": heads}, gradients=part == "training")

    counting = torch.arange(24.0).view(2, 3, 4)
    turned = normal(generator, length, batch, heads * width).transpose(0, 1)
    return [
        case("single", "three tokens and two heads", counting[:1], 2),
        case("single", "three tokens in double precision", counting[:1].double(), 2),
        case("single", "sizes that all differ", normal(generator, 1, length, heads * width), heads),
        case("single", "sizes that are all the same", normal(generator, 1, 3, 9), 3),
        case("batched", "a batch of two", counting, 2),
        case("batched", "a single head", counting, 1),
        case("batched", "heads of width 1", counting, 4),
        case("batched", "sentences of one token", counting.view(2, 1, 12), 3),
        case("batched", "a batch that is not contiguous in memory", turned, heads),
        case("training", "a backward pass", counting.view(2, 2, 6), 2),
    ]


def merge_cases(generator: Generator) -> list[Case]:
    def undoing(case: Case) -> Case:
        split = split_heads(*case.arguments.values())
        is_plain = case.arguments["x"].is_contiguous()
        return replace(case, arguments={"x": split.contiguous() if is_plain else split})

    return [undoing(case) for case in split_cases(generator)]


def merge_interleaved(x: Tensor) -> Tensor:
    return x.permute(0, 2, 3, 1).flatten(-2)


# The module can make several of these mistakes too, and has its own models of them.
SPLIT_MISTAKES = Mistakes("multi-head-split")


@SPLIT_MISTAKES.model("split-without-transpose")
def split_by_reshape(x: Tensor, heads: int) -> Tensor:
    """You reshape straight to the heads' shape. A reshape keeps the numbers in their order, so each
    head gets a stretch of the sentence instead of a slice of every token."""
    return x.reshape(x.size(0), heads, x.size(1), -1)


@SPLIT_MISTAKES.model("heads-interleaved")
def split_interleaved(x: Tensor, heads: int) -> Tensor:
    """Your heads take turns along a token's vector, one number each. A model could be trained with
    that convention, but ours gives each head one unbroken slice, and the trained weights depend on
    it."""
    return x.unflatten(-1, (-1, heads)).permute(0, 3, 1, 2)


@SPLIT_MISTAKES.model("heads-after-length")
def split_without_moving(x: Tensor, heads: int) -> Tensor:
    """The slices are right, but the heads' axis is still behind the length. Attention works on the
    last two axes, so it compares heads instead of tokens."""
    return x.unflatten(-1, (heads, -1))


SPLIT_MISTAKES.add(
    "heads-before-batch",
    "The slices are right, but the heads' axis comes first. The batch stays in front, where the "
    "masks expect it.",
    lambda x, heads: split_heads(x, heads).transpose(0, 1),
)
SPLIT_MISTAKES.add(
    "batch-axis-lost",
    "The slices are right, but the batch has lost its axis: it is squeezed away, or folded "
    "together with the heads. Some toolkits have the convention of folding, but here the batch "
    "keeps an axis of its own, even for one sentence.",
    lambda x, heads: split_heads(x, heads).flatten(0, 1),
    section="multi-head-masks",
)
SPLIT_MISTAKES.add(
    "length-split",
    "You cut the sentence into pieces, and not each token's vector. Every head sees all the "
    "tokens.",
    lambda x, heads: torch.stack(x.chunk(heads, 1), 1),
    lambda x, heads: x.unflatten(1, (heads, -1)),
)
SPLIT_MISTAKES.add(
    "heads-and-width-swapped",
    "You use `heads` as the width of a slice. It is the number of slices.",
    lambda x, heads: split_heads(x, x.size(-1) // heads),
)

SPLIT = Exercise(
    name="split_heads",
    parts=PARTS,
    cases=split_cases,
    run=returns("heads"),
    reference=split_heads,
    mistakes=SPLIT_MISTAKES,
    forbidden=["split_heads"],
)

MERGE_MISTAKES = Mistakes("multi-head-split")


@MERGE_MISTAKES.model("merge-without-transpose")
def merge_by_reshape(x: Tensor) -> Tensor:
    """You reshape straight to the merged shape. A reshape keeps the numbers in their order, so a
    row holds several tokens from one head instead of one token from every head."""
    return x.reshape(x.size(0), x.size(2), -1)


MERGE_MISTAKES.reuse(SPLIT_MISTAKES.find("heads-interleaved"), models=[merge_interleaved])
# When the narrow result raises an error, keeping only one head looks the same. The words fit both.
MERGE_MISTAKES.add(
    "heads-averaged",
    "You reduce the heads' outputs to one, as averaging or adding them does. That forgets which "
    "head said what. They should lie end to end, so that an answer's place records where it came "
    "from.",
    lambda x: x.mean(1),
    lambda x: x.sum(1),
    lambda x: x.mean(1, keepdim=True),
    lambda x: x.mean(1).repeat(1, 1, x.size(1)),
    lambda x: x.sum(1).repeat(1, 1, x.size(1)),
    lambda x: x.mean(1).repeat_interleave(x.size(1), dim=-1),
    lambda x: x.mean(1).view(len(x), x.size(2), x.size(1) * x.size(3)),
    section="multi-head-one-average",
)
MERGE_MISTAKES.add(
    "tokens-joined",
    "You join each head's tokens end to end, which leaves a row for each head. There should be a "
    "row for each token.",
    lambda x: x.flatten(-2),
)
MERGE_MISTAKES.add(
    "view-after-transpose",
    "`view` never moves numbers in memory, and after a transpose the ones that you want to join no "
    "longer lie side by side. This step needs an operation that is allowed to copy.",
    error="view size is not compatible",
)

MERGE = Exercise(
    name="merge_heads",
    parts=PARTS,
    cases=merge_cases,
    run=returns("merged vectors"),
    reference=merge_heads,
    mistakes=MERGE_MISTAKES,
    forbidden=["merge_heads"],
)
