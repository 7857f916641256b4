"""Beam search for one sentence, as the exercise defines it, and with one rule changed at a time."""

import math
from dataclasses import dataclass
from itertools import cycle
from typing import Any, NamedTuple

import torch
from torch import Tensor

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


class StartsAlike(Search):
    def first_beams(self) -> list[Beam]:
        return super().first_beams() * self.width


class SumsLogits(Search):
    def normalise(self, logits: Tensor) -> Tensor:
        return logits


class KeepsAll(Search):
    def keep(self, ranked: list[Beam]) -> list[Beam]:
        return ranked


class KeepsOneTooMany(Search):
    def keep(self, ranked: list[Beam]) -> list[Beam]:
        return ranked[: self.width + 1]


class KeepsWorst(Search):
    def keep(self, ranked: list[Beam]) -> list[Beam]:
        return ranked[-self.width :]


class KeepsOldOrder(Search):
    def keep(self, ranked: list[Beam]) -> list[Beam]:
        old = cycle([beam.tokens for beam in self.kept if self.is_live(beam)] or [[]])
        return [Beam(total, [*next(old), tokens[-1]]) for total, tokens in super().keep(ranked)]


class ReturnsWorst(Search):
    def winner(self) -> Beam:
        return min(self.finished, key=self.score)


class NoticesNoEnd(Search):
    def has_ended(self, beam: Beam) -> bool:
        return False


class NoticesNoEndAndKeepsIt(NoticesNoEnd):
    def output(self, tokens: list[int]) -> list[int]:
        return tokens[:-1] if tokens[-1] == self.end_id else tokens


class GrowsAfterScoring(Search):
    def is_live(self, beam: Beam) -> bool:
        return not self.is_at_limit(beam)


class GrowsAndHidesItsEnds(GrowsAfterScoring):
    def output(self, tokens: list[int]) -> list[int]:
        return [token for token in tokens if token != self.end_id]


class NoticesNoEndAndHidesIt(NoticesNoEnd, GrowsAndHidesItsEnds):
    pass


class ForgetsEarlierEnds(Search):
    def keep(self, ranked: list[Beam]) -> list[Beam]:
        self.finished.clear()
        return super().keep(ranked)


class StopsAtFirstEnd(Search):
    def may_stop(self, leader: Beam) -> bool:
        return True


class StopsWhenTopBeamEnds(Search):
    def may_stop(self, leader: Beam) -> bool:
        return self.has_ended(self.kept[0])


class StopsAtWidthEnds(Search):
    def may_stop(self, leader: Beam) -> bool:
        return len(self.finished) >= self.width or super().may_stop(leader)


class HopesForNoGrowth(Search):
    def may_stop(self, leader: Beam) -> bool:
        return self.score(leader) <= self.best_score()


class HopesForOneMoreToken(Search):
    def may_stop(self, leader: Beam) -> bool:
        return leader.total / self.penalty(len(leader.tokens) + 1) <= self.best_score()


class HopesForOneTokenTooFew(Search):
    def may_stop(self, leader: Beam) -> bool:
        return leader.total / self.penalty(self.max_length - 1) <= self.best_score()


class HopesWithoutPenalty(Search):
    def may_stop(self, leader: Beam) -> bool:
        return leader.total <= self.best_score()


class HopesForTheWorstBeam(Search):
    def may_stop(self, leader: Beam) -> bool:
        return super().may_stop(min(filter(self.is_live, self.kept)))


class HopesTimesThePenalty(Search):
    def may_stop(self, leader: Beam) -> bool:
        return leader.total * self.penalty(self.max_length) <= self.best_score()


class Narrows(Search):
    def keep(self, ranked: list[Beam]) -> list[Beam]:
        return ranked[: self.width - len(self.finished)]


class EndedBeamsCompete(Search):
    def keep(self, ranked: list[Beam]) -> list[Beam]:
        return super().keep(sorted([*ranked, *filter(self.has_ended, self.kept)], reverse=True))


class KeepsEveryEnd(Search):
    def keep(self, ranked: list[Beam]) -> list[Beam]:
        return [*super().keep(ranked), *filter(self.has_ended, ranked[self.width :])]


class Refills(Search):
    def keep(self, ranked: list[Beam]) -> list[Beam]:
        going_on = [beam for beam in ranked[self.width :] if not self.has_ended(beam)]
        kept = super().keep(ranked)
        return kept + going_on[: sum(map(self.has_ended, kept))]


class DropsLastToken(Search):
    def output(self, tokens: list[int]) -> list[int]:
        return tokens[:-1]


class StepsTooFew(Search):
    def is_at_limit(self, beam: Beam) -> bool:
        return len(beam.tokens) >= self.max_length - 1


class StepsTooFewOrNone(StepsTooFew):
    def first_beams(self) -> list[Beam]:
        return super().first_beams() * (self.max_length > 1)


class StepsTooMany(Search):
    def is_at_limit(self, beam: Beam) -> bool:
        return len(beam.tokens) > self.max_length


class HasNoLimit(Search):
    def is_at_limit(self, beam: Beam) -> bool:
        return False


class PrefersEnded(Search):
    def winner(self) -> Beam:
        return max(self.finished, key=lambda beam: (self.has_ended(beam), self.score(beam)))


class NeedsAnEnd(Search):
    def winner(self) -> Beam:
        return max(filter(self.has_ended, self.finished), key=self.score)


class NeedsAnEarlyEnd(StepsTooFew, NeedsAnEnd):
    """Its loop stops one step short, so its test for the limit is never true."""


class HasNoPenalty(Search):
    def penalty(self, length: int) -> float:
        return 1


class ChoosesBeforePenalty(Search):
    def winner(self) -> Beam:
        return max(self.finished, key=lambda beam: beam.total)


class MultipliesByPenalty(Search):
    def score(self, beam: Beam) -> float:
        return beam.total * self.penalty(len(beam.tokens))
