"""What a run reports: its losses, its history and its progress bar."""

import math
import sys
from operator import truediv
from statistics import fmean

import torch
from torch import Tensor
from tqdm import tqdm

from course_lib.training.run import Run
from course_lib.training.state import State
from course_lib.training.task import Scores

BAR_STEPS = 10_000
SCORE_NAMES = {
    "loss": "val loss {:.3f}",
    "bits_per_byte": "{:.3f} bits per byte",
    "bleu": "greedy sacreBLEU {:.1f}",
    "chrf": "chrF {:.1f}",
}


class Log:
    def __init__(self, run: Run, state: State) -> None:
        self.run, self.state, self.position = run, state, state.position
        self._unread: list[Tensor] = []  # each step's summed loss
        self._counts: list[int] = []  # each step's predictions, since the last entry
        in_view, progress = sys.stderr.isatty() or "ipykernel" in sys.modules, run.progress
        self.bar = tqdm(
            total=BAR_STEPS,
            initial=int(BAR_STEPS * progress(self.position)),
            bar_format="{percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}",
            mininterval=0.5 if in_view else 60,  # don't flood a log file
            maxinterval=120,
            disable=not run.verbose or progress(self.position) == 1,
        )

    def add_loss(self, loss: Tensor, predictions: int) -> None:
        """The loss stays on the device for now, since reading it makes the host wait."""
        self._unread.append(loss)
        self._counts.append(max(predictions, 1))
        self.position.tokens += predictions

    def read_losses(self) -> list[float]:
        """The mean loss of every step so far."""
        if self._unread:
            totals = self.run.processes.total(*torch.stack(self._unread).tolist())
            self._unread.clear()
            if not all(map(math.isfinite, totals)):
                raise self.run.diverged(self.position.step)
            self.state.losses += map(truediv, totals, self._counts[-len(totals) :])
        return self.state.losses

    def record_training(self, rate: float) -> None:
        loss = fmean(self.read_losses()[-len(self._counts) :], weights=self._counts)
        self._counts.clear()
        self.record("train", {"loss": loss, "learning_rate": rate, "tokens": self.position.tokens})
        self.bar.set_postfix_str(f"step {self.position.step:,}, loss {loss:.2f}", refresh=False)

    def record(self, curve: str, values: Scores) -> Scores:
        entry = {"step": self.position.step, "seconds": round(self.position.seconds, 3), **values}
        self.state.history[curve].append(entry)
        if self.run.settings.on_progress and self.run.processes.leads:
            self.run.settings.on_progress(self.state.history)
        return entry

    def say_scores(self, name: str, scores: Scores) -> None:
        told = [SCORE_NAMES.get(k, k + " {:.3f}").format(v) for k, v in scores.items()]
        self.run.say(f"{name}: {', '.join(told)}")

    def show(self, progress: float) -> None:
        self.bar.update(int(BAR_STEPS * progress) - self.bar.n)
