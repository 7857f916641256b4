"""Extend: the mask of a prefix language model.

The answer must not be in the package, so the cases are drawn by hand, and each sign describes
how a wrong mask departs from the drawing.
"""

from collections.abc import Callable

import torch
from torch import Generator, Tensor

from course_lib.checks.engine.exercise import Case, Exercise, Failure, Part, Results, Sign
from course_lib.checks.engine.forms import returns
from course_lib.checks.engine.inputs import picture
from course_lib.checks.engine.mistakes import Mistakes
from course_lib.checks.exercises.encoder_decoder.target_mask import TOKENS_FOR_LENGTH
from course_lib.model import padding_mask

# Of the case, the answer's mask and the right one.
MaskTest = Callable[[Case, Tensor, Tensor], Tensor]

# In a row of tokens a digit is a word, | is the separator and _ is padding.
DRAWINGS = [
    ("prefix", "a source of two tokens", {"56|78": "###.. ###.. ###.. ####. #####"}),
    (
        "prefix",
        "three rows with sources of different lengths",
        {
            "5|678": "##... ##... ###.. ####. #####",
            "785|6": "####. ####. ####. ####. #####",
            "66|66": "###.. ###.. ###.. ####. #####",
        },
    ),
    ("padding", "padding at the end", {"5|6__": "##... ##... ###.. ###.. ###.."}),
    (
        "padding",
        "padding at the start and in the middle",
        {
            "__5|67": "..##.. ..##.. ..##.. ..##.. ..###. ..####",
            "5_|6_7": "#.#... #.#... #.#... #.##.. #.##.. #.##.#",
        },
    ),
    ("odd", "a second separator", {"5|6|7": "##... ##... ###.. ####. #####"}),
    ("odd", "no separator", {"567": "### ### ###"}),
    ("odd", "an empty source", {"|56": "#.. ##. ###"}),
    ("odd", "a single token", {"|": "#"}),
    (
        "odd",
        "a batch of unusual rows",
        {
            "56__": "##.. ##.. ##.. ##..",
            "||5|": "#... ##.. ###. ####",
            "567|": "#### #### #### ####",
            "____": ".... .... .... ....",
            "5||_": "##.. ##.. ###. ###.",
        },
    ),
]


def cases(generator: Generator) -> list[Case]:
    found = []
    for index, (part, description, rows) in enumerate(DRAWINGS):
        # The padding, the separator and a word take turns at being id 0.
        words = (3 + torch.randperm(7, generator=generator)[:3]).tolist()
        ids = dict(zip("_|5678", [*torch.arange(3).roll(index).tolist(), *words], strict=True))
        tokens = torch.tensor([[ids[mark] for mark in row] for row in rows])
        arguments = {"tokens": tokens, "separator_id": ids["|"], "pad_id": ids["_"]}
        found.append(Case(part, description, arguments, {"mask": picture(*rows.values())}))
    return found


def real_keys(case: Case) -> Tensor:
    return padding_mask(case.arguments["tokens"], case.arguments["pad_id"])


def separators(case: Case) -> Tensor:
    return (case.arguments["tokens"] == case.arguments["separator_id"]).unsqueeze(1)


def hides_padding_and_shows_the_past(case: Case, results: Results) -> Failure | None:
    mask = results["mask"]
    if (mask & ~real_keys(case)).any():
        return Failure("No position may attend to padding.")
    if (~mask & real_keys(case)).tril().any():
        return Failure("Every position may attend to the real tokens at or before it.")
    return None


def in_every_entry(test: MaskTest) -> Sign:
    def sign(case: Case, results: Results) -> bool:
        yours, right = results["mask"], case.right["mask"]
        # A right mask fails if the tokens were changed, and no sign accounts for that.
        return not yours.equal(right) and bool(test(case, yours, right).all())

    return sign


def is_wrong_only_with(count: Callable[[Tensor], Tensor]) -> MaskTest:
    """A test that every wrong row has a number of separators that passes the test `count`."""
    return lambda case, yours, right: (yours == right) | count(separators(case).sum(-1, True))


def either(*distortions: Callable[[Tensor], Tensor]) -> MaskTest:
    """A test that the mask is what one of the distortions makes of the right one."""
    return lambda case, yours, right: torch.tensor(any(yours.equal(d(right)) for d in distortions))


def in_prefix(right: Tensor) -> Tensor:
    """The keys of the prefix. With no padding, those are what the first query may attend to."""
    return right[:, :1]


MISTAKES = Mistakes("encdec-masks")
wrong_prefix = MISTAKES.shown_by(in_every_entry, part="prefix")
wrong_with_padding = MISTAKES.shown_by(in_every_entry, part="padding")
wrong_with_separators = MISTAKES.shown_by(in_every_entry, part="odd")

wrong_prefix(
    "inverted",
    "Your mask is True where attention is forbidden. True means “may attend”.",
    lambda case, yours, right: yours == ~right,
)
wrong_prefix(
    "prefix-causal",
    "This is a plain causal mask. The prefix stands in for the encoder, and is read in both "
    "directions.",
    lambda case, yours, right: yours == right.tril(),
)
wrong_prefix(
    "everything-allowed",
    "Every position sees the whole row, so the target can read the tokens that it is trained to "
    "predict. Your prefix never ends, or the rule about the future is missing, or a key need only "
    "be real to get past it.",
    lambda case, yours, right: yours,
)
wrong_prefix(
    "nothing-allowed",
    "In rows with no padding you allow nothing at all. If you have a mask for the padding, it "
    "should be True for the real tokens.",
    lambda case, yours, right: ~yours,
)
wrong_prefix(
    "transposed",
    "Your triangle is the wrong way round: a position sees the future of the target and not its "
    "past. Rows are queries and columns are keys.",
    either(
        lambda right: right.mT,
        lambda right: in_prefix(right) | torch.ones_like(right).triu(),
    ),
)
wrong_prefix(
    "diagonal-blocked",
    "A position in the target cannot attend to itself. Its own token is the last one written and "
    "not the one to predict.",
    either(
        lambda right: right.tril(-1) | right.triu(1),
        lambda right: right.tril(-1) | in_prefix(right),
    ),
)
wrong_prefix(
    "pad-id-assumed",
    "You take the padding to be token 0, whatever `pad_id` says. Here 0 is a real token.",
    lambda case, yours, right: yours == right & padding_mask(case.arguments["tokens"], 0),
)
wrong_prefix(
    "prefix-sees-target",
    "The prefix can attend to the target. The target reads the prefix in turn, so from the second "
    "layer on it would learn its own future at second hand.",
    lambda case, yours, right: yours == right | in_prefix(right).mT,
)
wrong_prefix(
    "separator-outside-prefix",
    "Your prefix stops one token early. The separator is its last token, so the source may attend "
    "to it.",
    lambda case, yours, right: yours == right & (~separators(case) | right.tril()),
)
wrong_prefix(
    "prefix-too-long",
    "Your prefix takes in the first token of the target. The separator's position has to predict "
    "that token, and now it can see it.",
    lambda case, yours, right: yours == right | separators(case).roll(1, dims=-1),
)
wrong_with_padding(
    "padding-left-out",
    "The real keys are right, but padding can be attended to. It has to be hidden from every "
    "query, in the prefix and after it.",
    lambda case, yours, right: (yours & real_keys(case)) == right,
)
wrong_with_padding(
    "masks-queries",
    "You hide the rows of padded positions. A mask describes the keys, which are its columns, and "
    "a padded query follows the same rules as any other.",
    lambda case, yours, right: (yours & real_keys(case)) == right & real_keys(case).mT,
)
wrong_with_separators(
    "later-separator-counts",
    "You go wrong only in rows with several separators. The first one ends the prefix. A later one "
    "is a token of the target, and must be neither seen early nor treated specially.",
    is_wrong_only_with(lambda count: count > 1),
)
wrong_with_separators(
    "missing-separator",
    "You go wrong only in rows with no separator. Nothing ends the prefix there, so it is the "
    "whole row. Note that `argmax` gives 0 when it finds nothing.",
    is_wrong_only_with(lambda count: count == 0),
)
wrong_with_separators(
    "one-separator-assumed",
    "You go wrong only in rows with no separator or with several. The prefix ends at the first one "
    "if there is any, and otherwise it is the whole row.",
    is_wrong_only_with(lambda count: count != 1),
)
wrong_with_separators(
    "separator-first",
    "You go wrong only in rows that start with the separator. It ends the prefix there too, so "
    "take care that a position of 0 does not count as “not found”.",
    lambda case, yours, right: (yours == right) | separators(case)[..., :1],
)
wrong_prefix(
    "rules-joined-with-and",
    "A key gets through only if it is in the prefix and also comes no later than the query. Either "
    "of those is enough.",
    lambda case, yours, right: yours == right.tril() & in_prefix(right),
)
wrong_prefix(
    "prefix-and-target-swapped",
    "It is your target that can be read from earlier positions, and not your prefix. The prefix is "
    "the part before the target, and the only one that is read in both directions.",
    lambda case, yours, right: (
        ((yours == right.tril()) | ~in_prefix(right) | separators(case))
        & (yours & ~in_prefix(right)).triu(1).any()
    ),
)
wrong_prefix(
    "rows-mixed-up",
    "You are right for one row, and wrong for a batch. Each row has its separator in a place of "
    "its own, and so needs a mask of its own, found along that row alone.",
    lambda case, yours, right: torch.tensor(len(right) > 1),
)
wrong_prefix(
    "target-sees-its-future",
    "Your prefix is right, but a position in the target can attend to a later one. After the "
    "prefix, the causal rule holds.",
    lambda case, yours, right: (yours == right) | (~in_prefix(right).mT & yours),
)
wrong_prefix(
    "target-cut-off",
    "Your prefix is right, but a position in the target cannot attend to all that it may. It reads "
    "the whole prefix, the target so far, and itself.",
    lambda case, yours, right: (yours == right) | (~in_prefix(right).mT & right),
)
wrong_prefix(
    "prefix-not-read-whole",
    "Your target is right, but not every position in the prefix can attend to the whole prefix. "
    "The separator belongs to it, both as a query and as a key.",
    lambda case, yours, right: (yours == right) | (in_prefix(right).mT & right),
)
wrong_prefix(
    "prefix-ends-elsewhere",
    "Your mask has the causal rule, but the keys that it lets every query see are not the prefix. "
    "Print your test for “in the prefix”: it should be True up to the first separator, and False "
    "from there on.",
    lambda case, yours, right: yours == right.tril() | yours[:, :1],
)
wrong_with_padding(
    "padding-moves-the-prefix",
    "You hide the padding, but it also changes which real keys are allowed. Padding only takes its "
    "own columns away. It neither ends the prefix nor moves the separator.",
    lambda case, yours, right: ~yours | real_keys(case),
)
MISTAKES.add(
    "search-finds-one",
    "You take your search for the separator to find exactly one. In a batch it finds one for each "
    "row, and a single row may have several or none.",
    error=r"elements cannot be converted to Scalar|is not in list|for dimension 0 with size 0"
    r"|only integer tensors of a single element|reduction dim to be specified",
)
MISTAKES.add(
    "axes-do-not-line-up",
    "Two of your masks do not line up. Each has to broadcast to (batch, queries, keys), so one "
    "that describes a row's keys needs an axis of size 1 in the middle.",
    section="attention-masks",
    error="must match the size of tensor|must match the existing size",
)


@MISTAKES.misshapen("an-axis-missing", section="attention-masks")
def lacks_an_axis(case: Case, results: Results) -> bool:
    """Your mask lacks one of its three axes, or has it at size 1. Each row of the batch needs a
    square of its own, with a row for each query and a column for each key."""
    yours, right = results["mask"], case.right["mask"]
    return yours.dim() < 3 or yours.numel() < right.numel()


MISTAKES.append(TOKENS_FOR_LENGTH)

EXERCISE = Exercise(
    name="prefix_lm_mask",
    parts={
        "prefix": Part("the prefix and the target", 5),
        "padding": Part("padding", 3),
        "odd": Part("any number of separators, anywhere", 2),
    },
    cases=cases,
    run=returns("mask"),
    properties=[hides_padding_and_shows_the_past],
    mistakes=MISTAKES,
)
