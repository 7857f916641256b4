"""Which model a run ends with, and what its folder holds when things go wrong."""

import errno
import os
import signal
from dataclasses import replace
from itertools import count
from pathlib import Path

import pytest
import torch
from click.testing import CliRunner
from torch.testing import assert_close

from course_lib import CourseError, Translator, train
from course_lib.cli.main import main
from course_lib.data import Pair
from course_lib.data.seen import SeenSentences
from course_lib.training import loop
from course_lib.training.translation_scores import Validation


@pytest.fixture
def run(small_corpus, small_recipe, tmp_path):
    recipe = small_recipe.changed(steps=8, average_last=1, consistency=0.0)

    def run(out=tmp_path, corpus=small_corpus, **options):
        return train(corpus, recipe, out, verbose=False, device="cpu", **options)

    return run


def content(translator):
    return translator.model.output.weight.tolist(), translator.vocabulary.serialised


@pytest.mark.parametrize(
    ("bleu", "chrf", "kept"),
    [([1, 9, 5, 4], [1, 2, 3, 4], 4), ([1, 2, 3, 3], [0] * 4, 8), ([0] * 4, [7, 2, 3, 4], 2)],
)
def test_the_model_that_translates_val_best_is_kept(run, tmp_path, monkeypatch, bleu, chrf, kept):
    weights, scores = {}, zip(count(2, 2), bleu, chrf)

    def measure(_, model, *__):
        step, bleu, chrf = next(scores)
        weights[step] = model.output.weight.clone()
        return {"loss": step, "bleu": bleu, "chrf": chrf}

    monkeypatch.setattr(Validation, "measure", measure)
    result = run()
    assert result.history.get("kept", {"step": 8})["step"] == kept
    for translator in (result.translator, Translator.load(tmp_path), run(resume=True).translator):
        assert torch.equal(translator.model.output.weight, weights[kept])
    scores = zip(count(2, 2), bleu, chrf)
    assert torch.equal(run(None, keep_best=False).translator.model.output.weight, weights[8])


def test_a_finished_run_needs_no_checkpoint(run, tmp_path, monkeypatch):
    first = run()
    (tmp_path / "checkpoint.safetensors").unlink()
    monkeypatch.setattr(loop.Loop, "_step", pytest.fail)
    again = run(resume=True)
    assert content(again.translator) == content(first.translator)
    assert again.history == first.history
    with pytest.raises(CourseError, match="seed=0, not 1"):
        run(resume=True, seed=1)


def test_a_run_is_not_resumed_with_another_edit_to_the_library(run, monkeypatch):
    run()
    monkeypatch.setattr("course_lib.training.loss.label_smoothed_loss", lambda x, *_: x.mean())
    with pytest.raises(CourseError, match="other edits"):
        run(resume=True)


class Crash(BaseException):
    pass


@pytest.mark.parametrize(
    ("owner", "name", "failure"),
    [(os, "fsync", OSError(errno.ENOSPC, "No space left on device")), (Path, "replace", Crash())],
)
@pytest.mark.slow
def test_wherever_saving_fails_the_folder_holds_one_whole_model(
    run, small_corpus, tmp_path, monkeypatch, owner, name, failure
):
    shouted = replace(small_corpus, train=[Pair(a.upper(), b) for a, b in small_corpus.train])
    old, new = run(None).translator, run(None, shouted).translator
    original, found = getattr(owner, name), []
    for failing_call in count(1):
        old.save(tmp_path, overwrite=True)
        calls = count(1)

        def failing(*arguments, calls=calls, failing_call=failing_call):
            if next(calls) == failing_call:
                raise failure
            return original(*arguments)

        with monkeypatch.context() as patch:
            patch.setattr(owner, name, failing)
            try:
                new.save(tmp_path, overwrite=True)
                break
            except (CourseError, Crash):
                pass
        found.append(content(Translator.load(tmp_path)))
    assert len(found) >= 3 and all(each in (content(old), content(new)) for each in found)
    assert content(Translator.load(tmp_path)) == content(new) != content(old)


def test_a_full_disk_leaves_the_run_that_was_to_be_overwritten(run, tmp_path, monkeypatch):
    first, fsync, calls = run(), os.fsync, count(1)
    before = {path.name: path.read_bytes() for path in tmp_path.glob("[!.]*")}

    def fills_up(file):
        if next(calls) > len(before) - 1:
            raise OSError(errno.ENOSPC, "No space left on device")
        fsync(file)

    monkeypatch.setattr(os, "fsync", fills_up)
    with pytest.raises(CourseError, match="No space left"):
        run(seed=1, overwrite=True)
    assert {path.name: path.read_bytes() for path in tmp_path.glob("[!.]*")} == before
    assert_close(Translator.load(tmp_path).model.state_dict(), first.translator.model.state_dict())


def test_advice_names_flags_to_a_command_and_arguments_to_a_program(run, tmp_path):
    run()
    with pytest.raises(CourseError, match=r"(?s)resume=True.*overwrite=True"):
        run()
    said = CliRunner().invoke(main, ["train", "--corpus", "builtin", "--out", str(tmp_path)]).output
    assert "--resume" in said and "--overwrite" in said


def test_a_saved_copy_knows_what_its_own_model_has_seen(run, small_corpus, tmp_path):
    translator = run().translator
    assert translator.sentences_per_row == 1
    Translator.load(tmp_path).save(tmp_path / "copy")
    assert SeenSentences.read(tmp_path / "copy").unseen(small_corpus.train) == []
    replace(translator, seen=None).save(tmp_path / "copy", overwrite=True)
    assert Translator.load(tmp_path / "copy").seen is None


@pytest.mark.parametrize("with_checkpoint", [True, False])
@pytest.mark.slow
def test_a_model_saved_over_a_run_is_neither_destroyed_nor_taken_for_its_result(
    run, tmp_path, with_checkpoint
):
    first, other = run().translator, run(None, seed=1).translator
    other.save(tmp_path, overwrite=True)
    if not with_checkpoint:
        (tmp_path / "checkpoint.safetensors").unlink()
    with pytest.raises(CourseError, match="Another model has been saved over"):
        run(resume=True)
    assert content(Translator.load(tmp_path)) == content(other)
    for name in ("model.safetensors", "config.json"):  # as the message advises
        (tmp_path / name).unlink()
    assert content(run(resume=True).translator) == content(first)


def test_ctrl_c_during_the_last_validation_stops_and_loses_nothing(run, tmp_path, monkeypatch):
    def press_ctrl_c(history):
        if history["validation"] and history["validation"][-1]["step"] == 8:
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with pytest.raises(KeyboardInterrupt):
        run(None, on_progress=press_ctrl_c)
    [folder] = tmp_path.glob("course-run-*")
    assert content(run(folder, resume=True).translator) == content(run(None).translator)


def test_a_translator_pads_as_its_vocabulary_does(small_corpus, small_recipe):
    with pytest.raises(CourseError, match="pads with 0"):
        train(small_corpus, small_recipe.changed(pad_id=5))
