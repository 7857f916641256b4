"""The live figure and the stop button in a real kernel, run by the script that records labs."""

import json
import sys
from pathlib import Path

import nbformat
import pytest
from click.testing import CliRunner
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

sys.path.insert(0, str(Path(__file__).parents[2] / "benchmarks"))

import labs as runner

pytestmark = pytest.mark.slow

SET_UP = """
import os, signal
from dataclasses import replace
from course_lib import preset, viz
from course_lib.labs import Lab, LiveFigure

lab = Lab("07-trial", budget=float(os.environ["COURSE_LAB_BUDGET"]))
lab.note(beside=os.listdir(lab.folder), data=os.environ["COURSE_DATA"], budget=lab.budget)
"""
LIVE = """
live, drawn = LiveFigure(), []
for name in ("first", "too soon", "last"):
    draw = lambda: drawn.append(name) or viz.plot_bars({f"bar {name}": 1}, label="")
    live.show(name, draw, final=name == "last")
lab.note(drawn=drawn)
"""
STOP = """
def press_stop(model):
    model.register_forward_pre_hook(lambda *_: signal.raise_signal(signal.SIGINT))
    return model

corpus = lab.corpus("builtin")
corpus = replace(corpus, train=corpus.train[:50])
lab.train("mine", corpus, preset("tiny").changed(vocab_size=100), minutes=5, swap=press_stop)
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    cells = [
        new_code_cell(SET_UP),
        new_markdown_cell("## 1. Draw (5 minutes)"),
        new_code_cell(LIVE, id="live"),
        new_markdown_cell("## 2. Stop (5 minutes)"),
        new_code_cell(STOP, id="stop", metadata={"tags": ["raises-exception"]}),
    ]
    nbformat.write(new_notebook(cells=cells), folder / "07-trial.ipynb")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setattr(runner, "LABS", folder)
        patch.setattr("records.RESULTS", folder)
        patch.setenv("COURSE_DATA", "corpora")
        patch.setenv("COURSE_LAB_BUDGET", "0.1")
        outcome = CliRunner().invoke(runner.main, ["07-trial"], catch_exceptions=False)
    assert outcome.exit_code == 0, outcome.output
    return folder


def outputs(folder, cell_id):
    notebook = nbformat.read(folder / "runs/labs/07-trial/07-trial.ipynb", as_version=4)
    return next(cell.outputs for cell in notebook.cells if cell.id == cell_id)


def test_the_figure_is_redrawn_in_place(folder):
    status, figure = outputs(folder, "live")
    assert status.data["text/plain"] == "last"
    assert "bar last" in figure.data["image/svg+xml"]
    assert "bar last" in (folder / "runs/labs/07-trial/figures/live-1.svg").read_text()


def test_the_stop_button_shows_advice_and_no_traceback(folder):
    [error] = [output for output in outputs(folder, "stop") if output.output_type == "error"]
    assert error.traceback == ["Stopped. Run this cell again to go on from the last save."]


def test_the_record_is_of_a_full_run_from_a_fresh_folder(folder):
    record = json.loads((folder / "lab_7.json").read_text())
    assert record["findings"] == {
        "beside": ["number.json"],
        "data": str(folder / "corpora"),
        "budget": 1,
        "drawn": ["first", "last"],
        "corpus": "builtin en-de (synthetic)",
    }
    assert record["threads"] == 1 and len(record["section_minutes"]) == 3
    assert record["minutes"] == sum(record["section_minutes"])
