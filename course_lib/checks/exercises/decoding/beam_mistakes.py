"""The mistakes in a beam search that show in its output, its score or its error."""

import copy
import math
from collections.abc import Callable, Iterable

from course_lib.checks.engine.exercise import Case, Results, Sign
from course_lib.checks.engine.mistakes import Mistakes
from course_lib.checks.engine.values import close
from course_lib.checks.exercises.decoding.searches import WRONG_RULES, Beam, Search, searching
from course_lib.checks.exercises.decoding.toy import misuses
from course_lib.decoding import length_penalty

HOPELESS = "The search is still going, several steps after the last chance of a better output."


def with_end(case: Case, output: list[int]) -> list[int]:
    """The tokens that were written: an output short of the limit had an end token."""
    return [*output, case.arguments["end_id"]][: case.arguments["max_length"]]


def never(s: Search, beam: Beam) -> bool:
    return False


def is_short(s: Search, beam: Beam) -> bool:
    return not s.is_at_limit(beam)


def without_ends(s: Search, tokens: list[int]) -> list[int]:
    return [token for token in tokens if token != s.end_id]


def writes_past_an_end(case: Case, results: Results) -> bool:
    return case.arguments["end_id"] in results["output"][:-1]


def has_penalty_of(case: Case, results: Results, lengths: Iterable[int]) -> bool:
    """Whether the score is the output's own log-probability, with one of these lengths' penalty."""
    model, alpha = case.arguments["next_logits"], case.arguments["alpha"]
    total = model.log_probability(with_end(case, results["output"]))
    scores = [total / length_penalty(length, alpha) for length in lengths]
    return any(close(results["score"], score, case.tolerance) for score in scores)


def right_output(case: Case, alpha: float) -> list[int]:
    output, _ = Search.answer(*copy.deepcopy({**case.arguments, "alpha": alpha}).values())
    return output


def returns_the_total(case: Case, results: Results) -> bool:
    """Whether the output is right, and its score undivided: one token's penalty is 1."""
    is_the_winner = results["output"] == right_output(case, case.arguments["alpha"])
    return is_the_winner and has_penalty_of(case, results, [1])


def scores_it_as(rule: Callable[[float], float]) -> Sign:
    """A rule turns the log-probability of the answer's own output into the score that it gave."""

    def sign(case: Case, results: Results) -> bool:
        total = case.arguments["next_logits"].log_probability(with_end(case, results["output"]))
        return case.part == "level" and close(results["score"], rule(total), case.tolerance)

    return sign


MISTAKES = Mistakes("decoding-beam-code")
MISTAKES.add(
    "best-starts-at-0",
    "Your best score starts at 0, and no beam ever beats it. A score is a log-probability over a "
    "positive number, so it is never above 0.",
    error=r"None as its output, with a score of 0\.$",
    sign=lambda case, results: results["score"] == 0 and len(results["output"]) <= 1,
)
MISTAKES.add(
    "no-winner",
    "No finished beam ever becomes your best. Check that you record a beam when it finishes, and "
    "that a higher score is the one that replaces the best so far.",
    lambda *_: ([], -math.inf),
    error=r"None as its output, with a score of -",
)


@MISTAKES.sign("special-tokens-kept", section="decoding-stopping")
def keeps_special_tokens(case: Case, results: Results) -> bool:
    """Your output still holds the start token or the end token. The end token counts towards the
    score, but neither is part of the translation."""
    model, output = case.arguments["next_logits"], results["output"]
    words = output[1:] if output[:1] == [model.start_id] else output
    words = words[:-1] if words[-1:] == [model.end_id] else words
    total = model.log_probability(with_end(case, words))
    return words != output and close(results["score"], total, case.tolerance)


MISTAKES.add(
    "past-forgotten",
    "Your score is that of the last token alone. A beam's log-probability is the sum over "
    "everything that it has written.",
    sign=scores_it_as(lambda total: 0.0),
)
MISTAKES.add(
    "first-beam-scores-1",
    "Your first beam starts with a score of 1. That is its probability, and the scores are "
    "logarithms.",
    sign=scores_it_as(lambda total: total + 1),
)
MISTAKES.add(
    "finished-beams-grow",
    "A beam that has written the end token goes on growing. What follows is meaningless, yet it "
    "changes the beam's score or takes a live beam's place. A beam's score is fixed when it ends, "
    "and it is not extended again.",
    searching(has_ended=never),
    searching(has_ended=never, output=lambda s, ids: ids[:-1] if ids[-1] == s.end_id else ids),
    searching(has_ended=never, output=without_ends),
    searching(is_live=is_short),
    searching(is_live=is_short, output=without_ends),
    sign=writes_past_an_end,
)
MISTAKES.add(
    "not-a-log-probability",
    "The score that you return is above 0, and a log-probability never is. Check that you add "
    "logarithms and not probabilities, and that you undo any change of sign made for sorting.",
    sign=lambda case, results: results["score"] > 0,
)
MISTAKES.add(
    "no-penalty",
    "The score that you return is a plain log-probability, whatever α is. Finished beams compete "
    "on that divided by their length penalty, and the result is the score to return.",
    searching(penalty=lambda s, length: 1),
    section="decoding-length",
    sign=returns_the_total,
)


@MISTAKES.sign("penalty-compounded")
def divides_at_every_step(case: Case, results: Results) -> bool:
    """You divide by the penalty at every step and carry the result forward, so early tokens are
    divided many times. A live beam keeps its plain log-probability until it finishes."""
    model, written = case.arguments["next_logits"], with_end(case, results["output"])
    score = 0.0
    for length in range(1, len(written) + 1):
        score += model.log_probability(written[:length])
        score -= model.log_probability(written[: length - 1])
        score /= length_penalty(length, case.arguments["alpha"])
    is_honest = has_penalty_of(case, results, [len(written)])
    return not is_honest and close(results["score"], score, case.tolerance)


@MISTAKES.sign("length-miscounted", section="decoding-length")
def miscounts_length(case: Case, results: Results) -> bool:
    """The length in your penalty is out by one. It is the number of tokens that the model was asked
    for, so it counts the end token and not the start token."""
    length = len(with_end(case, results["output"]))
    wrong_lengths = {length + 1, length - 1}
    return case.arguments["alpha"] > 0 and has_penalty_of(case, results, wrong_lengths)


@MISTAKES.sign("penalty-from-global-step")
def shares_one_penalty(case: Case, results: Results) -> bool:
    """Your penalty comes from the search's last step or from the limit, and not from the beam's own
    length. A divisor that all the beams share cannot change their order."""
    # Whether the winner at α = 0 is returned, with the penalty of a later step.
    later = range(len(with_end(case, results["output"])) + 1, case.arguments["max_length"] + 1)
    return results["output"] == right_output(case, 0.0) and has_penalty_of(case, results, later)


MISTAKES.add(
    "no-beam-to-choose",
    "You ask for the first or the best of a list of beams that is empty. At first none has "
    "finished, and at the end none is live.",
    error=r"Expected reduction dim|dimension 0 with size 0|list index|max\(\) .* empty",
)
MISTAKES.add(
    "lengths-mixed",
    "Your live beams differ in length, so they make no tensor. After a step, they are that step's "
    "extensions alone, and the old ones are gone.",
    error="expected sequence of length|expects each tensor to be equal size",
)
MISTAKES.add(
    "results-swapped",
    "You return the score first. The output comes first, and then its score.",
    error="type float in place of a list",
)
MISTAKES.add(
    "never-gives-up",
    "Your search goes on after no live beam can win. Log-probabilities only fall, so each live "
    "beam has a best possible score, to compare with the best finished one.",
    error=f"SearchError: {HOPELESS}",
)
MISTAKES.extend(WRONG_RULES)
MISTAKES.extend(misuses(searching(is_at_limit=never)))
