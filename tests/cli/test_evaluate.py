import json
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from course_lib.cli.main import main
from course_lib.data import Corpus, sample_captions
from course_lib.data.seen import SEEN, SeenSentences
from course_lib.decoding.translator import PRETRAINED

KNOWN, NEW = sample_captions()[:8], sample_captions()[8:12]


@pytest.fixture(autouse=True)
def _a_model_that_was_trained_on_the_known_pairs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(PRETRAINED, "run")
    Path("run", SEEN).write_bytes(SeenSentences.of(KNOWN).serialised())


def evaluate(corpus, *options):
    arguments = ["evaluate", "--model", "run", "--beam", "1", "--corpus", corpus, *options]
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def scores(corpus, split):
    return json.loads(evaluate(corpus, "--split", split, "--json").stdout)


def table(name, pairs):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text("\n".join(map("\t".join, pairs)), encoding="utf-8")
    return name


def test_training_pairs_are_left_out_whatever_the_file_is_called():
    mixed, new = scores(table("a.tsv", KNOWN + NEW), "all"), scores(table("b.tsv", NEW), "all")
    assert (mixed["sentences"], mixed["seen"], mixed["left_out"], new["seen"]) == (4, 8, 8, 0)
    assert mixed["bleu"] == mixed["unseen_bleu"] == new["bleu"] > 0
    assert "trained on: 8. They are left out." in evaluate("a.tsv", "--split", "all").stdout


def test_nothing_but_training_pairs_gets_no_score():
    result = evaluate(table("a.tsv", KNOWN), "--split", "all")
    assert result.exit_code == 1 and "sentences that it has not seen" in result.stderr


def test_a_benchmark_is_scored_whole_beside_its_unseen_part(monkeypatch):
    benchmark = Corpus("multi30k", "en", "de", KNOWN, KNOWN[:3] + NEW, [])
    monkeypatch.setattr("course_lib.data.loading.load_multi30k", lambda *languages: benchmark)
    whole, new = scores("multi30k", "val"), scores(table("b.tsv", NEW), "all")
    assert (whole["sentences"], whole["seen"], whole["left_out"]) == (7, 3, 0)
    assert whole["bleu"] != whole["unseen_bleu"] == new["bleu"]


def test_a_run_without_digests_goes_by_its_history_or_says_that_it_cannot():
    Path("run", SEEN).unlink()
    settings = {"training_pairs": Corpus("old", "en", "de", KNOWN, [], []).fingerprint()}
    Path("run/history.json").write_text(json.dumps({"settings": settings}))
    config = Path("run/config.json")
    config.write_text(config.read_text().replace("multi30k", "old"))
    table("splits/train.tsv", KNOWN), table("splits/test.tsv", KNOWN[:2] + NEW)
    assert scores("splits", "test")["left_out"] == 2
    assert scores("splits/test.tsv", "all")["seen"] is None
    assert "no record of its training" in evaluate("splits/test.tsv", "--split", "all").stdout
    assert "share a sentence with train: 2" in CliRunner().invoke(main, "corpus splits").stdout
