"""`fit` under a time limit, and stopped part-way."""

import shutil
import signal
from types import SimpleNamespace

import pytest
import torch
import torch.nn.functional as F

from course_lib import CourseError, layouts, preset
from course_lib.labs import Lab
from course_lib.labs.fitting import fit_live
from course_lib.training import loop

RECIPE = preset("tiny").changed(
    vocab_size=16, d_model=8, d_ff=8, decoder_layers=1, dropout=0.2, batch_tokens=21
)
RECIPE = RECIPE.changed(steps=12, warmup_steps=4, checkpoints=1)
RUNS = [list(range(first, first + 5)) for first in range(4, 12)]


def learner():
    torch.manual_seed(0)
    model = layouts.LanguageModel(RECIPE.model)

    def loss_of(rows):
        tokens = layouts.as_batch([RUNS[row] for row in rows])
        return F.cross_entropy(model(tokens[:, :-1]).mT, tokens[:, 1:])

    return model, loss_of


def run(recipe=RECIPE, lengths=(7,) * 8, **options):
    model, loss_of = learner()
    losses = layouts.fit(model, loss_of, lengths, recipe, 0, **options)
    return losses, torch.cat([weight.flatten() for weight in model.parameters()]).tolist()


@pytest.fixture
def ten_seconds_a_step(monkeypatch):
    clock, step = SimpleNamespace(now=0, monotonic=lambda: clock.now), loop.Loop._step

    def timed_step(self):
        clock.now += 10
        return step(self)

    monkeypatch.setattr("course_lib.training.clock.time", clock)
    monkeypatch.setattr(loop.Loop, "_step", timed_step)


@pytest.mark.usefixtures("ten_seconds_a_step")
def test_the_whole_schedule_is_fitted_into_the_time():
    assert run(max_minutes=2) == run()
    longer = RECIPE.changed(steps=12_000)
    assert len(run(longer, max_minutes=1)[0]) == 6


@pytest.mark.usefixtures("ten_seconds_a_step")
@pytest.mark.parametrize("max_minutes", [None, 2])
def test_a_crash_loses_only_the_steps_since_the_last_save(tmp_path, max_minutes):
    def crash(progress):
        if len(progress.losses) == 6:
            raise ConnectionError

    with pytest.raises(ConnectionError):
        run(out=tmp_path, max_minutes=max_minutes, on_progress=crash)
    steps = []
    options = {"out": tmp_path, "max_minutes": max_minutes}
    assert run(**options, on_progress=lambda now: steps.append(len(now.losses))) == run()
    assert steps == list(range(5, 13))
    assert run(**options, on_progress=pytest.fail) == run()  # finished, so it is only loaded


def test_ctrl_c_loses_nothing(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        run(out=tmp_path, on_progress=lambda _: signal.raise_signal(signal.SIGINT))
    steps = []
    assert run(out=tmp_path, on_progress=lambda now: steps.append(len(now.losses))) == run()
    assert steps[0] == 3  # the step under way is finished first


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"recipe": RECIPE.changed(peak_rate=0.5)}, "peak_rate=0.01, not 0.5"),
        ({"lengths": [7] * 5}, "other lengths"),
        ({"max_minutes": 1}, "max_minutes=None, not 1"),
        ({"max_minutes": 0}, "above 0"),
    ],
)
def test_another_run_is_refused_and_the_first_is_kept(tmp_path, change, cause):
    first = run(out=tmp_path)
    with pytest.raises(CourseError, match=cause):
        run(out=tmp_path, **change)
    assert run(out=tmp_path, on_progress=pytest.fail) == first


def test_other_sentences_another_loss_or_other_starting_weights_are_refused(tmp_path):
    def fit(model, loss_of):
        return layouts.fit(model, loss_of, [7] * 8, RECIPE, 0, out=tmp_path)

    def train(sentences):
        return layouts.train_language_model(learner()[0], sentences, RECIPE, out=tmp_path / "own")

    model, loss_of = learner()
    assert fit(*learner()) == fit(*learner()) and train(RUNS) == train(RUNS)
    with pytest.raises(CourseError, match="another loss"):
        fit(model, lambda rows: 2 * loss_of(rows))
    model.output.weight.data[3, 3] += 1
    with pytest.raises(CourseError, match="other starting weights"):
        fit(model, loss_of)
    with pytest.raises(CourseError, match="other examples"):
        train([each[::-1] for each in RUNS])


def test_a_model_that_a_run_has_changed_in_place_goes_on_with_that_run(tmp_path):
    model, loss_of = learner()

    def crash(progress):
        if len(progress.losses) == 6:
            raise ConnectionError

    with pytest.raises(ConnectionError):
        layouts.fit(model, loss_of, [7] * 8, RECIPE, 0, out=tmp_path, on_progress=crash)
    for _ in range(2):
        assert layouts.fit(model, loss_of, [7] * 8, RECIPE, 0, out=tmp_path) == run()[0]


def test_what_a_deleted_run_left_does_not_pass_for_another_runs_start(tmp_path):
    model, loss_of = learner()
    layouts.fit(model, loss_of, [7] * 8, RECIPE, 1, out=tmp_path)
    shutil.rmtree(tmp_path)
    run(out=tmp_path)
    with pytest.raises(CourseError, match="other starting weights"):
        layouts.fit(model, loss_of, [7] * 8, RECIPE, 0, out=tmp_path)


def test_weights_that_the_user_saved_beside_a_stopped_run_are_kept(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        run(out=tmp_path, on_progress=lambda _: signal.raise_signal(signal.SIGINT))
    (tmp_path / "model.safetensors").write_text("mine")
    assert run(out=tmp_path) == run()
    assert (tmp_path / "model.safetensors").read_text() == "mine"


def test_a_model_may_pad_with_any_id_that_it_has_no_other_use_for():
    def losses(pad_id):
        recipe = RECIPE.changed(pad_id=pad_id, steps=3, dropout=0.0, batch_tokens=64)
        torch.manual_seed(0)
        model = layouts.SequenceClassifier(layouts.TextEncoder(recipe.model), 2)
        return layouts.train_classifier(model, [[4], [5, 6, 7]], [0, 1], recipe)

    assert losses(15) == pytest.approx(losses(0))
    encoder = layouts.TextEncoder(RECIPE.changed(pad_id=layouts.MASK_ID).model)
    with pytest.raises(CourseError, match="can't hide a token"):
        layouts.train_masked_model(layouts.MaskedLanguageModel(encoder), RUNS, RECIPE)


def test_any_models_buffers_are_stored_too(tmp_path):
    def fitted():
        model, x = torch.nn.BatchNorm1d(1), torch.arange(8.0)[:, None]
        layouts.fit(
            model, lambda rows: model(x[rows]).exp().mean(), [1] * 8, RECIPE, 0, out=tmp_path
        )
        return model.running_mean.item()

    assert fitted() == fitted() > 2


def test_a_damaged_file_is_named(tmp_path):
    (tmp_path / "checkpoint.safetensors").write_bytes(b"half a file")
    with pytest.raises(CourseError, match=r"checkpoint\.safetensors is damaged"):
        run(out=tmp_path)


@pytest.mark.usefixtures("ten_seconds_a_step")
def test_a_lab_reloads_a_run_until_something_that_it_depends_on_changes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("course_lib.labs.lab.choose_device", lambda _: torch.device("cpu"))
    lab = Lab("lab", budget=0.5)
    for depends_on, folders in [("one", 1), ("one", 1), ("other", 2)]:
        losses = fit_live(lab, "a/b", *learner(), RUNS, RECIPE, minutes=4, depends_on=depends_on)
        lab.note(last=losses[-1], folders=folders)
        assert losses == run()[0] and len(list(lab.folder.glob("a-b-*"))) == folders
    model, loss_of = learner()
    model.another_part = torch.nn.Identity()
    fit_live(lab, "a/b", model, loss_of, RUNS, RECIPE, minutes=4, depends_on="other")
    assert len(list(lab.folder.glob("a-b-*"))) == 3
