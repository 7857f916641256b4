"""Beam search for one sentence, as the exercise defines it, and with one rule changed at a time."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from heapq import nlargest
from itertools import cycle
from typing import Any, NamedTuple

import torch
from torch import Tensor

from course_lib.checks.engine.exercise import Answer
from course_lib.checks.engine.mistakes import Mistakes
from course_lib.checks.exercises.decoding.toy import ToyModel
from course_lib.decoding import length_penalty


class Beam(NamedTuple):
    total: float  # its log-probability
    tokens: list[int]  # without the start token


@dataclass
class Search:
    model: ToyModel
    start_id: int
    end_id: int
    max_length: int
    width: int
    alpha: float

    @classmethod
    def answer(cls, *arguments: Any) -> tuple[list[int], float]:
        return cls(*arguments).run()

    def run(self) -> tuple[list[int], float]:
        self.kept: list[Beam] = []
        self.finished: list[Beam] = []
        live = self.first_beams()
        while live:
            self.kept = self.keep(sorted(self.extend(live), reverse=True))
            self.finished += filter(self.is_finished, self.kept)
            live = [beam for beam in self.kept if self.is_live(beam)]
            if live and self.finished and self.may_stop(live[0]):
                break
        winner = self.winner()
        return self.output(winner.tokens), self.score(winner)

    def first_beams(self) -> list[Beam]:
        return [Beam(0.0, [])]

    def extend(self, live: list[Beam]) -> list[Beam]:
        logits = self.model(torch.tensor([[self.start_id, *beam.tokens] for beam in live]))
        return [
            Beam(beam.total + term, [*beam.tokens, token])
            for beam, row in zip(live, self.normalise(logits).tolist(), strict=True)
            for token, term in enumerate(row)
            if term > -math.inf
        ]

    def normalise(self, logits: Tensor) -> Tensor:
        return logits.log_softmax(dim=-1)

    def keep(self, ranked: list[Beam]) -> list[Beam]:
        return ranked[: self.width]

    def has_ended(self, beam: Beam) -> bool:
        return beam.tokens[-1] == self.end_id

    def is_at_limit(self, beam: Beam) -> bool:
        return len(beam.tokens) >= self.max_length

    def is_finished(self, beam: Beam) -> bool:
        return self.has_ended(beam) or self.is_at_limit(beam)

    def is_live(self, beam: Beam) -> bool:
        return not self.is_finished(beam)

    def penalty(self, length: int) -> float:
        return length_penalty(length, self.alpha)

    def score(self, beam: Beam) -> float:
        return beam.total / self.penalty(len(beam.tokens))

    def best_score(self) -> float:
        return max(map(self.score, self.finished))

    def may_stop(self, leader: Beam) -> bool:
        return leader.total / self.penalty(self.max_length) <= self.best_score()

    def winner(self) -> Beam:
        return max(self.finished, key=self.score)

    def output(self, tokens: list[int]) -> list[int]:
        return tokens[: tokens.index(self.end_id)] if self.end_id in tokens else tokens


def searching(**rules: Answer) -> Answer:
    """A search in which each function replaces the method of its name, with `s` for `self`."""
    search: Any = type("Search", (Search,), rules)
    return search.answer


def without_a_winner(search: Answer) -> list[Answer]:
    """The ways in which this search may come out when it has no finished beam to choose."""

    def model(otherwise: Callable[[], object], *arguments: Any) -> object:
        try:
            return search(*arguments)
        except ValueError:
            return otherwise()

    nothing: list[int] = []
    ways = [lambda: (None, -math.inf), lambda: (nothing, -math.inf), lambda: (nothing, 0.0)]
    return [search, *(partial(model, way) for way in [*ways, lambda: nothing[0]])]


def hoping_for(hope: Callable[[Search, Beam], float]) -> Answer:
    """`hope` gives the best score that the search thinks the leading beam could still reach."""
    return searching(may_stop=lambda s, leader: hope(s, leader) <= s.best_score())


def in_the_old_order(s: Search, ranked: list[Beam]) -> list[Beam]:
    old = cycle([beam.tokens for beam in s.kept if s.is_live(beam)] or [[]])
    return [Beam(total, [*next(old), tokens[-1]]) for total, tokens in ranked[: s.width]]


def forgetting_the_finished(s: Search, ranked: list[Beam]) -> list[Beam]:
    s.finished.clear()
    return ranked[: s.width]


def refilling(s: Search, ranked: list[Beam]) -> list[Beam]:
    kept, going_on = ranked[: s.width], [x for x in ranked[s.width :] if not s.has_ended(x)]
    return kept + going_on[: sum(map(s.has_ended, kept))]


def a_step_early(s: Search, beam: Beam) -> bool:
    return len(beam.tokens) >= s.max_length - 1


def none_if_one_step(s: Search) -> list[Beam]:
    return [Beam(0.0, [])] if s.max_length > 1 else []


def best_with_an_end(s: Search) -> Beam:
    return max(filter(s.has_ended, s.finished), key=s.score)


WRONG_RULES = Mistakes("decoding-beam-code")
wrong_keeping = WRONG_RULES.modelled_by(lambda rule: searching(keep=rule))
wrong_stop = WRONG_RULES.modelled_by(lambda rule: searching(may_stop=rule))
wrong_hope = WRONG_RULES.modelled_by(hoping_for)
wrong_winner = WRONG_RULES.modelled_by(lambda rule: searching(winner=rule))

WRONG_RULES.add(
    "beams-start-alike",
    "Whatever the width, your search finds just what greedy search finds. The usual cause is to "
    "start from `width` identical beams, which all choose the same token. Print your beams after "
    "the first step: there should be several, and all different.",
    searching(first_beams=lambda s: [Beam(0.0, [])] * s.width),
)
WRONG_RULES.add(
    "raw-logits-summed",
    "You add up raw logits. They carry an arbitrary constant that differs from beam to beam, so "
    "they must become log-probabilities first.",
    searching(normalise=lambda s, logits: logits),
)
wrong_keeping(
    "width-not-kept",
    "You keep more than `width` extensions at a step. That can find a better output, but the width "
    "is what bounds the cost, and it applies to all the beams' extensions together.",
    lambda s, ranked: ranked,
    lambda s, ranked: ranked[: s.width + 1],
)
wrong_keeping(
    "least-likely-kept",
    "You keep the least likely extensions. A sort puts the lowest first unless it is told "
    "otherwise, and the best log-probability is the highest, nearest to zero.",
    lambda s, ranked: ranked[-s.width :],
)
wrong_winner(
    "worst-beam-returned",
    "You return the worst of the finished beams, or simply the last. Scores are negative, and the "
    "best is the highest, nearest to zero.",
    lambda s: min(s.finished, key=s.score),
)
wrong_keeping(
    "prefixes-not-reordered",
    "You append the chosen tokens to the prefixes in their old order, so an output is pieced "
    "together from different beams. Each new token belongs after its own parent's prefix.",
    in_the_old_order,
    section="decoding-reordering",
)
wrong_keeping(
    "earlier-ends-forgotten",
    "You choose only among the beams that finish at your last step, as happens if you return the "
    "top beam as soon as it ends. A beam that ended earlier may have a higher score.",
    forgetting_the_finished,
)
wrong_stop(
    "stops-at-first-end",
    "You settle for the first beam that ends, perhaps because your search stops there. The first "
    "to end need not be the best.",
    lambda s, leader: True,
)
wrong_stop(
    "stops-when-top-beam-ends",
    "Your search stops when its likeliest beam ends. That is safe only at α = 0. A live beam's "
    "log-probability can only fall, but its divisor grows, so it may still overtake.",
    lambda s, leader: s.has_ended(s.kept[0]),
)
wrong_stop(
    "stops-at-width-ends",
    "Your search stops once `width` beams have ended. Some toolkits do that, but it is a different "
    "convention: ours goes on for as long as a live beam could win.",
    lambda s, leader: len(s.finished) >= s.width or Search.may_stop(s, leader),
)
wrong_hope(
    "gives-up-too-soon",
    "You give up on live beams that could still win. The best that one can hope for is to lose no "
    "more log-probability and to be divided by the largest penalty within the limit.",
    Search.score,
    lambda s, leader: leader.total / s.penalty(len(leader.tokens) + 1),
    lambda s, leader: leader.total / s.penalty(s.max_length - 1),
    lambda s, leader: leader.total,
    lambda s, _: min(filter(s.is_live, s.kept)).total / s.penalty(s.max_length),
    lambda s, leader: leader.total * s.penalty(s.max_length),
)
wrong_keeping(
    "beam-narrows",
    "A beam that has ended still takes up one of your places at later steps. That is a different "
    "convention: ours sets it aside, and gives all `width` places to new extensions.",
    lambda s, ranked: ranked[: s.width - len(s.finished)],
    lambda s, ranked: nlargest(s.width, [*ranked, *filter(s.has_ended, s.kept)]),
)
wrong_keeping(
    "every-end-kept",
    "You count an extension that ends even when it is not among the step's `width` likeliest. That "
    "is a different convention: in ours, it has to win a place like any other.",
    lambda s, ranked: [*ranked[: s.width], *filter(s.has_ended, ranked[s.width :])],
)
wrong_keeping(
    "beam-refilled",
    "When a beam ends, you take another extension in its place, so that `width` stay live. Some "
    "toolkits do that, but it is a different convention: in ours, an extension that ends is one of "
    "that step's `width`.",
    refilling,
)
WRONG_RULES.add(
    "last-token-dropped",
    "You remove the output's last token even when it is no end token. An output that was cut off "
    "at the limit ends in a real word.",
    searching(output=lambda s, tokens: tokens[:-1]),
    section="decoding-stopping",
)
WRONG_RULES.add(
    "limit-off-by-one",
    "Your limit is out by one. A beam may write `max_length` tokens, counting its end token but "
    "not its start token.",
    searching(is_at_limit=a_step_early),
    searching(is_at_limit=lambda s, beam: len(beam.tokens) > s.max_length),
    *without_a_winner(searching(is_at_limit=a_step_early, first_beams=none_if_one_step)),
    *without_a_winner(searching(is_at_limit=a_step_early, winner=best_with_an_end)),
    section="decoding-stopping",
)
WRONG_RULES.add(
    "cut-off-beams-ignored",
    "You pass over the beams that are cut off at the limit. They are finished too, and compete "
    "with those that have an end token on their scores alone.",
    searching(
        winner=lambda s: max(s.finished, key=lambda beam: (s.has_ended(beam), s.score(beam)))
    ),
    *without_a_winner(searching(winner=best_with_an_end)),
)
wrong_winner(
    "penalty-too-late",
    "You choose the winner by its plain log-probability, and divide afterwards. The penalty is "
    "there to change which of the finished beams wins.",
    lambda s: max(s.finished, key=lambda beam: beam.total),
    section="decoding-length",
)
WRONG_RULES.add(
    "multiplied-by-penalty",
    "You multiply by the penalty. A log-probability is negative, so that pushes long outputs "
    "further down, and it is dividing that brings them nearer to zero.",
    searching(score=lambda s, beam: beam.total * s.penalty(len(beam.tokens))),
    section="decoding-length",
)
