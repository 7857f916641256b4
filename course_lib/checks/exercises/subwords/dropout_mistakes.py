"""The known mistakes in BPE-dropout, most of them recognised by the chances that they give."""

from course_lib.checks.engine.exercise import Case, Results, Sign
from course_lib.checks.engine.mistakes import Mistakes
from course_lib.checks.exercises.subwords.marks import NO_MARK
from course_lib.checks.exercises.subwords.texts import MARK

MARGIN = 0.075  # nearly five standard errors of a share of so many calls
Chances = dict[str, float]  # by segmentation, written with spaces between the pieces


def agree(shares: Chances, chances: Chances) -> bool:
    return all(chances.get(cut) for cut in shares) and all(
        abs(shares.get(cut, 0) - chance) <= MARGIN for cut, chance in chances.items()
    )


def misspells(case: Case, results: Results) -> bool:
    return any(cut.replace(" ", "") != MARK + case.arguments["word"] for cut in results["shares"])


def gives(mistake: str) -> Sign:
    def sign(case: Case, results: Results) -> bool:
        tables = case.context.get(mistake, []) if results["repeatable"] else []
        return any(agree(results["shares"], chances) for chances in tables)

    return sign


def has_no_mark(case: Case, results: Results) -> bool:
    return all(cut.replace(" ", "") == case.arguments["word"] for cut in results["shares"])


MISTAKES = Mistakes("subwords-breaking")
MISTAKES.add("no-mark", NO_MARK, section="subwords-bpe", sign=has_no_mark)
MISTAKES.add(
    "pieces-lost-or-repeated",
    "Your pieces lose or repeat some of the word. A join takes out exactly two neighbours, and "
    "puts one piece in their place.",
    section="subwords-bpe",
    sign=misspells,
)
MISTAKES.add(
    "draws-from-elsewhere",
    "Your random numbers do not all come from `rng`. The functions of the `random` module, and "
    "PyTorch's, have generators of their own, so the caller's seed no longer fixes the result.",
    sign=lambda case, results: not results["repeatable"],
)
MISTAKES.add(
    "dropout-ignored",
    "The merge is always made, whatever `dropout` is. A round in which every place is dropped has "
    "to end the cutting.",
    sign=gives("ignored"),
)
MISTAKES.add(
    "first-pair-missed",
    "You never merge ▁ with the letter after it. The mark is a piece like any other, and the first "
    "pair starts at index 0.",
    section="subwords-bpe",
    sign=gives("mark_skipped"),
)
MISTAKES.add(
    "never-merges",
    "The word's one merge is never made, even with no dropout. Check that you look at the last "
    "pair, that you keep the joined pieces, and that your test can be true: a list never equals a "
    "tuple, and the first merge's number, 0, counts as false.",
    section="subwords-bpe",
    sign=gives("never"),
)
MISTAKES.add(
    "two-draws",
    "A place is put to the draw twice where it should be once, so it survives too seldom or too "
    "often. Each round has one draw for each place, and a round with no survivor is the last.",
    sign=gives("two_draws"),
)
MISTAKES.add(
    "kept-with-dropout",
    "You keep a place with probability `dropout`. That is the probability of dropping it.",
    sign=gives("inverted"),
)
MISTAKES.add(
    "one-draw-for-the-word",
    "The word is either cut as usual or left in characters. The model needs to meet the "
    "segmentations in between, so each place needs a draw of its own.",
    sign=gives("whole_word"),
)
MISTAKES.add(
    "one-round",
    "You stop after one merge. The rounds go on until one of them has no place left.",
    sign=gives("one_round"),
)
MISTAKES.add(
    "only-the-best-place",
    "When the best place is dropped, you stop. The best of those that survive should be merged "
    "instead, which is how a word comes to be cut into different pieces.",
    sign=gives("best_only"),
)
MISTAKES.add(
    "dropped-for-good",
    "A place that is dropped once never gets another chance, as if you replayed the merges and "
    "skipped some. That is a different convention: here every round draws afresh.",
    sign=gives("one_chance"),
)
MISTAKES.add(
    "wrong-survivor",
    "You merge the wrong one of the places that survive. The merge that was learned earliest wins, "
    "wherever it is in the word.",
    section="subwords-bpe",
    sign=gives("wrong_survivor"),
)
MISTAKES.add(
    "joined-before-comparing",
    "You join any two pieces that spell the same as a merge. A merge names its two pieces, and "
    "applies only where both have been made.",
    section="subwords-bpe",
    sign=gives("joined"),
)
MISTAKES.add(
    "one-draw-for-each-pair",
    "The places of one pair are kept or dropped together. Each needs a draw of its own.",
    sign=gives("shared_draw"),
)
MISTAKES.add(
    "rightmost-place",
    "When the same pair survives in two places, you merge the right-hand one. With no dropout that "
    "would cut a run such as `a a a` differently from ordinary encoding.",
    section="subwords-bpe",
    sign=gives("rightmost"),
)
MISTAKES.add(
    "merged-at-every-place",
    "When one place of a pair survives, you merge the pair everywhere, even where it was dropped. "
    "A round joins two pieces at one place.",
    sign=gives("every_place"),
)


@MISTAKES.sign("joined-at-another-place", section="subwords-bpe")
def makes_unknown_pieces(case: Case, results: Results) -> bool:
    """You join two pieces that are no merge, so the place where you join is not the place that you
    chose. Keep a place's index in the word apart from its merge's number, and from the loop's last
    index."""
    known = set(map("".join, case.arguments["merges"]))
    return any(len(x) > 1 and x not in known for cut in results["shares"] for x in cut.split())


MISTAKES.add(
    "no-place-left",
    "You choose among the places even when none is left. That is the moment at which the word is "
    "finished, and it can come before the draws or after them.",
    error=r"ValueError: (min|max)\(\) .* empty",
)
MISTAKES.add(
    "not-a-merge",
    "You look up the number of a pair that is not in `merges`. Most pairs are not, and they are no "
    "places at all.",
    section="subwords-bpe",
    error=r"KeyError: \('|ValueError: .* not in list",
)
MISTAKES.add(
    "past-the-end",
    "You index a list beyond its end. The last piece starts no pair, the word gets shorter with "
    "each join, and a round may have no place left.",
    section="subwords-bpe",
    error="IndexError: list index",
)
