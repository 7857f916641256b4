"""The known mistakes in a beam search."""

import copy
import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from course_lib.checks.engine.exercise import Answer, Case, Mistake, Results, Sign
from course_lib.checks.engine.values import close
from course_lib.checks.exercises.decoding import searches
from course_lib.checks.exercises.decoding.toy import misuses
from course_lib.decoding import length_penalty

HOPELESS = "The search is still going, several steps after the last chance of a better output."


def with_end(case: Case, output: list[int]) -> list[int]:
    """The tokens that were written: an output short of the limit had an end token."""
    return [*output, case.arguments["end_id"]][: case.arguments["max_length"]]


def keeps_special_tokens(case: Case, results: Results) -> bool:
    """Whether a start or an end token is all that spoils the output."""
    model, output = case.arguments["next_logits"], results["output"]
    words = output[1:] if output[:1] == [model.start_id] else output
    words = words[:-1] if words[-1:] == [model.end_id] else words
    total = model.log_probability(with_end(case, words))
    return words != output and close(results["score"], total, case.tolerance)


def writes_past_an_end(case: Case, results: Results) -> bool:
    return case.arguments["end_id"] in results["output"][:-1]


def has_penalty_of(case: Case, results: Results, lengths: Iterable[int]) -> bool:
    """Whether the score is the output's own log-probability, with one of these lengths' penalty."""
    model, alpha = case.arguments["next_logits"], case.arguments["alpha"]
    total = model.log_probability(with_end(case, results["output"]))
    scores = [total / length_penalty(length, alpha) for length in lengths]
    return any(close(results["score"], score, case.tolerance) for score in scores)


def right_output(case: Case, alpha: float) -> list[int]:
    output, _ = searches.Search.answer(*copy.deepcopy({**case.arguments, "alpha": alpha}).values())
    return output


def miscounts_length(case: Case, results: Results) -> bool:
    """Whether the penalty counts the start token, or leaves out the end token."""
    length = len(with_end(case, results["output"]))
    wrong_lengths = {length + 1, length - 1}
    return case.arguments["alpha"] > 0 and has_penalty_of(case, results, wrong_lengths)


def shares_one_penalty(case: Case, results: Results) -> bool:
    """Whether the winner at α = 0 is returned, with the penalty of a later step."""
    later = range(len(with_end(case, results["output"])) + 1, case.arguments["max_length"] + 1)
    return results["output"] == right_output(case, 0.0) and has_penalty_of(case, results, later)


def returns_the_total(case: Case, results: Results) -> bool:
    """Whether the output is right, and its score undivided: one token's penalty is 1."""
    is_right = results["output"] == right_output(case, case.arguments["alpha"])
    return is_right and has_penalty_of(case, results, [1])


def divides_at_every_step(case: Case, results: Results) -> bool:
    model, written = case.arguments["next_logits"], with_end(case, results["output"])
    score = 0.0
    for length in range(1, len(written) + 1):
        score += model.log_probability(written[:length])
        score -= model.log_probability(written[: length - 1])
        score /= length_penalty(length, case.arguments["alpha"])
    is_honest = has_penalty_of(case, results, [len(written)])
    return not is_honest and close(results["score"], score, case.tolerance)


def scores_it_as(rule: Callable[[float], float]) -> Sign:
    """A rule turns the log-probability of the answer's own output into the score that it gave."""

    def sign(case: Case, results: Results) -> bool:
        total = case.arguments["next_logits"].log_probability(with_end(case, results["output"]))
        return case.part == "level" and close(results["score"], rule(total), case.tolerance)

    return sign


def without_a_winner(search: type[searches.Search]) -> list[Answer]:
    """The ways in which this search may come out when it has no finished beam to choose."""

    def model(otherwise: Callable[[], object], *arguments: Any) -> object:
        try:
            return search.answer(*arguments)
        except ValueError:
            return otherwise()

    nothing: list[int] = []
    ways = [lambda: (None, -math.inf), lambda: (nothing, -math.inf), lambda: (nothing, 0.0)]
    return [search.answer, *(partial(model, way) for way in [*ways, lambda: nothing[0]])]


def mistake(name: str, explanation: str, *models: type[searches.Search]) -> Mistake:
    answers = [model.answer for model in models]
    return Mistake(name, explanation, "decoding-beam-code", models=answers)


MISTAKES = [
    mistake(
        "beams-start-alike",
        "Whatever the width, your search finds just what greedy search finds. The usual cause is "
        "to start from `width` identical beams, which all choose the same token. Print your beams "
        "after the first step: there should be several, and all different.",
        searches.StartsAlike,
    ),
    mistake(
        "raw-logits-summed",
        "You add up raw logits. They carry an arbitrary constant that differs from beam to beam, "
        "so they must become log-probabilities first.",
        searches.SumsLogits,
    ),
    mistake(
        "width-not-kept",
        "You keep more than `width` extensions at a step. That can find a better output, but the "
        "width is what bounds the cost, and it applies to all the beams' extensions together.",
        searches.KeepsAll,
        searches.KeepsOneTooMany,
    ),
    mistake(
        "least-likely-kept",
        "You keep the least likely extensions. A sort puts the lowest first unless it is told "
        "otherwise, and the best log-probability is the highest, nearest to zero.",
        searches.KeepsWorst,
    ),
    mistake(
        "worst-beam-returned",
        "You return the worst of the finished beams, or simply the last. Scores are negative, and "
        "the best is the highest, nearest to zero.",
        searches.ReturnsWorst,
    ),
    Mistake(
        "prefixes-not-reordered",
        "You append the chosen tokens to the prefixes in their old order, so an output is pieced "
        "together from different beams. Each new token belongs after its own parent's prefix.",
        "decoding-reordering",
        models=[searches.KeepsOldOrder.answer],
    ),
    Mistake(
        "best-starts-at-0",
        "Your best score starts at 0, and no beam ever beats it. A score is a log-probability over "
        "a positive number, so it is never above 0.",
        "decoding-beam-code",
        error=r"None as its output, with a score of 0\.$",
        sign=lambda case, results: results["score"] == 0 and len(results["output"]) <= 1,
    ),
    Mistake(
        "no-winner",
        "No finished beam ever becomes your best. Check that you record a beam when it finishes, "
        "and that a higher score is the one that replaces the best so far.",
        "decoding-beam-code",
        models=[lambda *_: ([], -math.inf)],
        error=r"None as its output, with a score of -",
    ),
    Mistake(
        "special-tokens-kept",
        "Your output still holds the start token or the end token. The end token counts towards "
        "the score, but neither is part of the translation.",
        "decoding-stopping",
        sign=keeps_special_tokens,
    ),
    Mistake(
        "past-forgotten",
        "Your score is that of the last token alone. A beam's log-probability is the sum over "
        "everything that it has written.",
        "decoding-beam-code",
        sign=scores_it_as(lambda total: 0.0),
    ),
    Mistake(
        "first-beam-scores-1",
        "Your first beam starts with a score of 1. That is its probability, and the scores are "
        "logarithms.",
        "decoding-beam-code",
        sign=scores_it_as(lambda total: total + 1),
    ),
    Mistake(
        "finished-beams-grow",
        "A beam that has written the end token goes on growing. What follows is meaningless, yet "
        "it changes the beam's score or takes a live beam's place. A beam's score is fixed when "
        "it ends, and it is not extended again.",
        "decoding-beam-code",
        models=[
            searches.NoticesNoEnd.answer,
            searches.NoticesNoEndAndKeepsIt.answer,
            searches.NoticesNoEndAndHidesIt.answer,
            searches.GrowsAfterScoring.answer,
            searches.GrowsAndHidesItsEnds.answer,
        ],
        sign=writes_past_an_end,
    ),
    mistake(
        "earlier-ends-forgotten",
        "You choose only among the beams that finish at your last step, as happens if you return "
        "the top beam as soon as it ends. A beam that ended earlier may have a higher score.",
        searches.ForgetsEarlierEnds,
    ),
    mistake(
        "stops-at-first-end",
        "You settle for the first beam that ends, perhaps because your search stops there. The "
        "first to end need not be the best.",
        searches.StopsAtFirstEnd,
    ),
    mistake(
        "stops-when-top-beam-ends",
        "Your search stops when its likeliest beam ends. That is safe only at α = 0. A live beam's "
        "log-probability can only fall, but its divisor grows, so it may still overtake.",
        searches.StopsWhenTopBeamEnds,
    ),
    mistake(
        "stops-at-width-ends",
        "Your search stops once `width` beams have ended. Some toolkits do that, but it is a "
        "different convention: ours goes on for as long as a live beam could win.",
        searches.StopsAtWidthEnds,
    ),
    mistake(
        "gives-up-too-soon",
        "You give up on live beams that could still win. The best that one can hope for is to "
        "lose no more log-probability and to be divided by the largest penalty within the limit.",
        searches.HopesForNoGrowth,
        searches.HopesForOneMoreToken,
        searches.HopesForOneTokenTooFew,
        searches.HopesWithoutPenalty,
        searches.HopesForTheWorstBeam,
        searches.HopesTimesThePenalty,
    ),
    mistake(
        "beam-narrows",
        "A beam that has ended still takes up one of your places at later steps. That is a "
        "different convention: ours sets it aside, and gives all `width` places to new extensions.",
        searches.Narrows,
        searches.EndedBeamsCompete,
    ),
    mistake(
        "every-end-kept",
        "You count an extension that ends even when it is not among the step's `width` likeliest. "
        "That is a different convention: in ours, it has to win a place like any other.",
        searches.KeepsEveryEnd,
    ),
    mistake(
        "beam-refilled",
        "When a beam ends, you take another extension in its place, so that `width` stay live. "
        "Some toolkits do that, but it is a different convention: in ours, an extension that ends "
        "is one of that step's `width`.",
        searches.Refills,
    ),
    Mistake(
        "last-token-dropped",
        "You remove the output's last token even when it is no end token. An output that was cut "
        "off at the limit ends in a real word.",
        "decoding-stopping",
        models=[searches.DropsLastToken.answer],
    ),
    Mistake(
        "limit-off-by-one",
        "Your limit is out by one. A beam may write `max_length` tokens, counting its end token "
        "but not its start token.",
        "decoding-stopping",
        models=[
            searches.StepsTooFew.answer,
            searches.StepsTooMany.answer,
            *without_a_winner(searches.StepsTooFewOrNone),
            *without_a_winner(searches.NeedsAnEarlyEnd),
        ],
    ),
    Mistake(
        "cut-off-beams-ignored",
        "You pass over the beams that are cut off at the limit. They are finished too, and compete "
        "with those that have an end token on their scores alone.",
        "decoding-beam-code",
        models=[searches.PrefersEnded.answer, *without_a_winner(searches.NeedsAnEnd)],
    ),
    Mistake(
        "not-a-log-probability",
        "The score that you return is above 0, and a log-probability never is. Check that you add "
        "logarithms and not probabilities, and that you undo any change of sign made for sorting.",
        "decoding-beam-code",
        sign=lambda case, results: results["score"] > 0,
    ),
    Mistake(
        "no-penalty",
        "The score that you return is a plain log-probability, whatever α is. Finished beams "
        "compete on that divided by their length penalty, and the result is the score to return.",
        "decoding-length",
        models=[searches.HasNoPenalty.answer],
        sign=returns_the_total,
    ),
    Mistake(
        "penalty-compounded",
        "You divide by the penalty at every step and carry the result forward, so early tokens "
        "are divided many times. A live beam keeps its plain log-probability until it finishes.",
        "decoding-beam-code",
        sign=divides_at_every_step,
    ),
    Mistake(
        "penalty-too-late",
        "You choose the winner by its plain log-probability, and divide afterwards. The penalty "
        "is there to change which of the finished beams wins.",
        "decoding-length",
        models=[searches.ChoosesBeforePenalty.answer],
    ),
    Mistake(
        "multiplied-by-penalty",
        "You multiply by the penalty. A log-probability is negative, so that pushes long outputs "
        "further down, and it is dividing that brings them nearer to zero.",
        "decoding-length",
        models=[searches.MultipliesByPenalty.answer],
    ),
    Mistake(
        "length-miscounted",
        "The length in your penalty is out by one. It is the number of tokens that the model was "
        "asked for, so it counts the end token and not the start token.",
        "decoding-length",
        sign=miscounts_length,
    ),
    Mistake(
        "penalty-from-global-step",
        "Your penalty comes from the search's last step or from the limit, and not from the "
        "beam's own length. A divisor that all the beams share cannot change their order.",
        "decoding-beam-code",
        sign=shares_one_penalty,
    ),
    Mistake(
        "no-beam-to-choose",
        "You ask for the first or the best of a list of beams that is empty. At first none has "
        "finished, and at the end none is live.",
        "decoding-beam-code",
        error=r"Expected reduction dim|dimension 0 with size 0|list index|max\(\) .* empty",
    ),
    Mistake(
        "lengths-mixed",
        "Your live beams differ in length, so they make no tensor. After a step, they are that "
        "step's extensions alone, and the old ones are gone.",
        "decoding-beam-code",
        error="expected sequence of length|expects each tensor to be equal size",
    ),
    Mistake(
        "results-swapped",
        "You return the score first. The output comes first, and then its score.",
        "decoding-beam-code",
        error="type float in place of a list",
    ),
    Mistake(
        "never-gives-up",
        "Your search goes on after no live beam can win. Log-probabilities only fall, so each live "
        "beam has a best possible score, to compare with the best finished one.",
        "decoding-beam-code",
        error=f"SearchError: {HOPELESS}",
    ),
    *misuses(searches.HasNoLimit.answer),
]
