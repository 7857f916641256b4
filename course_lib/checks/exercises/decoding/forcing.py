"""Extend: make a search begin with some typed text, which may stop in the middle of a piece.

The answer must not be in the package, so the cases are written examples. The seed chooses the id
of each piece.
"""

from typing import NamedTuple

import torch
from torch import Generator

from course_lib.checks.exercise import Case, Exercise, Mistake, Part, Tensors
from course_lib.checks.exercises.decoding import bans
from course_lib.checks.forms import returns
from course_lib.checks.inputs import normal, shuffled

# The first two are the start token and the end token.
PIECES = ["", "", " ein", " eine", "e", " ", " E", "E", "n", "en", " Ente", "nte", "t", "te"]


class Example(NamedTuple):
    """All but `typed` list pieces, with | between them. A `within` of None allows anything."""

    typed: str
    written: str
    within: str | None = None  # the allowed pieces that stay inside the typed text
    beyond: str = ""  # and those that run past its end


WITHIN = [
    Example(" eine Ente", "", " | ein| eine"),
    Example(" eine Ente", " ein", "e"),
    Example(" eine Ente", " eine", " | E| Ente"),
    Example(" eine Ente", " ein|e| ", "E"),
    Example(" eine Ente", " eine| E", "n|nte"),
    Example(" einen Tee", " ein", "e|en"),
    Example(" Ente Ente", " Ente", " | E| Ente"),
    Example("nennen", "n|en", "n"),
]
DONE = [
    Example(" eine", " eine"),
    Example(" eine", " ein|e| Ente"),
    Example(" En", " Ente"),
    Example("", ""),
]
BEYOND = [
    Example(" ei", "", " ", " ein| eine"),
    Example(" ein", "", " | ein", " eine"),
    Example(" eine En", " eine", " | E", " Ente"),
    Example(" eine En", " eine| E", "n", "nte"),
    Example(" eine ", " ein|e", " ", " ein| eine| E| Ente"),
    Example(" Ent", " E|n", "t", "te"),
]
BATCHES = [
    [Example(" eine Ente", " ein", "e"), Example(" eine Ente", " eine", " | E| Ente")],
    [
        Example(" Ente ein", " E|n", "t|te"),
        Example(" Ente ein", " Ente| ein"),
        Example(" Ente ein", " |E", "n|nte"),
        Example(" Ente ein", " E|nte", " | ein", " eine"),
    ],
]


def cases(generator: Generator) -> list[Case]:
    order = shuffled(generator, range(len(PIECES)))
    pieces = [PIECES[index] for index in order]

    def ids(listed: str) -> list[int]:
        return [pieces.index(piece) for piece in listed.split("|") if piece]

    def case(part: str, rows: list[Example], impossible: str = "") -> Case:
        everything, typed = set(range(len(pieces))), rows[0].typed
        banned = [
            set() if row.within is None else everything - {*ids(row.within), *ids(row.beyond)}
            for row in rows
        ]
        logits = normal(generator, len(rows), len(pieces)).round(decimals=1) + 0.05
        logits[:, ids(impossible)] = -torch.inf
        arguments = {
            "prefixes": torch.tensor([[order.index(0), *ids(row.written)] for row in rows]),
            "logits": logits.double() if impossible else logits,
            "pieces": pieces,
            "typed": typed,
        }
        texts = " and ".join(repr(row.written.replace("|", "")) for row in rows)
        return bans.ban_case(
            part,
            f"{typed!r} was typed, and the search has written {texts}",
            arguments,
            [tokens | set(ids(impossible)) for tokens in banned],
            beyond=[set(ids(row.beyond)) for row in rows],
        )

    return [
        *(case("within", [row]) for row in WITHIN),
        *(case("ending", [row]) for row in [*BEYOND, *DONE]),
        *(case("rows", rows) for rows in BATCHES),
        case("rows", BATCHES[1], impossible="te"),
    ]


def pairs(case: Case, results: Tensors) -> list[tuple[set[int], set[int]]]:
    """The tokens that the answer allows in each row, and those that it should."""
    everything = set(range(len(case.arguments["pieces"])))
    rows = zip(bans.banned_by(results), case.context["banned"], strict=True)
    return [(everything - yours, everything - wanted) for yours, wanted in rows]


def allows_special_tokens(case: Case, results: Tensors) -> bool:
    special = {token for token, piece in enumerate(case.arguments["pieces"]) if not piece}
    rows = pairs(case, results)
    return all(yours == wanted | special != wanted for yours, wanted in rows)


def allows_only_the_longest(case: Case, results: Tensors) -> bool:
    pieces = case.arguments["pieces"]
    return all(
        len(wanted) > 1 and yours == {max(wanted, key=lambda token: len(pieces[token]))}
        for yours, wanted in pairs(case, results)
    )


def stays_within(case: Case, results: Tensors) -> bool:
    if "beyond" not in case.context:
        return False
    rows = zip(pairs(case, results), case.context["beyond"], strict=True)
    return all(beyond and yours == wanted - beyond for (yours, wanted), beyond in rows)


def never_lets_go(case: Case, results: Tensors) -> bool:
    return not any(case.context["banned"]) and all(bans.banned_by(results))


MISTAKES = [
    bans.FINITE_LOGIT,
    Mistake(
        "special-tokens-allowed",
        "The ordinary pieces are right, but you also allow the tokens that spell nothing. The "
        "search could then write its end token before the typed text is complete.",
        "decoding-stopping",
        sign=allows_special_tokens,
    ),
    Mistake(
        "longest-piece-only",
        "You allow only the longest piece that fits. The same text can be cut into pieces in "
        "several ways, and the model should choose among them.",
        "subwords-sentencepiece",
        sign=allows_only_the_longest,
    ),
    Mistake(
        "stays-within-typed-text",
        "You rule out the pieces that run past the end of the typed text. The typing may have "
        "stopped in the middle of the very piece that the model wants to write.",
        "subwords-sentencepiece",
        sign=stays_within,
    ),
    Mistake(
        "never-lets-go",
        "You still rule tokens out when the typed text is complete. From then on the search is "
        "free, and needs its end token to stop.",
        "decoding-stopping",
        sign=never_lets_go,
    ),
    bans.ROWS_ALIKE,
]

EXERCISE = Exercise(
    name="force_prefix",
    parts={
        "within": Part("pieces inside the typed text", 8),
        "ending": Part("at and after its end", 7),
        "rows": Part("several prefixes", 4),
    },
    cases=cases,
    run=returns("logits"),
    properties=[bans.bans_the_right_tokens],
    mistakes=MISTAKES,
)
