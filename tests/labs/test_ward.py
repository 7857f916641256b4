"""Each of lab 4's faults is in force as the key says, and nothing that students get names it."""

import runpy
from pathlib import Path

import pytest
import torch
from click.testing import CliRunner

from course_lib import CourseError, preset
from course_lib.data import Batch
from course_lib.labs import Lab
from course_lib.labs.faults import FAULTS
from course_lib.labs.ward import Ward, plot_probe

ROOT = Path(__file__).parents[2]
SCRIPT = runpy.run_path(str(ROOT / "solutions/labs/ward_key.py"))
DIAGNOSES, key = SCRIPT["DIAGNOSES"], SCRIPT["key"]
RECIPE = preset("tiny").changed(
    vocab_size=120, d_model=8, d_ff=8, encoder_layers=1, decoder_layers=1, optimiser="adam"
)
RECIPE = RECIPE.changed(dropout=0.2, batch_tokens=100, checkpoints=1)
NO_TIME = 1e-9  # so that every run takes exactly one step
CLASSES = (3, 4)  # between them they have every fault


def signs_of(patient, corpus):
    """Every probe that the patient fails."""
    model = patient.translator.model

    def moved(source, target):
        inputs = [(source, target), ([5, 6, 7, 3], [2, 8, 9, 10, 11])]
        one, other = (model(torch.tensor([s]), torch.tensor([t]))[0] for s, t in inputs)
        return ((one - other).abs().amax(dim=-1) > 1e-4).tolist()

    if any(moved([5, 6, 7, 3], [2, 8, 9, 10, 11])):
        return {"dropout left on"}
    first_to_move = moved([5, 6, 7, 3], [2, 8, 9, 12, 11]).index(True)
    signs = {
        "leaking mask": first_to_move == 0,
        "unshifted targets": first_to_move == 2,
        "no positions": not any(moved([7, 5, 6, 3], [2, 8, 9, 10, 11])),
        "no padding mask": any(moved([5, 6, 7, 3, 0, 0], [2, 8, 9, 10, 11])),
        "no warm-up": patient.history["train"][0]["learning_rate"] == RECIPE.peak_rate,
        "misaligned pairs": not set(patient.training_pairs) & set(corpus.train),
    }
    return {name for name, shown in signs.items() if shown}


@pytest.fixture
def admit(small_corpus, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda number: Ward(Lab("ward"), small_corpus, RECIPE, number)


def test_the_tested_classes_have_every_fault():
    assert {fault for n in CLASSES for fault in key(n).values()} == set(DIAGNOSES)
    assert len(DIAGNOSES) == len(FAULTS)


@pytest.mark.parametrize("number", CLASSES)
@pytest.mark.slow
def test_each_patient_has_its_fault_alone_and_hides_it(admit, small_corpus, number, capsys):
    ward = admit(number)
    trained, reloaded = ward.train(minutes=NO_TIME), admit(number).train(minutes=NO_TIME)
    for name, fault in {"control": "nothing wrong", **key(number)}.items():
        for patients in (trained, reloaded):
            assert signs_of(patients[name], small_corpus) == {fault} - {"nothing wrong"}
        assert reloaded[name].history["train"] == trained[name].history["train"]
        assert "settings" not in trained[name].history
        assert repr(trained[name].translator.model) == repr(trained["control"].translator.model)
    [folder] = ward.lab.folder.glob("ward-*")
    assert sorted(run.name for run in folder.iterdir()) == sorted(trained)
    assert len({frozenset(file.name for file in run.iterdir()) for run in folder.iterdir()}) == 1
    printed = "".join(capsys.readouterr())
    assert not any(fault in printed for fault in DIAGNOSES)


def test_another_class_does_not_resume_this_ones_runs(admit, tmp_path):
    for number in CLASSES:
        admit(number).train(minutes=NO_TIME)
    assert len(list(tmp_path.rglob("control"))) == 2


def test_the_unshifted_decoder_reads_what_it_must_predict(make_model, make_pairs):
    batch, sound = Batch.from_pairs(make_pairs([(3, 5), (4, 2)])), make_model()
    broken = FAULTS[list(DIAGNOSES).index("unshifted targets")].model(make_model())
    assert broken(batch.source, batch.target_input).equal(sound(batch.source, batch.target_output))


def test_every_class_has_the_main_faults_in_its_own_order():
    main = {"leaking mask", "unshifted targets", "no positions", "no warm-up"}
    deals = [tuple(key(number).values()) for number in range(30)]
    assert all(len(set(deal)) == 6 and main < set(deal) for deal in deals)
    assert len(set(deals)) > 25 and {deal[0] for deal in deals} >= main


def test_a_number_keeps_its_key_so_that_saved_runs_keep_theirs():
    assert list(key(1).values()) == [
        "nothing wrong",
        "misaligned pairs",
        "unshifted targets",
        "leaking mask",
        "no positions",
        "no warm-up",
    ]


def test_the_library_names_no_diagnosis():
    code = "".join(file.read_text("utf-8") for file in (ROOT / "course_lib/labs").glob("*.py"))
    assert [name for name in DIAGNOSES if name in code] == []


def test_the_script_draws_a_number_and_later_explains_the_same_key():
    drawn = CliRunner().invoke(SCRIPT["main"]).output
    number = drawn.split()[2]
    assert drawn.splitlines()[1:] == [
        f"  {name}: {fault}" for name, fault in key(int(number)).items()
    ]
    explained = CliRunner().invoke(SCRIPT["main"], [number, "--explain"]).output
    assert DIAGNOSES[key(int(number))["A"]] in " ".join(explained.split())


def test_mistakes_are_named(admit):
    with pytest.raises(CourseError, match="CLASS_NUMBER"):
        admit("7b")
    with pytest.raises(CourseError, match="2 pieces"):
        plot_probe({"A": torch.zeros(3)}, ["a", "b"])
