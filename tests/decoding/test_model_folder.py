import json
import shutil
from pathlib import Path

import pytest
import safetensors.torch
import torch

from course_lib import CourseError, Translator
from course_lib.decoding.translator import PRETRAINED


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(PRETRAINED, tmp_path / "Übung 模型")


def edit_config(folder, change):
    config = json.loads((folder / "config.json").read_text())
    change(config)
    (folder / "config.json").write_text(json.dumps(config))


@pytest.mark.parametrize("tied", [True, False])
def test_a_saved_model_comes_back_whole(make_model, tmp_path, tied):
    vocabulary = Translator.pretrained().vocabulary
    model = make_model(vocab_size=len(vocabulary), tie_embeddings=tied, positions="learned", d_k=2)
    Translator(model, vocabulary, "en", "fr", "mine").save(tmp_path)
    loaded = Translator.load(tmp_path)
    torch.testing.assert_close(loaded.model.state_dict(), model.state_dict(), atol=0, rtol=0)
    assert (loaded.model.output.weight is loaded.model.source_embedding.weight) == tied
    assert (loaded.model.config, loaded.target_language) == (model.config, "fr")


def test_saving_never_replaces_a_model_unasked(folder):
    with pytest.raises(CourseError, match="already holds a model"):
        Translator.pretrained().save(folder)


def test_weights_too_large_for_float16_are_not_saved_as_infinity(tmp_path):
    translator = Translator.pretrained()
    translator.model.output.weight.data[0, 0] = 1e6
    with pytest.raises(CourseError, match="not finite"):
        translator.save(tmp_path, dtype=torch.float16)


@pytest.mark.parametrize("name", ["config.json", "model.safetensors", "vocabulary.model"])
@pytest.mark.parametrize("kept", [None, 0, 0.5])
def test_a_missing_or_cut_file_is_named(folder, name, kept, capfd):
    content = (folder / name).read_bytes()
    (folder / name).unlink()
    if kept is not None:
        (folder / name).write_bytes(content[: int(kept * len(content))])
    with pytest.raises(CourseError, match=name) as error:
        Translator.load(folder)
    assert "\n" not in str(error.value) and not capfd.readouterr().err


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda c: c.update(format_version=3), "format 3.*Install a newer release"),
        (lambda c: c.pop("format_version"), "not written by this course"),
        (lambda c: c.pop("model"), "lacks 'model'"),
        (lambda c: c["model"].update(colour="red"), "colour"),
        (lambda c: c["model"].update(heads=0), "heads must be"),
        (lambda c: c["model"].update(d_ff=7), "has the shape"),
        (lambda c: c["model"].update(encoder_layers=1), "disagree about encoder.layers.1"),
        (lambda c: c["model"].update(vocab_size=50), "pieces, not 50"),
    ],
)
def test_a_config_that_does_not_fit_says_why(folder, change, words):
    edit_config(folder, change)
    with pytest.raises(CourseError, match=words):
        Translator.load(folder)


def test_weights_that_are_not_finite_are_refused(folder):
    weights = safetensors.torch.load((folder / "model.safetensors").read_bytes())
    weights["source_embedding.weight"][0, 0] = torch.nan
    (folder / "model.safetensors").write_bytes(safetensors.torch.save(weights))
    with pytest.raises(CourseError, match="not finite"):
        Translator.load(folder)


def test_a_config_saved_by_notepad_opens(folder):
    path = folder / "config.json"
    path.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert Translator.load(folder).model.config == Translator.pretrained().model.config


def test_a_model_with_a_swapped_block_is_not_saved_over_a_good_one(folder):
    with pytest.raises(CourseError, match="swapped block"):
        Translator.load(folder).with_block("FeedForward", torch.nn.Identity).save(
            folder, overwrite=True
        )
    assert Translator.load(folder).translate("A dog.")


def test_a_file_that_is_briefly_held_open_is_still_replaced(folder, monkeypatch):
    replace, refusals = Path.replace, iter([True])

    def as_on_windows(self, target):
        if next(refusals, False):
            raise PermissionError(13, "Access is denied")
        return replace(self, target)

    monkeypatch.setattr(Path, "replace", as_on_windows)
    translator = Translator.load(folder)
    translator.trained_on = "something else"
    translator.save(folder, overwrite=True)
    assert Translator.load(folder).trained_on == "something else"
