"""The training loop, which serves every task."""

import math
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from course_lib.errors import CourseError
from course_lib.files import as_json, write_together
from course_lib.notices import notify, option
from course_lib.training.batch_order import BatchOrder
from course_lib.training.checkpoint import CHECKPOINT
from course_lib.training.folder import HISTORY, RUN_FILES
from course_lib.training.interruption import deferred_interrupt
from course_lib.training.processes import Processes
from course_lib.training.recipe import Recipe
from course_lib.training.schedule import scheduled_rate
from course_lib.training.settings import RunSettings
from course_lib.training.state import State
from course_lib.training.task import Scores, Task

BAR_STEPS = 10_000
LOG_EVERY_STEPS = 25
MAX_OVERHEAD = 0.1  # the share of a time limit that validating and saving may take
SAVE_EVERY_SECONDS = 30, 300  # the first, unless saving is slow; as well as at each checkpoint
SCORE_NAMES = {"loss": "val loss {:.3f}", "bleu": "greedy sacreBLEU {:.1f}", "chrf": "chrF {:.1f}"}


class Diverged(CourseError):
    """The loss or the weights are no longer finite."""


class Loop:
    def __init__(
        self,
        task: Task[Any],
        state: State,
        recipe: Recipe,
        settings: RunSettings,
        processes: Processes,
    ) -> None:
        self.task, self.state, self.recipe, self.settings = task, state, recipe, settings
        self.processes, self.position, self.folder = processes, state.position, settings.folder
        self.batches = BatchOrder(task.lengths, state.history["batch_tokens"], settings.seed)
        self.verbose = settings.verbose and processes.leads
        self._unread: list[tuple[Tensor, int]] = []  # each step's loss, and its predictions
        self._unlogged: list[tuple[float, int]] = []  # the same, once read back from the device
        self._overhead = self._last_save_took = 0.0

    @property
    def progress(self) -> float:
        """How much of the run is done, from 0 to 1: by the clock if it has a time limit."""
        if self.settings.max_minutes is None:
            return self.position.step / self.recipe.steps
        return min(1.0, self.position.seconds / (60 * self.settings.max_minutes))

    def train(self) -> None:
        position = self.position
        if position.step == 0:
            self._save()  # a folder that can't be written should fail now, not later
        started, saved_at = time.monotonic() - position.seconds, position.seconds
        with self._progress_bar() as bar, deferred_interrupt() as interrupt:
            while self.progress < 1:
                rate = self._step()
                stop = self._agree(time.monotonic() - started, interrupt.is_set())
                validate = self._pass_checkpoints() and self._can_spare_the_time()
                save = validate or stop or position.seconds - saved_at > self._save_interval()
                if save or position.step % LOG_EVERY_STEPS == 0:
                    self._log(rate, bar)
                if save:
                    self._take_stock(validate)
                    saved_at = position.seconds
                if self.task.on_step:
                    self._read_losses()
                    self.task.on_step(position.seconds, self.state.losses)
                bar.update(int(BAR_STEPS * self.progress) - bar.n)
                if stop:
                    self._stop()
        self._finish()

    def _step(self) -> float:
        position, timed = self.position, self.settings.max_minutes is not None
        # With a time limit, the recipe's whole schedule is stretched or squeezed to fit it.
        done = self.progress * self.recipe.steps if timed else position.step
        rate = scheduled_rate(self.recipe, done + 1)
        self._seed(rank=0)  # every process makes the same batch
        examples = self.task.examples(self.batches[position.step], position.step, self.progress)
        if not self.processes.leads:  # but each has its own draws of dropout
            self._seed(self.processes.rank)
        count = self.task.objective.predictions(examples)
        self._unread.append((self.state.updater.update(examples, rate), max(count, 1)))
        position.step += 1
        position.tokens += count
        return rate

    def _seed(self, rank: int) -> None:
        seeds = np.random.SeedSequence([self.settings.seed, self.position.step, rank])
        torch.manual_seed(int(seeds.generate_state(1)[0]))

    def _agree(self, seconds: float, interrupted: bool) -> bool:
        """Set every process's clock by the leader's. Return whether any was asked to stop."""
        leaders = seconds if self.processes.leads else 0.0
        self.position.seconds, requests = self.processes.total(leaders, interrupted)
        return requests > 0

    def _read_losses(self) -> None:
        if not self._unread:
            return
        losses, counts = zip(*self._unread, strict=True)
        self._unread.clear()
        totals = self.processes.total(*torch.stack(losses).tolist())
        if not all(map(math.isfinite, totals)):
            raise Diverged(self._divergence_advice())
        self.state.losses += [total / count for total, count in zip(totals, counts, strict=True)]
        self._unlogged += zip(totals, counts, strict=True)

    def _log(self, rate: float, bar: tqdm) -> None:
        self._read_losses()
        total, count = map(sum, zip(*self._unlogged, strict=True))
        self._unlogged.clear()
        self._record("train", loss=total / count, learning_rate=rate, tokens=self.position.tokens)
        bar.set_postfix_str(f"step {self.position.step:,}, loss {total / count:.2f}", refresh=False)

    def _record(self, kind: str, **values: float) -> None:
        entry = {"step": self.position.step, "seconds": round(self.position.seconds, 3), **values}
        self.state.history[kind].append(entry)
        if self.settings.on_progress and self.processes.leads:
            self.settings.on_progress(self.state.history)

    def _pass_checkpoints(self) -> bool:
        """Whether this step reached one of the recipe's checkpoints. The last few are averaged."""
        reached = math.floor(self.progress * self.recipe.checkpoints + 1e-9)
        if reached == self.position.checkpoints:
            return False
        self.position.checkpoints = reached
        if self._is_among_the_last() and self.recipe.average_last > 1:
            self.state.average.add(self.state.model)
        return True

    def _is_among_the_last(self) -> bool:
        return self.position.checkpoints > self.recipe.checkpoints - self.recipe.average_last

    def _can_spare_the_time(self) -> bool:
        if self.settings.max_minutes is None or self.progress == 1:
            return True
        return self._overhead <= MAX_OVERHEAD * self.position.seconds

    def _save_interval(self) -> float:
        # A run with a time limit is usually short, and has less to lose by saving than by a crash.
        share = MAX_OVERHEAD / 10 if self.settings.max_minutes is None else MAX_OVERHEAD
        return float(np.clip(self._last_save_took / share, *SAVE_EVERY_SECONDS))

    def _take_stock(self, validate: bool) -> None:
        start, state = time.monotonic(), self.state
        if not torch.stack([weight.isfinite().all() for weight in state.model.parameters()]).all():
            raise Diverged(self._divergence_advice())
        if validate and (scores := self._validate(f"step {self.position.step:,}")):
            self._record("validation", **scores)
            if not self._is_among_the_last() and not self._best_beats(scores):
                state.keep_as_best(state.history["validation"][-1])
        validated = time.monotonic()
        self._save()
        self._last_save_took = self.processes.on_leader(lambda: time.monotonic() - validated)
        self._overhead += self.processes.on_leader(lambda: time.monotonic() - start)

    def _validate(self, name: str) -> Scores:
        if self.task.validate is None:
            return {}
        self.state.model.eval()
        with torch.no_grad():
            scores = self.processes.on_leader(self.task.validate)
        self.state.model.train()
        if self.verbose:
            told = [SCORE_NAMES.get(k, k + " {:.3f}").format(v) for k, v in scores.items()]
            notify(f"{name}: {', '.join(told)}")
        return scores

    def _best_beats(self, scores: Scores) -> bool:
        best, merit = self.state.best, self.task.merit
        return best is not None and merit(best) > merit(scores)

    def _finish(self) -> None:
        """End with the mean of the last checkpoints, unless an earlier one did better."""
        state, history = self.state, self.state.history
        final = history["validation"][-1] if history["validation"] else {}
        if (count := state.average.count) > 1:
            state.average.copy_to(state.model)
            if final := self._validate(f"mean of the last {count} checkpoints"):
                history["averaged"] = final
        if self.settings.keep_best and state.best and self._best_beats(final):
            state.go_back_to_best()
            history["kept"] = state.best
            if self.verbose:
                notify(f"Step {state.best['step']:,} did best on val, so that model is kept.")
        self._save(finished=True)
        state.model.eval()

    def _save(self, finished: bool = False) -> None:
        """The last checkpoint stays as it was, since the finished model follows from it."""

        def write(folder: Path) -> None:
            files: dict[str, bytes | None] = {}
            if not finished:  # nothing of a run that this one replaces may pass for this one's
                checkpoint = self.state.checkpoint(self.task.vocabulary)
                files = dict.fromkeys(RUN_FILES) | {CHECKPOINT: checkpoint.serialised()}
            if self.task.results:
                files |= self.task.results(None if finished else self.position.step)
            write_together(folder, files | {HISTORY: as_json(self.state.history)})

        self.processes.on_leader(lambda: write(self.folder) if self.folder else None)

    def _stop(self) -> None:
        # With no folder, a model that the caller doesn't hold would be lost.
        rescue = self.folder is None and self.task.results is not None
        if rescue:
            self.folder = Path(
                self.processes.on_leader(lambda: tempfile.mkdtemp(prefix="course-run-"))
            )
            self._save()
        if self.folder and self.processes.leads and (rescue or self.verbose):
            advice = f"Add {option('resume', True)} to go on from there."
            notify(f"Saved step {self.position.step:,} in {self.folder}. {advice}")
        raise KeyboardInterrupt

    def _divergence_advice(self) -> str:
        step = self.position.step
        advice = f"Training stopped by step {step:,}: the loss or the weights are no longer finite."
        if self.folder:
            advice += f" The last good checkpoint is still in {self.folder}."
        advice += "\nStart again with a lower peak_rate or more warmup_steps"
        if self.state.updater.precision != torch.float32:
            advice += f", or go on with {option('precision', 'float32')}"
        return advice + "."

    def _progress_bar(self) -> tqdm:
        in_view = sys.stderr.isatty() or "ipykernel" in sys.modules
        return tqdm(
            total=BAR_STEPS,
            initial=int(BAR_STEPS * self.progress),
            bar_format="{percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}",
            mininterval=0.5 if in_view else 60,  # don't flood a log file
            maxinterval=120,
            disable=not self.verbose or self.progress == 1,
        )
