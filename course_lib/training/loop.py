"""The training loop, which serves every task."""

import math
from typing import Any

import numpy as np
import torch

from course_lib.model.evaluating import evaluating
from course_lib.training.batch_order import batches_after
from course_lib.training.clock import Clock
from course_lib.training.interruption import deferred_interrupt
from course_lib.training.log import Log
from course_lib.training.run import Run
from course_lib.training.schedule import scheduled_rate
from course_lib.training.state import State
from course_lib.training.task import Scores, Task

LOG_EVERY_STEPS = 25


class Loop:
    def __init__(self, run: Run, task: Task[Any]) -> None:
        self.run, self.task, self.recipe = run, task, run.recipe
        self.state = run.start(task)
        self.position, tokens = self.state.position, self.state.history["batch_tokens"]
        self.batches = batches_after(self.position.step, task.lengths, tokens, run.seed)
        self.clock, self.log = Clock(run, self.position), Log(run, self.state)

    def train(self) -> State:
        """Take the task's model to the end of the recipe, from wherever the run stands."""
        with deferred_interrupt() as interrupt:
            with self.log.bar:
                while self.clock.progress < 1:
                    rate = self._step()
                    stop = self.clock.tick(interrupt.is_set())
                    self._after_step(rate, stop)
                    if stop:
                        self.run.stop(self.task, self.state)
            self._choose_the_model()
            self.run.save(self.task, self.state, finished=True)
            if any(self.run.processes.total(interrupt.is_set())):
                self.run.stop(self.task, self.state)
        return self.state

    def _step(self) -> float:
        """Learn from the next batch. Return the learning rate."""
        rate = scheduled_rate(self.recipe, self.clock.steps_done + 1)
        self._seed(rank=0)  # every process makes the same batch
        examples = self.task.examples(next(self.batches), self.position.step, self.clock.progress)
        if rank := self.run.processes.rank:  # but each has its own draws of dropout
            self._seed(rank)
        loss = self.state.updater.update(examples, rate)
        self.log.add_loss(loss, self.task.objective.predictions(examples))
        self.position.step += 1
        return rate

    def _seed(self, rank: int) -> None:
        seeds = np.random.SeedSequence([self.run.seed, self.position.step, rank])
        torch.manual_seed(int(seeds.generate_state(1)[0]))

    def _after_step(self, rate: float, stop: bool) -> None:
        """Log, validate and save, if it is time to."""
        validate = self._pass_checkpoint() and self.clock.can_validate
        save = validate or stop or self.clock.save_is_due
        if save or self.position.step % LOG_EVERY_STEPS == 0:
            self.log.record_training(rate)
        if save and not self.state.is_finite():
            raise self.run.diverged(self.position.step)
        if validate:
            self.clock.time_overhead(self._validate_checkpoint)
        if save:
            self.clock.time_save(lambda: self.run.save(self.task, self.state))
        if self.task.on_step:
            self.task.on_step(self.position.seconds, self.log.read_losses())
        self.log.show(self.clock.progress)

    def _pass_checkpoint(self) -> bool:
        """Whether this step reached one of the recipe's checkpoints. The last few are averaged."""
        reached = math.floor(self.clock.progress * self.recipe.checkpoints + 1e-9)
        if reached == self.position.checkpoints:
            return False
        self.position.checkpoints = reached
        if self._is_among_the_last() and self.recipe.average_last > 1:
            self.state.average.add(self.state.model)
        return True

    def _is_among_the_last(self) -> bool:
        return self.position.checkpoints > self.recipe.checkpoints - self.recipe.average_last

    def _validate_checkpoint(self) -> None:
        if scores := self._validate(f"step {self.position.step:,}"):
            entry = self.log.record("validation", scores)
            if not self._is_among_the_last() and not self._best_beats(scores):
                self.state.keep_as_best(entry)

    def _validate(self, name: str) -> Scores:
        if self.task.validate is None:
            return {}
        with evaluating(self.state.model):
            scores = self.run.processes.on_leader(self.task.validate)
        self.log.say_scores(name, scores)
        return scores

    def _best_beats(self, scores: Scores) -> bool:
        best, merit = self.state.best, self.task.merit
        return best is not None and merit(best) > merit(scores)

    def _choose_the_model(self) -> None:
        """End with the mean of the last checkpoints, unless an earlier one did better."""
        state, history = self.state, self.state.history
        final = history["validation"][-1] if history["validation"] else {}
        if (count := state.average.count) > 1:
            state.average.copy_to(state.model)
            if final := self._validate(f"mean of the last {count} checkpoints"):
                history["averaged"] = final
        if self.run.settings.keep_best and state.best and self._best_beats(final):
            state.load_weights(state.best_weights)
            history["kept"] = state.best
            self.run.say(f"Step {state.best['step']:,} did best on val, so that model is kept.")
        state.model.eval()
