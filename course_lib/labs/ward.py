"""Lab 4's runs, under names that say nothing of their faults."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
from matplotlib.figure import Figure
from torch import Tensor

from course_lib.data import Corpus, Pair, Vocabulary
from course_lib.decoding import Translator
from course_lib.errors import CourseError
from course_lib.labs.faults import FAULTS, Fault, deal
from course_lib.labs.lab import Lab
from course_lib.labs.live import LiveFigure
from course_lib.labs.runs import folder_name, in_its_own_folder
from course_lib.model import Transformer
from course_lib.training import Recipe, train
from course_lib.viz import Colour, house_figure

__all__ = ["Patient", "Ward", "plot_losses", "plot_probe"]

CONTROL = "control"
ROUNDING = 0.001  # a logit that moves by less than this has not really moved


@dataclass(frozen=True, repr=False)
class Patient:
    """A finished run, with all that may fairly be examined."""

    translator: Translator
    history: dict[str, Any]  # without the run's settings
    training_pairs: list[Pair]


class Ward:
    """A healthy control and the patients. The class number decides who has which fault."""

    def __init__(self, lab: Lab, corpus: Corpus, recipe: Recipe, class_number: int) -> None:
        dealt = {name: FAULTS[place] for name, place in deal(class_number).items()}
        self._faults = {CONTROL: Fault(), **dealt}
        self.lab, self.corpus, self.recipe = lab, corpus, recipe
        sentences = [sentence for pair in corpus.split("train") for sentence in pair]
        self.vocabulary = Vocabulary.train(sentences, recipe.model.vocab_size)
        self._choices = corpus.fingerprint(), recipe, class_number

    def train(self, *, minutes: float) -> dict[str, Patient]:
        """Give each run that long. Called again, it loads those that are done and goes on."""
        minutes = self.lab.minutes(minutes)
        ward = self.lab.folder / folder_name("ward", (self._choices, minutes))
        patients: dict[str, Patient] = {}
        live = LiveFigure()

        def show(name: str, history: dict[str, Any]) -> None:
            status = f"{name}: run {len(patients) + 1} of {len(self._faults)}"
            histories = {CONTROL: patients[CONTROL].history} if patients else {}
            live.show(status, partial(plot_losses, histories | {name: history}))

        for name, fault in self._faults.items():
            corpus = fault.corpus(self.corpus)
            train_in = partial(
                train,
                replace(corpus, val=[]),  # decoding a broken model would eat its time
                fault.recipe(self.recipe),
                max_minutes=minutes,
                resume=True,
                device=self.lab.device,
                precision=self.lab.precision,
                verbose=False,
                on_progress=partial(show, name),
                vocabulary=self.vocabulary,
                swap=partial(_disguised, fault),
            )
            result = in_its_own_folder(name, ward / name, train_in)
            history = {key: value for key, value in result.history.items() if key != "settings"}
            patients[name] = Patient(result.translator, history, corpus.train)
        histories = {name: patient.history for name, patient in patients.items()}
        live.show("All the runs have finished.", partial(plot_losses, histories), final=True)
        return patients


def _disguised(fault: Fault, model: Transformer) -> Transformer:
    """With a hook, every run takes the plain path and leaves the same files, swapped or not."""
    model = fault.model(model)
    model.register_forward_hook(lambda *_: None)
    return model


def plot_losses(histories: Mapping[str, Mapping[str, Any]]) -> Figure:
    """Each patient's training loss in a panel of its own, with the control's dashed beside it."""
    names = [name for name in histories if name != CONTROL] or [CONTROL]
    columns = min(len(names), 3)
    rows = -(-len(names) // columns)
    with house_figure(6.0, 0.8 + 1.6 * rows) as figure:
        grid = figure.subplots(rows, columns, sharex=True, sharey=True, squeeze=False)
        for axes, name in zip(grid.flat, names, strict=False):
            for each, style, colour in [(CONTROL, "--", Colour.MUTED), (name, "-", Colour.WEIGHT)]:
                records = histories[each]["train"]
                steps, losses = ([record[key] for record in records] for key in ("step", "loss"))
                axes.plot(steps, losses, style if len(steps) > 1 else "o", color=colour)
            axes.set_title(name)
            axes.grid(axis="y")
        grid[0, 0].set_ylim(bottom=0)
        figure.supxlabel("step", size="medium")
        figure.supylabel("training loss", size="medium")
    return figure


def plot_probe(changes: Mapping[str, Tensor], pieces: Sequence[str]) -> Figure:
    """A row for each model: how far its logits moved, at the place where it guesses each piece."""
    if not changes or any(row.shape != (len(pieces),) for row in changes.values()):
        raise CourseError(f"Each model needs one number for each of the {len(pieces)} pieces.")
    table = torch.stack(list(changes.values()))
    with house_figure(max(4.0, 1.0 + 0.5 * len(pieces)), 1.3 + 0.3 * len(table)) as figure:
        axes = figure.add_subplot(xlabel="the piece being guessed")
        for row, sizes in enumerate(table.tolist()):
            for column, size in enumerate(sizes):
                moved = size >= ROUNDING
                colour = (Colour.HIGHLIGHT, moved * min(0.1 + size / 5, 0.7))
                axes.bar(column, 1, 1, row - 0.5, color=colour, ec=Colour.RULE, lw=0.5)
                text = f"{size:.{3 if size < 0.1 else 1}f}" if moved else "–"
                axes.text(column, row, text, ha="center", va="center", size=9)
        axes.set(xlim=(-0.5, len(pieces) - 0.5), ylim=(len(table) - 0.5, -0.5))
        labels = [piece.lstrip("▁") for piece in pieces]
        axes.set_xticks(range(len(pieces)), labels, rotation=90, parse_math=False)
        axes.set_yticks(range(len(table)), list(changes))
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
    return figure
