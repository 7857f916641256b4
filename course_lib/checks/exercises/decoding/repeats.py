"""Extend: rule out the tokens that would repeat an n-gram.

The answer must not be in the package, so the cases are written examples. Their letters stand for
token ids, which the seed chooses.
"""

from collections.abc import Callable

import torch
from torch import Generator

from course_lib.checks.engine.exercise import Case, Exercise, Part, Sign, Tensors
from course_lib.checks.engine.forms import returns
from course_lib.checks.engine.inputs import normal, shuffled
from course_lib.checks.engine.mistakes import Mistakes
from course_lib.checks.exercises.decoding import bans

LETTERS = "sabcde"

# What each prefix may not write next, for n = 1, 2, 3, 4 and 5.
EXAMPLES = {
    "s": ("s", "", "", "", ""),
    "sa": ("sa", "", "", "", ""),
    "ss": ("s", "s", "", "", ""),
    "saa": ("sa", "a", "", "", ""),
    "sas": ("sa", "a", "", "", ""),
    "saba": ("sab", "b", "", "", ""),
    "sabc": ("sabc", "", "", "", ""),
    "saaa": ("sa", "a", "a", "", ""),
    "sabaa": ("sab", "ab", "", "", ""),
    "sasbs": ("sab", "ab", "", "", ""),
    "sabab": ("sab", "a", "a", "", ""),
    "sabsa": ("sab", "b", "b", "", ""),
    "sabcab": ("sabc", "c", "c", "", ""),
    "sabaca": ("sabc", "bc", "", "", ""),
    "sbacab": ("sabc", "a", "", "", ""),
    "saaaaa": ("sa", "a", "a", "a", "a"),
    "sabcdbeab": ("sabcde", "ce", "c", "", ""),
    "sabcabdab": ("sabcd", "cd", "cd", "", ""),
    "sabcdeabc": ("sabcde", "d", "d", "d", ""),
    "sabcdbcebcabc": ("sabcde", "ade", "ade", "d", ""),
    "sabcdeabcaeabc": ("sabcde", "ad", "ad", "ad", "a"),
}


def cases(generator: Generator) -> list[Case]:
    ids = dict(zip(LETTERS, shuffled(generator, range(len(LETTERS))), strict=True))

    def case(part: str, texts: list[str], n: int, impossible: str = "") -> Case:
        def banned(size: int) -> list[set[int]]:
            return [{ids[x] for x in EXAMPLES[text][size - 1] + impossible} for text in texts]

        vocab_size = max(len(LETTERS) + 1, len(texts[0]))  # a position used as an id is no error
        logits = normal(generator, len(texts), vocab_size).round(decimals=1) + 0.05
        logits[:, [ids[letter] for letter in impossible]] = -torch.inf
        prefixes = torch.tensor([[ids[letter] for letter in text] for text in texts])
        arguments = {"prefixes": prefixes, "logits": logits.double() if impossible else logits}
        nearby = [banned(size) for size in (n - 1, n + 1) if 1 <= size <= 5]
        rows = "one prefix" if len(texts) == 1 else f"{len(texts)} prefixes"
        description = f"{rows} of length {len(texts[0])}, and n = {n}"
        return bans.ban_case(
            part, description, arguments | {"n": n}, banned(n), nearby=nearby, pairs=banned(2)
        )

    def of_length(length: int) -> list[str]:
        return [text for text in EXAMPLES if len(text) == length]

    return [
        *(case("pairs", [text], 2) for text in EXAMPLES),
        *(case("any", [text], n) for text in EXAMPLES for n in (3, 1, 4, 5)),
        two_digit_ids(generator),
        case("rows", ["saba", "sabc", "saaa"], 2),
        *(case("rows", of_length(length), n) for length, n in [(5, 3), (6, 2), (9, 3), (3, 1)]),
        case("rows", of_length(9), 4, impossible="e"),
    ]


def two_digit_ids(generator: Generator) -> Case:
    """Joined into text, the runs 1 11 and 11 1 would look alike."""
    prefixes = torch.tensor([[0, 1, 11, 5, 11, 1, 10, 11, 1]])
    arguments = {"prefixes": prefixes, "logits": normal(generator, 1, 12).round(decimals=1), "n": 3}
    return bans.ban_case(
        "any", "ids with two digits, and n = 3", arguments, [{10}], pairs=[{10, 11}]
    )


def first_row(rule: Callable[[list[int], int, set[int], set[int]], bool]) -> Sign:
    """A rule takes the prefix, n, the tokens that the answer rules out and those that it should."""

    def sign(case: Case, results: Tensors) -> bool:
        prefix, n = case.arguments["prefixes"][0].tolist(), case.arguments["n"]
        yours, wanted = bans.banned_by(results)[0], case.context["banned"][0]
        return yours != wanted and rule(prefix, n, yours, wanted)

    return sign


def are_positions(prefix: list[int], n: int, yours: set[int], wanted: set[int]) -> bool:
    return bool(yours) and any(
        {token for place, token in enumerate(prefix) if place - shift in yours} == wanted
        for shift in (0, n - 1)
    )


MISTAKES = Mistakes("decoding-bleu")
wrong_bans = MISTAKES.shown_by(first_row)

MISTAKES.extend(bans.MISTAKES)


@MISTAKES.sign("every-old-token")
def bans_every_old_token(case: Case, results: Tensors) -> bool:
    """You rule out every token that the prefix holds, which is right only for n = 1. A token may
    come again, as long as it does not complete the same run of n."""
    written = [set(row) for row in case.arguments["prefixes"].tolist()]
    return case.arguments["n"] > 1 and bans.banned_by(results) == written


@MISTAKES.sign("newest-n-gram-missed")
def misses_the_newest(case: Case, results: Tensors) -> bool:
    """You miss the n-gram that ends with the prefix's newest token. It can overlap the one that is
    about to be written, as when a model says the same word again and again."""
    newest = case.arguments["prefixes"][:, -1].tolist()
    wanted = [tokens - {last} for tokens, last in zip(case.context["banned"], newest, strict=True)]
    return bans.banned_by(results) == wanted != case.context["banned"]


@MISTAKES.sign("single-tokens-missed")
def misses_single_tokens(case: Case, results: Tensors) -> bool:
    """At n = 1 you miss tokens that the prefix holds, although a 1-gram is a single token. Look at
    what your slices give when their length should be 0."""
    return case.arguments["n"] == 1 and bans.banned_by(results)[0] < case.context["banned"][0]


wrong_bans(
    "first-n-gram-missed",
    "You miss the n-gram at the very beginning of the prefix. The start token is a token like any "
    "other.",
    lambda prefix, n, yours, wanted: yours == wanted - {*prefix[n - 1 : n]},
)
MISTAKES.add(
    "nothing-ruled-out",
    "You rule out nothing. Check that you return the tensor that you changed, that the two runs "
    "you compare have the same length, and that they can be equal: a list never equals a tuple, "
    "and tensors in a set are not compared by value.",
    sign=lambda case, results: (
        case.part == "pairs"
        and all(bans.untouched_rows(case, results))
        and any(case.context["banned"])
    ),
)


@MISTAKES.sign("one-match-only")
def finds_one_match(case: Case, results: Tensors) -> bool:
    """You rule out one token where several would each complete a repeat. The same words may have
    come more than once before, with different tokens after them."""
    [yours, *_], [wanted, *_] = bans.banned_by(results), case.context["banned"]
    return len(yours) == 1 and yours < wanted


@MISTAKES.sign("n-off-by-one")
def has_another_size(case: Case, results: Tensors) -> bool:
    """Your runs are one token too long or too short. The token about to be written is one of the
    n."""
    return bans.banned_by(results) in case.context.get("nearby", [])


wrong_bans(
    "matched-token-ruled-out",
    "You rule out a token of the part that matched. The one to rule out is the token that came "
    "after that part.",
    lambda prefix, n, yours, wanted: yours == {prefix[-1]},
)
wrong_bans(
    "position-for-token",
    "You use a position in the prefix as if it were a token. The logits are indexed by the id that "
    "stands at that position.",
    are_positions,
)
wrong_bans(
    "ending-not-compared",
    "You rule out the last token of every run in the prefix, whatever came before it. Only runs "
    "that begin with the prefix's newest tokens can be repeated now.",
    lambda prefix, n, yours, wanted: yours == set(prefix[n - 1 :]),
)


@MISTAKES.sign("one-token-compared", part="any")
def matches_one_token(case: Case, results: Tensors) -> bool:
    """You compare only the newest token, whatever n is. A run of n is repeated only if all its
    tokens are."""
    # Whether it rules out too much, but no more than n = 2 would.
    yours, wanted = bans.banned_by(results)[0], case.context["banned"][0]
    return wanted < yours <= case.context.get("pairs", [set()])[0]


wrong_bans(
    "runs-missed",
    "What you rule out is right, but you miss some of the runs in the prefix. One starts at every "
    "position that leaves room for it, and they overlap.",
    lambda prefix, n, yours, wanted: yours < wanted,
)
MISTAKES.add(
    "past-the-end",
    "You read beyond the end of the prefix. Its newest tokens always match themselves, but nothing "
    "has followed them yet, so the last run to look at is the last complete one.",
    error="IndexError: (list|tuple) index|out of bounds for dimension",
)

EXERCISE = Exercise(
    name="ban_repeats",
    parts={
        "pairs": Part("one prefix, and n = 2", 6),
        "any": Part("any n", 7),
        "rows": Part("several prefixes", 4),
    },
    cases=cases,
    run=returns("logits"),
    properties=[bans.bans_the_right_tokens],
    mistakes=MISTAKES,
)
