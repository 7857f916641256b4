"""`Lab`: what happens to a student's runs when things go wrong."""

import json
import shutil
import signal
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from types import SimpleNamespace

import pytest
import torch
from torch.testing import assert_close

from course_lib import CourseError, swap_block
from course_lib.data import Vocabulary, multi30k
from course_lib.labs import Lab
from course_lib.training import loop
from course_lib.training.run import Diverged


class Killed(BaseException):
    """Ends a run with no chance to save, as a lost runtime does."""


@pytest.fixture(autouse=True)
def _in_an_empty_folder_on_the_cpu(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("course_lib.labs.lab.choose_device", lambda _: torch.device("cpu"))


@pytest.fixture
def clock(monkeypatch):
    """Each step takes 20 seconds. `events` holds what is to happen before a numbered step."""
    clock = SimpleNamespace(steps=0, events={}, monotonic=lambda: 20 * clock.steps)
    step = loop.Loop._step

    def timed_step(self):
        clock.events.pop(clock.steps + 1, lambda _: None)(self)
        clock.steps += 1
        return step(self)

    monkeypatch.setattr("course_lib.training.clock.time", clock)
    monkeypatch.setattr(loop.Loop, "_step", timed_step)
    return clock


@pytest.fixture
def run(small_corpus, small_recipe, clock):
    """Each call is a new runtime's, unless it is given a lab."""
    recipe = replace(small_recipe, checkpoints=1, average_last=1, consistency=0.0)

    def run(lab=None, name="mine", corpus=small_corpus, minutes=1, changes=None, **options):
        changed = recipe.changed(**changes or {})
        return (lab or Lab("test")).train(name, corpus, changed, minutes=minutes, **options)

    return run


def kill(_):
    raise Killed


def assert_same_weights(first, second):
    weights = (result.translator.model.state_dict() for result in (first, second))
    assert_close(*weights, atol=0, rtol=0)


@pytest.mark.parametrize(("killed_after", "lost"), [(1, 1), (7, 1), (8, 0)])
@pytest.mark.slow
def test_a_kill_loses_at_most_half_a_minute(run, clock, killed_after, lost):
    clock.events[killed_after + 1] = kill
    with pytest.raises(Killed):
        run(minutes=4)
    resumed = run(minutes=4)
    assert clock.steps == 12 + lost
    assert_same_weights(resumed, run(name="unbroken", minutes=4))


def test_the_stop_button_loses_nothing_and_says_what_to_do(run, clock, capsys):
    lab = Lab("test")
    clock.events[2] = lambda _: signal.raise_signal(signal.SIGINT)
    with pytest.raises(KeyboardInterrupt, match="Run this cell again"):
        run(lab)
    assert "--resume" not in "".join(capsys.readouterr())
    assert run(lab).history["train"][-1]["step"] == clock.steps == 3


def test_a_finished_run_is_returned_without_training(run, clock, capsys):
    first, again = run(), run()
    assert clock.steps == 3 and "found a saved run" in capsys.readouterr().out
    assert_same_weights(first, again)
    assert again.history["validation"] == first.history["validation"]


def test_a_finished_run_is_returned_after_its_checkpoint_is_deleted(run, clock, tmp_path):
    first = run()
    next(tmp_path.rglob("checkpoint.safetensors")).unlink()
    assert_same_weights(run(), first)
    assert clock.steps == 3


def test_a_change_in_a_list_that_a_swap_reads_starts_a_new_run(run, clock):
    blocks = ["FeedForward"]

    def swap(model):
        return swap_block(model, blocks[0], torch.nn.Identity)

    for block, steps in [("FeedForward", 1), ("LayerNorm", 2), ("FeedForward", 2)]:
        blocks[0] = block
        run(minutes=0.1, swap=swap)
        assert clock.steps == steps


def test_a_run_is_found_after_an_earlier_one_of_its_name_is_deleted(run, clock, tmp_path):
    def without(block):
        return lambda model: swap_block(model, block, torch.nn.Identity)

    run(minutes=0.1, swap=without("FeedForward"))
    [earlier] = tmp_path.glob("runs/test/*")
    run(minutes=0.1, swap=without("LayerNorm"))
    shutil.rmtree(earlier)
    run(minutes=0.1, swap=without("LayerNorm"))
    assert clock.steps == 2


@pytest.mark.slow
def test_changed_settings_start_a_new_run_and_keep_the_old(run, clock, small_corpus):
    def without(block):
        return lambda model: swap_block(model, block, torch.nn.Identity)

    lab = Lab("test")
    first = run(lab, minutes=0.1)
    changes = [
        {"seed": 1},
        {"minutes": 0.2},
        {"changes": {"heads": 2}},
        {"corpus": replace(small_corpus, train=small_corpus.train[1:])},
        {"corpus": replace(small_corpus, val=small_corpus.val[1:])},
        {"vocabulary": Vocabulary.train([" ".join(pair) for pair in small_corpus.train], 150)},
        {"swap": without("FeedForward")},
        {"swap": without("LayerNorm")},
        {"precision": "bfloat16"},
        {"name": "../d_model: 16?"},
    ]
    for change in changes:
        run(lab, **{"minutes": 0.1} | change)
    assert_same_weights(run(lab, minutes=0.1), first)
    assert clock.steps == len(list(lab.folder.iterdir())) == 1 + len(changes)


def test_a_vocabulary_is_learned_once_and_only_for_its_own_size(run, monkeypatch):
    sizes, learn = [], Vocabulary.train

    def counted(text, size, **options):
        sizes.append(size)
        return learn(text, size, **options)

    monkeypatch.setattr(Vocabulary, "train", counted)
    lab = Lab("test")
    for changes in ({}, {"heads": 2}, {"vocab_size": 150}):
        run(lab, minutes=0.1, changes=changes)
    assert sizes == [200, 150]


def test_an_option_that_the_lab_sets_itself_is_refused(run):
    with pytest.raises(CourseError, match=r"seed.*'device'"):
        run(device="cpu")


def test_a_file_keeps_its_own_languages(tmp_path):
    (tmp_path / "pairs.csv").write_text("English,French\nIt rains.,Il pleut.\n")
    assert Lab("test").corpus("pairs.csv").target_language == "fr"


def test_divergence_gets_advice_that_suits_a_notebook(run, clock):
    clock.events[2] = lambda it: it.state.model.output.weight.data.fill_(torch.nan)
    with pytest.raises(Diverged, match=r"(?s)mine diverged.*lower peak_rate"):
        run()


def test_the_budget_shrinks_times_and_samples(run, clock):
    lab = Lab("test", budget=0.5)
    run(lab, minutes=2)
    assert clock.steps == 3
    assert lab.sample(range(100), 20) == list(range(0, 100, 10))
    assert [len(lab.sample(range(n), 2)) for n in (0, 3, 100)] == [0, 3, 8]
    for mistake in (lambda: Lab("test", budget=0), lambda: run(minutes="3")):
        with pytest.raises(CourseError, match="above 0"):
            mistake()


def test_findings_add_up_and_a_bad_one_loses_none():
    lab = Lab("test")
    lab.note(first=1)
    with pytest.raises(CourseError, match="plain numbers"):
        lab.note(bad=torch.ones(2))
    lab.note(second={"a": (2, 3)})
    stored = json.loads((lab.folder / "findings.json").read_text())
    assert stored["findings"] == {"first": 1, "second": {"a": [2, 3]}}


def test_drive_keeps_a_run_for_the_next_runtime(run, clock, drive, tmp_path, monkeypatch):
    run(Lab("test", use_drive=True))
    assert list(tmp_path.glob("drive/MyDrive/build-the-transformer/test/*/checkpoint.safetensors"))
    monkeypatch.chdir(tmp_path / "drive")
    run(Lab("test", use_drive=True))
    assert clock.steps == 3 and not list(tmp_path.rglob("runs"))


def test_on_colab_it_says_how_to_get_a_gpu_and_saves_on_drive(drive, capsys):
    Lab("test")
    said = capsys.readouterr().out
    assert "Change runtime type" in said and "MyDrive" in said


def test_without_multi30k_it_says_how_to_go_on(tmp_path, monkeypatch):
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    monkeypatch.setattr(multi30k, "BASE_URL", f"http://127.0.0.1:{server.server_port}/")
    monkeypatch.setattr("course_lib.data.downloads.cache_folder", lambda _: tmp_path / "cache")
    monkeypatch.delenv("COURSE_DATA", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    threading.Thread(target=server.handle_request, daemon=True).start()
    with server, pytest.raises(CourseError, match=r'(?s)train\.en\.gz.*CORPUS = "builtin"') as e:
        Lab("test").corpus("multi30k")
    assert "--corpus" not in str(e.value)
