import pytest

from course_lib import CourseError
from course_lib.data import Corpus, Pair, sample_captions
from course_lib.data.seen import SEEN, SeenSentences, validation_pairs
from course_lib.decoding.translator import PRETRAINED

TRAIN = [Pair("A dog runs.", "Ein Hund rennt."), Pair("Go!", "Geh!")]
NEW = Pair("A cat runs.", "Eine Katze rennt.")


def test_either_sentence_in_any_spelling_makes_a_pair_seen(tmp_path):
    (tmp_path / SEEN).write_bytes(SeenSentences.of(TRAIN).serialised())
    twins = [Pair("a dog  runs", "Ein Köter rennt."), Pair("Leave!", "Geh."), Pair("Geh!", "Va !")]
    assert SeenSentences.read(tmp_path).unseen([*TRAIN, NEW, *twins]) == [NEW]


def test_validation_counts_and_leaves_out_what_training_has(capsys):
    corpus = Corpus("mine", "en", "de", TRAIN, [TRAIN[0], NEW], [])
    assert validation_pairs(corpus, SeenSentences.of(TRAIN)) == [NEW]
    assert "1 of the 2 pairs" in capsys.readouterr().err


def test_a_damaged_or_newer_file_is_named(tmp_path, monkeypatch):
    (tmp_path / SEEN).write_bytes(SeenSentences.of(TRAIN).serialised()[:-3])
    with pytest.raises(CourseError, match=f"{SEEN} is damaged"):
        SeenSentences.read(tmp_path)
    with monkeypatch.context() as later:
        later.setattr("course_lib.data.seen.FORMAT_VERSION", 99)
        (tmp_path / SEEN).write_bytes(SeenSentences.of(sample_captions()).serialised())
    with pytest.raises(CourseError, match="in format 99"):
        SeenSentences.read(tmp_path)


def test_the_shipped_translator_knows_what_it_was_trained_on(multi30k):
    stored, computed = SeenSentences.read(PRETRAINED), SeenSentences.of(multi30k.train)
    assert stored.serialised() == computed.serialised()
