"""Extend: a test that says whether a decoder leaks.

Each decoder is honest or leaky by construction, so nothing here has to test one.
"""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Generator, Tensor
from torch.overrides import TorchFunctionMode

from course_lib.checks.engine.draws import unnoticed_draws
from course_lib.checks.engine.exercise import (
    Answer,
    Case,
    Exercise,
    Failure,
    Mistake,
    Part,
    Results,
    Sign,
)
from course_lib.checks.engine.forms import as_data
from course_lib.checks.exercises.encoder_decoder.toy_decoder import HONEST, NUDGES, Kind, ToyDecoder

VOCAB_SIZE = 37_000
FAINT = 0.006
DESCRIPTIONS: dict[Kind, str] = {
    "causal": "an honest decoder",
    "window": "an honest decoder that sees only the last three tokens",
    "blind": "an honest decoder that ignores its tokens",
    "unmasked": "a decoder with no causal mask",
    "next token": "a decoder that sees one token ahead",
    "faintest": "a decoder whose leak moves numbers by only just over 1e-3",
    "one entry": "a decoder in which position {} can attend to position {}",
    "one number up": "a decoder in which one feature at position {} depends on position {}",
    "one number down": "a decoder in which one feature at position {} depends on position {}",
    "short table": "a decoder whose causal mask gives out at position {}",
    "stretched positions": "a decoder that divides its positions by the length",
    "sharpened scores": "a decoder that scales its scores by the length",
    "padded end": "a decoder that drops the causal mask for a row that ends in padding",
    "padded start": "a decoder in which a query with no key left attends to every key",
}


def examined(part: str, kind: Kind, max_length: int, pad_id: int, **options: Any) -> Case:
    decoder = ToyDecoder(kind, pad_id, **options)
    description = DESCRIPTIONS[kind].format(*decoder.entry)
    description += ", with rounding errors" * decoder.rounds
    description += ", and whose leak is faint" * (decoder.strength < 1)
    arguments = {
        "decode": decoder,
        "vocab_size": VOCAB_SIZE,
        "max_length": max_length,
        "pad_id": pad_id,
    }
    return Case(part, description, arguments, {"verdict": kind not in HONEST})


def cases(generator: Generator) -> list[Case]:
    def draw(low: int, high: int) -> int:
        return int(torch.randint(low, high, (), generator=generator))

    def case(part: str, kind: Kind, max_length: int = 6, **options: Any) -> Case:
        return examined(part, kind, max_length, draw(2, VOCAB_SIZE), **options)

    longest, middle = draw(33, 41), draw(3, 9)
    plain: list[Kind] = ["causal", "window", "blind", "unmasked", "next token"]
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
    if results["verdict"] == (case.arguments["decode"].kind not in HONEST):
        return None
    if results["verdict"]:
        return Failure("This decoder is honest, but your test says that it leaks.")
    return Failure("This decoder leaks, but your test says that it does not.")


def mistake(
    name: str, explanation: str, section: str, sign: Callable[[ToyDecoder, Results], bool]
) -> Mistake:
    """The sign must fit every misjudged decoder of a part, so the others there are controls."""

    def shows(case: Case, results: Results) -> bool:
        return bool(results["lengths"]) and sign(case.arguments["decode"], results)

    return Mistake(name, explanation, section, sign=shows)


def in_plain_part(*kinds: str) -> Sign:
    """A sign that only these kinds are misjudged. A wider one has to come later in the list."""
    return lambda case, results: (
        case.part == "plain" and bool(results["lengths"]) and case.arguments["decode"].kind in kinds
    )


MISTAKES = [
    Mistake(
        "honest-change-counted",
        "You clear a decoder that ignores its tokens, but accuse honest ones that read them. So "
        "you compare outputs that are free to differ: an output may depend on the token at its "
        "own position, and on any before it. Edits also pile up, unless each is made to a new "
        "copy.",
        "encdec-causality",
        sign=in_plain_part("causal", "window"),
    ),
    mistake(
        "rounding-taken-for-leak",
        "You clear an honest decoder whose arithmetic is exact, but accuse one that rounds. Your "
        "comparison has to allow for differences of up to 1e-5, even in outputs close to 0.",
        "encdec-teacher-forcing",
        lambda decoder, results: decoder.rounds and decoder.kind in HONEST,
    ),
    mistake(
        "faint-leak-missed",
        "You catch this leak at full strength, but not when it is faint. Training would amplify "
        "it. Your tolerance is too wide for your inputs, or an average hides what moves.",
        "encdec-causality",
        lambda decoder, results: decoder.strength < 1 or decoder.kind == "faintest",
    ),
    mistake(
        "inputs-too-short",
        "None of your inputs is long enough to reach the positions at which this decoder leaks.",
        "encdec-causality",
        lambda decoder, results: (
            decoder.kind in ("one entry", "short table", *NUDGES)
            and max(results["lengths"]) <= decoder.entry[1]
        ),
    ),
    mistake(
        "small-change-missed",
        "You catch a leak between these positions when it moves every feature, but not when it "
        "moves one a little. That can be any feature, and it can move up or down. An average "
        "hides it, and so does a tolerance that grows with the size of the outputs.",
        "encdec-causality",
        lambda decoder, results: decoder.kind in NUDGES,
    ),
    mistake(
        "one-length-only",
        "All your inputs have the same length. This decoder gives away how many tokens follow, "
        "which says when the end token is due, and no change of a token can show that.",
        "encdec-teacher-forcing",
        lambda decoder, results: (
            decoder.kind in ("stretched positions", "sharpened scores")
            and len(results["lengths"]) == 1
        ),
    ),
    mistake(
        "padding-not-tried",
        "None of your rows has real tokens with padding on the side where it makes this decoder "
        "leak. Random ids are almost never `pad_id`, while real batches are full of it.",
        "encdec-masks",
        lambda decoder, results: (
            decoder.kind in ("padded start", "padded end") and decoder.kind not in results["padded"]
        ),
    ),
    mistake(
        "input-never-changes",
        "Every call that you make has the same tokens, so there is nothing to compare. Check that "
        "your edit takes effect, and that it is made to a copy and not to both inputs.",
        "encdec-causality",
        lambda decoder, results: results["different inputs"] == 1 and decoder.kind not in HONEST,
    ),
    Mistake(
        "everything-accused",
        "You accuse even a decoder that ignores its tokens. Either you compare one position with "
        "another, or your test for a difference is true when there is none.",
        "encdec-causality",
        sign=in_plain_part(*HONEST),
    ),
    Mistake(
        "neighbour-not-compared",
        "You catch a decoder with no mask, but not one that sees a single token ahead. That leak "
        "shows only at the position just before your change, so compare that one too, and count a "
        "difference there even if nothing else moves.",
        "encdec-causality",
        sign=in_plain_part("next token"),
    ),
    Mistake(
        "nothing-accused",
        "You clear even a decoder with no causal mask. Check that you compare two different "
        "outputs at the positions before your change, and that any one difference is enough.",
        "encdec-causality",
        sign=in_plain_part("next token", "unmasked"),
    ),
    Mistake(
        "verdict-reversed",
        "You accuse an honest decoder, and clear one that leaks. True means that it leaks, which "
        "is when the outputs that you compare are not the same.",
        "encdec-causality",
        sign=in_plain_part(*DESCRIPTIONS),
    ),
    mistake(
        "pair-not-tried",
        "You catch a leak that reaches most positions, but not one between this pair. The line "
        "between what you keep and what you alter has to go in every place, the first and the last "
        "included, and no verdict of “honest” can be given before all of them have been tried.",
        "encdec-causality",
        lambda decoder, results: decoder.kind in ("one entry", "short table", *NUDGES),
    ),
    mistake(
        "lengths-not-compared",
        "You try several lengths, but miss a decoder that gives away how many tokens follow. That "
        "shows only when you compare a row's outputs with those of the same row cut short.",
        "encdec-teacher-forcing",
        lambda decoder, results: decoder.kind in ("stretched positions", "sharpened scores"),
    ),
    mistake(
        "padding-not-compared",
        "You try padded rows, but miss a leak that shows only in them. Padded positions have to "
        "be compared like any others, and a padded end has to be cut off or replaced.",
        "encdec-masks",
        lambda decoder, results: decoder.kind in ("padded start", "padded end"),
    ),
    Mistake(
        "unfit-input",
        "You give `decode` something that it does not take. It needs a batch of integer ids, "
        "each below `vocab_size`, in rows of 1 to `max_length` tokens.",
        "encdec-causality",
        error="decode takes",
    ),
    Mistake(
        "nothing-to-compare",
        "You look for the largest difference among no positions at all. A change at position 0 "
        "has nothing before it.",
        "encdec-causality",
        error=r"input.numel\(\) == 0",
    ),
    Mistake(
        "unequal-slices",
        "You compare outputs of different shapes. Take the same positions from both, and remember "
        "that axis 0 is the batch and axis 1 the positions.",
        "encdec-causality",
        error="must match the size of tensor",
    ),
]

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
