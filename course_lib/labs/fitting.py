"""`Lab.train` for the encoder-only and decoder-only models."""

from collections.abc import Callable, Sequence
from functools import partial
from statistics import fmean

from matplotlib.figure import Figure
from torch import Tensor, nn

from course_lib import viz
from course_lib.labs.lab import Lab
from course_lib.labs.live import LiveFigure
from course_lib.labs.runs import folder_name, in_its_own_folder
from course_lib.layouts import fit
from course_lib.layouts.fitting import Progress
from course_lib.training import Recipe
from course_lib.training.fingerprint import fingerprint

__all__ = ["fit_live"]

STEPS_TO_A_POINT = 20  # one step's loss is too jumpy to read


def fit_live(
    lab: Lab,
    name: str,
    model: nn.Module,
    loss_of: Callable[[list[int]], Tensor],
    sentences: Sequence[Sequence[int]],
    recipe: Recipe,
    *,
    minutes: float,
    depends_on: object = None,
) -> list[float]:
    """Train on the lab's device for a fixed time, with a live curve. Return each step's loss.

    Called again, it goes on where it was stopped, or loads the finished run. Another model, or a
    change in the settings or in anything that `loss_of` uses, gives another folder. So does a
    change in `depends_on`, which is for what lies outside Python, such as a file's content.
    """
    minutes = lab.minutes(minutes)
    choices = recipe, minutes, lab.precision, fingerprint(depends_on)
    live = LiveFigure()

    def show(clock: str, losses: list[float], final: bool = False) -> None:
        status = f"{name}: {clock}, step {len(losses):,}"
        status += f", loss {fmean(losses[-STEPS_TO_A_POINT:]):.2f}"
        live.show(status, partial(_plot_losses, name, losses), final=final)

    def on_progress(progress: Progress) -> None:
        if len(progress.losses) % STEPS_TO_A_POINT == 0:
            show(f"{progress.seconds / 60:.1f} of {minutes:.3g} minutes", progress.losses)

    lengths = [len(sentence) + 2 for sentence in sentences]  # with the start and end tokens
    options = {"max_minutes": minutes, "precision": lab.precision, "on_progress": on_progress}
    losses = in_its_own_folder(
        name,
        lab.folder / folder_name(name, choices),
        lambda out: fit(model.to(lab.device), loss_of, lengths, recipe, 0, out=out, **options),
    )
    show("finished", losses, final=True)
    return losses


def _plot_losses(name: str, losses: list[float]) -> Figure:
    starts = range(0, len(losses), STEPS_TO_A_POINT)
    steps = [min(start + STEPS_TO_A_POINT, len(losses)) for start in starts]
    means = [fmean(losses[start : start + STEPS_TO_A_POINT]) for start in starts]
    return viz.plot_curves(steps, {name: means}, x_label="step", y_label="training loss")
