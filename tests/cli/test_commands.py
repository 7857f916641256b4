import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from course_lib import Translator
from course_lib.cli.main import main

DOGS, HUNDE = "Two dogs are playing in the snow.", "Zwei Hunde spielen im Schnee."


def course(*arguments, stdin=None):
    return CliRunner().invoke(main, list(map(str, arguments)), stdin, catch_exceptions=False)


def test_translate_prints_only_the_translation():
    result = course("translate", DOGS, DOGS)
    assert (result.exit_code, result.stdout, result.stderr) == (0, f"{HUNDE}\n" * 2, "")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_standard_input_gives_one_line_out_for_each_line_in(encoding, end):
    lines = [DOGS, "", DOGS.replace(" ", "\u2028", 1), DOGS.replace(" ", "\r", 1)]
    result = course("translate", stdin=end.join(lines).encode(encoding))
    assert result.stdout == f"{HUNDE}\n\n{HUNDE}\n{HUNDE}\n"


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (b"dog " * 600, "over the limit"),
        (b"A dog. " * 10**5, "over the limit"),
        (b"caf\xe9", "not UTF-8"),
    ],
    ids=[0, 1, 2],
)
def test_a_bad_line_is_named_and_costs_only_itself(line, words):
    result = course("translate", stdin=b"\n".join([DOGS.encode(), line, DOGS.encode()]))
    assert (result.exit_code, result.stdout) == (1, f"{HUNDE}\n\n{HUNDE}\n")
    assert "Line 2" in result.stderr and words in result.stderr


def test_a_long_paragraph_is_translated_sentence_by_sentence():
    result = course("translate", "--beam", 1, " ".join([DOGS] * 70))
    assert (result.exit_code, result.stdout) == (0, " ".join([HUNDE] * 70) + "\n")


@pytest.mark.slow
def test_unknown_characters_are_named_with_their_line():
    result = course("translate", stdin="\n" * 70_000 + "A dog 犬 runs.\n\n")
    assert result.exit_code == 0 and result.stdout.count("\n") == 70_002
    assert "Line 70001" in result.stderr and "'犬'" in result.stderr


def test_standard_input_in_a_named_encoding():
    sentence = "A man sits in a café."
    result = course("translate", "--encoding", "cp1252", stdin=sentence.encode("cp1252"))
    assert (result.exit_code, result.stdout) == (0, course("translate", sentence).stdout)


@pytest.fixture
def number_words(tmp_path, monkeypatch):
    """A table with no header, in which each of 300 English numbers has its own character."""
    monkeypatch.chdir(tmp_path)
    rows = [f"It is number {n}.\t这是{chr(0x4E00 + n)}号。\n" for n in range(300)]
    Path("numbers.tsv").write_text("".join(rows), encoding="utf-8")
    return rows


SMALL = "--preset tiny --set vocab_size=100 --set d_model=16 --set checkpoints=1 --set steps="


@pytest.mark.slow
def test_a_chinese_file_is_trained_on_and_scored_by_characters(number_words):
    trained = course(*f"train --corpus numbers.tsv --pair en-zh --out run {SMALL}30".split())
    assert trained.exit_code == 0 and "300 pairs (240 train, 30 val, 30 test)" in trained.stderr
    assert len(Translator.load("run").vocabulary) > 240
    evaluate = "evaluate --model run --corpus numbers.tsv --split val --beam 1 --json"
    result = course(*evaluate.split())
    scores, history = json.loads(result.stdout), json.loads(Path("run/history.json").read_bytes())
    assert "tok:zh" in scores["bleu_signature"] and "Warning" not in result.stderr
    assert scores["bleu"] == pytest.approx(history["validation"][-1]["bleu"]) and scores["bleu"] > 0


def test_a_model_is_not_scored_in_the_wrong_direction(number_words):
    course(*f"train --corpus numbers.tsv --columns 2,1 --out run {SMALL}1".split())
    evaluate = "evaluate --model run --corpus numbers.tsv --beam 1"
    wrong = course(*evaluate.split(), "--columns", "1,2")
    assert wrong.exit_code == 1 and "the other way round" in wrong.stderr
    result = course(*evaluate.split(), "--columns", "2,1")
    assert "tok:13a" in result.stdout and "the translation was stopped" in result.stderr
    assert course(*evaluate.split()).stdout == result.stdout


def test_two_files_are_shown_and_scored_whole(tmp_path):
    english, german = tmp_path / "one.txt", tmp_path / "other.txt"
    english.write_text(f"{DOGS}\nA cat.\n{DOGS}\n")
    german.write_text(f"{HUNDE}\n\n{HUNDE}\n")
    report = course("corpus", english, german, "--dropped").stdout
    assert f"line 1: {DOGS}  ->  {HUNDE}" in report and "line 2: a row with an empty side" in report
    result = course("evaluate", "--corpus", english, german, "--split", "all", "--json")
    assert json.loads(result.stdout)["bleu"] == pytest.approx(100)


@pytest.mark.slow
def test_train_then_evaluate(tmp_path):
    changes = ["--set", "steps=40", "--set", "pre_norm=false", "--set", "checkpoints=1"]
    result = course("train", "--corpus", "builtin", "--preset", "tiny", "--out", tmp_path, *changes)
    assert (result.exit_code, result.stdout) == (0, f"{tmp_path}\n")
    assert Translator.load(tmp_path).model.config.pre_norm is False
    evaluate = [
        "evaluate",
        "--model",
        tmp_path,
        "--corpus",
        "builtin",
        "--split",
        "val",
        "--beam",
        1,
    ]
    scores, report = json.loads(course(*evaluate, "--json").stdout), course(*evaluate).stdout
    assert scores["synthetic"] and scores["sentences"] == 500
    assert "(synthetic)" in report and scores["bleu_signature"] in report
    assert all(f"{scores[name]:.2f}" in report for name in ("bleu", "tokenised_bleu", "chrf"))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("translate --model nowhere Hello", "no model folder at nowhere"),
        ("translate --beam 0 Hello", "beam must be"),
        ("translate --encoding klingon", "not a text encoding"),
        ("train lessons.csv --out run", "go after --corpus"),
        ("corpus builtin --columns 1,2", "for your own files"),
        ("evaluate --corpus nowhere", "No corpus at nowhere"),
        ("train --corpus builtin --out run --set heads=7", "among 7 heads"),
        ("train --corpus builtin --out run --set colour=red", "must be one of"),
        ("train --corpus builtin --out run --set heads", "NAME=VALUE"),
        ("train --corpus builtin --out run --set positions=none --set norm=x", "norm must be"),
        ("train --corpus builtin --out run --max-minutes nan", "max_minutes must be"),
        ("train --corpus builtin --out run --resume --overwrite", "either"),
    ],
)
def test_a_users_error_is_a_line_or_two(arguments, words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = course(*arguments.split())
    assert result.exit_code == 1 and words in result.stderr
    assert len(result.stderr.splitlines()) <= 2 and not result.stdout
    assert not list(tmp_path.iterdir())
