"""Mistakes with the mark that starts a word, which several exercises can contain."""

from course_lib.checks.engine.exercise import Answer, Mistake
from course_lib.checks.engine.mistakes import Mistakes
from course_lib.checks.exercises.subwords.texts import MARK

NO_MARK = (
    "The words have no ▁ in front. Without it, a piece cannot say that it starts a word, and the "
    "spaces could not be put back."
)


def mark_mistakes(reference: Answer) -> list[Mistake]:
    """The reference takes an option, `spell`, that turns a word into its first pieces."""
    mistakes = Mistakes("subwords-bpe")
    wrong_spelling = mistakes.varying(reference, "spell")

    wrong_spelling("no-mark", NO_MARK, list)
    wrong_spelling(
        "mark-attached",
        "You attach ▁ to the first letter from the start. Here it begins as a piece of its own, "
        "and is joined to something only by a merge.",
        lambda word: [MARK + word[0], *word[1:]],
    )
    wrong_spelling(
        "mark-at-the-end",
        "You put ▁ after the word. Some toolkits mark a word's end, but that is a different "
        "convention: here the mark comes first.",
        lambda word: [*word, MARK],
    )
    wrong_spelling(
        "word-not-split",
        "You start with the whole word as one piece. Each character starts as its own piece.",
        lambda word: [MARK, word],
        lambda word: [MARK + word],
    )
    wrong_spelling(
        "underscore-for-mark",
        "You start each word with an underscore. The mark looks like one, but it is another "
        "character, chosen because ordinary text does not use it. `MARK` holds it.",
        lambda word: ["_", *word],
    )
    return mistakes
