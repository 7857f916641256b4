"""Extend: a test that says whether a decoder leaks.

Each decoder is honest or leaky by construction, so nothing here has to test one.
"""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Generator, Tensor
from torch.overrides import TorchFunctionMode

from course_lib.checks.engine.draws import unnoticed_draws
from course_lib.checks.engine.exercise import Answer, Case, Exercise, Failure, Part, Results, Sign
from course_lib.checks.engine.forms import as_data
from course_lib.checks.engine.mistakes import Mistakes
from course_lib.checks.exercises.encoder_decoder.toy_decoder import (
    HONEST,
    KINDS,
    NUDGES,
    ToyDecoder,
)

VOCAB_SIZE = 37_000
FAINT = 0.006
LOCAL = ("one entry", "short table", *NUDGES)
OF_LENGTH = ("stretched positions", "sharpened scores")
OF_PADDING = ("padded start", "padded end")


def examined(part: str, kind: str, max_length: int, pad_id: int, **options: Any) -> Case:
    decoder = ToyDecoder(kind, pad_id, **options)
    description = KINDS[kind].format(*decoder.entry)
    description += ", with rounding errors" * decoder.rounds
    description += ", and whose leak is faint" * (decoder.strength < 1)
    limits = {"vocab_size": VOCAB_SIZE, "max_length": max_length, "pad_id": pad_id}
    return Case(part, description, {"decode": decoder} | limits, {"verdict": kind not in HONEST})


def cases(generator: Generator) -> list[Case]:
    def draw(low: int, high: int) -> int:
        return int(torch.randint(low, high, (), generator=generator))

    def case(part: str, kind: str, max_length: int = 6, **options: Any) -> Case:
        return examined(part, kind, max_length, draw(2, VOCAB_SIZE), **options)

    longest, middle = draw(33, 41), draw(3, 9)
    plain = ["causal", "window", "blind", "unmasked", "next token"]
    entries = [(0, 1), (middle, middle + 1), (middle + 1, middle + 2), (2, 10), (10, 11)]
    return [
        *(case("plain", kind) for kind in plain),
        case("faint", "causal"),
        case("faint", "unmasked"),
        case("faint", "causal", rounds=True),
        case("faint", "unmasked", strength=FAINT, rounds=True),
        examined("faint", "faintest", 6, pad_id=0),
        case("local", "causal", 12),
        *(case("local", "one entry", 12, entry=entry) for entry in entries),
        *(case("local", kind, 12, entry=entries[-1]) for kind in NUDGES),
        case("local", "short table", longest, entry=(longest - 2, longest - 1)),
        case("length", "causal"),
        case("length", "stretched positions"),
        case("length", "sharpened scores"),
        examined("padding", "causal", 8, pad_id=0),
        case("padding", "padded end", 8),
        case("padding", "padded start", 8),
        examined("padding", "padded start", 6, pad_id=VOCAB_SIZE - 1),
    ]


class UnluckyDraw(TorchFunctionMode):
    """The first `randint` that could go beyond the vocabulary does, in its first entry.

    Left to chance, a range that is one too wide would pass here and fail some day in use.
    """

    def __init__(self, vocab_size: int) -> None:
        super().__init__()
        self.vocab_size, self.has_happened = vocab_size, False

    def __torch_function__(self, func: Answer, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs := kwargs or {}))
        if func in (torch.randint, torch.randint_like) and result.numel() and not self.has_happened:
            high = kwargs.get("high", max((x for x in args if isinstance(x, int)), default=0))
            if high > self.vocab_size:
                result[(0,) * result.dim()], self.has_happened = high - 1, True
        return result


def run(answer: Answer, arguments: Mapping[str, Any]) -> Results:
    """Give the answer a function that it cannot see into, and note what it tries."""
    decoder, vocab_size, max_length, pad_id = arguments.values()
    noise = torch.Generator().manual_seed(0)
    lengths: set[int] = set()
    padded: set[str] = set()
    batches: set[int] = set()

    def decode(tokens: Tensor) -> Tensor:
        require_tokens(tokens, vocab_size, max_length)
        lengths.add(tokens.size(1))
        batches.add(hash(tuple(tokens.flatten().tolist())))
        is_padding = tokens == pad_id
        for kind, column in {"padded start": 0, "padded end": -1}.items():
            if (is_padding[:, column] & ~is_padding.all(dim=1)).any():
                padded.add(kind)
        return decoder(tokens, noise)

    with unnoticed_draws(), UnluckyDraw(vocab_size):
        verdict = as_data(answer(decode, vocab_size, max_length, pad_id), bool)
    return {
        "verdict": verdict,
        "lengths": sorted(lengths),
        "padded": sorted(padded),
        "different inputs": len(batches),
    }


def require_tokens(tokens: object, vocab_size: int, max_length: int) -> None:
    if not (isinstance(tokens, Tensor) and tokens.dtype in (torch.int32, torch.int64)):
        raise TypeError("decode takes a tensor of integer ids.")
    if tokens.dim() != 2 or not tokens.numel() or tokens.size(1) > max_length:
        raise ValueError(
            f"decode takes a shape of (batch, length), with a length from 1 to {max_length}, "
            f"and not {tuple(tokens.shape)}."
        )
    if tokens.min() < 0 or tokens.max() >= vocab_size:
        raise ValueError(f"decode takes ids from 0 to {vocab_size - 1}.")


def is_just(case: Case, results: Results) -> Failure | None:
    if results["verdict"] == case.right["verdict"]:
        return None
    if results["verdict"]:
        return Failure("This decoder is honest, but your test says that it leaks.")
    return Failure("This decoder leaks, but your test says that it does not.")


def misjudges(test: Callable[[ToyDecoder, Results], bool]) -> Sign:
    """The test must fit every misjudged decoder of a part, so the others there are controls."""
    return lambda case, results: (
        bool(results["lengths"]) and test(case.arguments["decode"], results)
    )


def misjudges_only(*kinds: str) -> Sign:
    """A sign with more kinds has to come later."""
    return misjudges(lambda decoder, results: decoder.kind in kinds)


MISTAKES = Mistakes("encdec-causality")
wrong_verdict = MISTAKES.shown_by(misjudges)
wrong_plain_verdict = MISTAKES.shown_by(misjudges_only, part="plain")

wrong_plain_verdict(
    "honest-change-counted",
    "You clear a decoder that ignores its tokens, but accuse honest ones that read them. So you "
    "compare outputs that are free to differ: an output may depend on the token at its own "
    "position, and on any before it. Edits also pile up, unless each is made to a new copy.",
    "causal",
    "window",
)
wrong_verdict(
    "rounding-taken-for-leak",
    "You clear an honest decoder whose arithmetic is exact, but accuse one that rounds. Your "
    "comparison has to allow for differences of up to 1e-5, even in outputs close to 0.",
    lambda decoder, results: decoder.rounds and decoder.kind in HONEST,
    section="encdec-teacher-forcing",
)
wrong_verdict(
    "faint-leak-missed",
    "You catch this leak at full strength, but not when it is faint. Training would amplify it. "
    "Your tolerance is too wide for your inputs, or an average hides what moves.",
    lambda decoder, results: decoder.strength < 1 or decoder.kind == "faintest",
)
wrong_verdict(
    "inputs-too-short",
    "None of your inputs is long enough to reach the positions at which this decoder leaks.",
    lambda decoder, results: decoder.kind in LOCAL and max(results["lengths"]) <= decoder.entry[1],
)
wrong_verdict(
    "small-change-missed",
    "You catch a leak between these positions when it moves every feature, but not when it moves "
    "one a little. That can be any feature, and it can move up or down. An average hides it, and "
    "so does a tolerance that grows with the size of the outputs.",
    lambda decoder, results: decoder.kind in NUDGES,
)
wrong_verdict(
    "one-length-only",
    "All your inputs have the same length. This decoder gives away how many tokens follow, which "
    "says when the end token is due, and no change of a token can show that.",
    lambda decoder, results: decoder.kind in OF_LENGTH and len(results["lengths"]) == 1,
    section="encdec-teacher-forcing",
)
wrong_verdict(
    "padding-not-tried",
    "None of your rows has real tokens with padding on the side where it makes this decoder leak. "
    "Random ids are almost never `pad_id`, while real batches are full of it.",
    lambda decoder, results: decoder.kind in OF_PADDING and decoder.kind not in results["padded"],
    section="encdec-masks",
)
wrong_verdict(
    "input-never-changes",
    "Every call that you make has the same tokens, so there is nothing to compare. Check that your "
    "edit takes effect, and that it is made to a copy and not to both inputs.",
    lambda decoder, results: results["different inputs"] == 1 and decoder.kind not in HONEST,
)
wrong_plain_verdict(
    "everything-accused",
    "You accuse even a decoder that ignores its tokens. Either you compare one position with "
    "another, or your test for a difference is true when there is none.",
    *HONEST,
)
wrong_plain_verdict(
    "neighbour-not-compared",
    "You catch a decoder with no mask, but not one that sees a single token ahead. That leak shows "
    "only at the position just before your change, so compare that one too, and count a difference "
    "there even if nothing else moves.",
    "next token",
)
wrong_plain_verdict(
    "nothing-accused",
    "You clear even a decoder with no causal mask. Check that you compare two different outputs at "
    "the positions before your change, and that any one difference is enough.",
    "next token",
    "unmasked",
)
wrong_plain_verdict(
    "verdict-reversed",
    "You accuse an honest decoder, and clear one that leaks. True means that it leaks, which is "
    "when the outputs that you compare are not the same.",
    *KINDS,
)
wrong_verdict(
    "pair-not-tried",
    "You catch a leak that reaches most positions, but not one between this pair. The line between "
    "what you keep and what you alter has to go in every place, the first and the last included, "
    "and no verdict of “honest” can be given before all of them have been tried.",
    lambda decoder, results: decoder.kind in LOCAL,
)
wrong_verdict(
    "lengths-not-compared",
    "You try several lengths, but miss a decoder that gives away how many tokens follow. That "
    "shows only when you compare a row's outputs with those of the same row cut short.",
    lambda decoder, results: decoder.kind in OF_LENGTH,
    section="encdec-teacher-forcing",
)
wrong_verdict(
    "padding-not-compared",
    "You try padded rows, but miss a leak that shows only in them. Padded positions have to be "
    "compared like any others, and a padded end has to be cut off or replaced.",
    lambda decoder, results: decoder.kind in OF_PADDING,
    section="encdec-masks",
)
MISTAKES.add(
    "unfit-input",
    "You give `decode` something that it does not take. It needs a batch of integer ids, each "
    "below `vocab_size`, in rows of 1 to `max_length` tokens.",
    error="decode takes",
)
MISTAKES.add(
    "nothing-to-compare",
    "You look for the largest difference among no positions at all. A change at position 0 has "
    "nothing before it.",
    error=r"input.numel\(\) == 0",
)
MISTAKES.add(
    "unequal-slices",
    "You compare outputs of different shapes. Take the same positions from both, and remember that "
    "axis 0 is the batch and axis 1 the positions.",
    error="must match the size of tensor",
)

EXERCISE = Exercise(
    name="decoder_leaks",
    parts={
        "plain": Part("plain leaks", 3),
        "faint": Part("faint leaks, and rounding", 3),
        "local": Part("leaks in one place", 4),
        "length": Part("leaks of the length", 4),
        "padding": Part("leaks in padded rows", 4),
    },
    cases=cases,
    run=run,
    properties=[is_just],
    mistakes=MISTAKES,
)
