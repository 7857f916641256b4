"""Extend: make a search begin with some typed text, which may stop in the middle of a piece.

The answer must not be in the package, so the cases are written examples. The seed chooses the id
of each piece.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Generator

from course_lib.checks.engine.exercise import Case, Exercise, Part, Sign, Tensors
from course_lib.checks.engine.forms import returns
from course_lib.checks.engine.inputs import normal, shuffled
from course_lib.checks.engine.mistakes import Mistakes
from course_lib.checks.exercises.decoding import bans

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


def allows(rule: Callable[[set[str], set[str], str], bool]) -> Sign:
    """A rule takes the pieces that the answer allows, those that it should, and the typed text."""

    def sign(case: Case, results: Tensors) -> bool:
        pieces = case.arguments["pieces"]
        yours, wanted = ({pieces[token] for token in each} for each in pairs(case, results)[0])
        is_wrong = case.part == "within" and yours != wanted
        return is_wrong and rule(yours, wanted, case.arguments["typed"])

    return sign


def initials(pieces: set[str]) -> set[str]:
    return {piece[:1] for piece in pieces}


def finish_the_text(yours: set[str], wanted: set[str], typed: str) -> bool:
    return yours < wanted and all(map(typed.endswith, yours))


def differ_in_capitals(yours: set[str], wanted: set[str], typed: str) -> bool:
    longest = max(wanted, key=len)
    shared = [(piece[: len(longest)], longest[: len(piece)]) for piece in yours - wanted]
    return yours > wanted and all(x != y and x.lower() == y.lower() for x, y in shared)


MISTAKES = Mistakes("subwords-sentencepiece")
wrong_pieces = MISTAKES.shown_by(allows)

MISTAKES.extend(bans.MISTAKES)


@MISTAKES.sign("special-tokens-allowed", section="decoding-stopping")
def allows_special_tokens(case: Case, results: Tensors) -> bool:
    """The ordinary pieces are right, but you also allow the tokens that spell nothing. The search
    could then write its end token before the typed text is complete."""
    special = {token for token, piece in enumerate(case.arguments["pieces"]) if not piece}
    rows = pairs(case, results)
    return all(yours == wanted | special != wanted for yours, wanted in rows)


@MISTAKES.sign("longest-piece-only")
def allows_only_the_longest(case: Case, results: Tensors) -> bool:
    """You allow only the longest piece that fits. The same text can be cut into pieces in several
    ways, and the model should choose among them."""
    pieces = case.arguments["pieces"]
    return all(
        len(wanted) > 1 and yours == {max(wanted, key=lambda token: len(pieces[token]))}
        for yours, wanted in pairs(case, results)
    )


@MISTAKES.sign("stays-within-typed-text")
def stays_within(case: Case, results: Tensors) -> bool:
    """You rule out the pieces that run past the end of the typed text. The typing may have stopped
    in the middle of the very piece that the model wants to write."""
    if "beyond" not in case.context:
        return False
    rows = zip(pairs(case, results), case.context["beyond"], strict=True)
    return all(beyond and yours == wanted - beyond for (yours, wanted), beyond in rows)


@MISTAKES.sign("never-lets-go", section="decoding-stopping")
def never_lets_go(case: Case, results: Tensors) -> bool:
    """You still rule tokens out when the typed text is complete. From then on the search is free,
    and needs its end token to stop."""
    return not any(case.context["banned"]) and all(bans.banned_by(results))


wrong_pieces(
    "nothing-ruled-out",
    "You rule out nothing, although the typed text is not complete. Check that you return the "
    "tensor that you changed, and which of the two texts has to begin with the other for a row to "
    "be free.",
    lambda yours, wanted, typed: yours == set(PIECES),
)
wrong_pieces(
    "everything-ruled-out",
    "You rule out every token, so the search could not go on. Any piece that agrees with the next "
    "typed characters is allowed, whether or not it finishes the text.",
    lambda yours, wanted, typed: not yours,
)
wrong_pieces(
    "must-finish-the-text",
    "You allow only the pieces that cover all the rest of the typed text. A shorter piece that "
    "agrees with it is allowed too, and later pieces can finish it.",
    finish_the_text,
)
wrong_pieces(
    "space-ruled-out",
    "You rule out the piece that is a single space. Spaces are characters like any other, and only "
    "the empty string spells nothing.",
    lambda yours, wanted, typed: yours == wanted - {" "},
)
wrong_pieces(
    "one-piece-only",
    "You allow a single piece where several fit. The same text can be cut in several ways, so look "
    "at every token, and let the model choose.",
    lambda yours, wanted, typed: len(yours) == 1 and yours < wanted,
)
wrong_pieces(
    "capitals-ignored",
    "You allow pieces that differ from the typed text in their capitals. Capitals matter.",
    differ_in_capitals,
)
wrong_pieces(
    "first-character-only",
    "You allow pieces that start with the right character and then depart from the typed text. All "
    "the characters that the two share have to agree.",
    lambda yours, wanted, typed: yours > wanted and initials(yours) == initials(wanted),
)
wrong_pieces(
    "anywhere-in-the-text",
    "You allow a piece that occurs anywhere in the typed text, as `in` would find. It has to come "
    "next.",
    lambda yours, wanted, typed: yours > wanted and all(x in typed for x in yours),
)


@MISTAKES.sign("place-miscounted")
def loses_its_place(case: Case, results: Tensors) -> bool:
    """The pieces that you allow do not suit the place that the search has reached. Print the row's
    text: its pieces are joined with nothing between them, and it is their characters that are
    counted, not the tokens."""
    # Whether the allowed pieces start alike, but are not just some of the right first pieces.
    has_written = case.arguments["prefixes"].size(1) > 1
    return allows(
        lambda yours, wanted, _: (
            len(initials(yours - {""})) <= 1 and (has_written or not yours & wanted)
        )
    )(case, results)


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
