import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from course_lib import CourseError
from course_lib.data import UNKNOWN_ID, Batch, Pair, Vocabulary, sample_captions, token_batches
from course_lib.data import vocabulary as vocabulary_module
from course_lib.data.batches import EncodedPairs


@pytest.fixture(scope="module")
def sentences(builtin):
    return [sentence for pair in builtin.train[:1000] for sentence in pair]


@pytest.fixture(scope="module")
def vocabulary(sentences):
    return Vocabulary.train(sentences, 300)


def test_sentences_survive_the_round_trip(vocabulary, sentences):
    assert len(vocabulary) == 300
    assert [vocabulary.decode(vocabulary.encode(s)) for s in sentences] == sentences


def test_a_rare_letter_survives_even_when_its_sentence_is_not_sampled(sentences, monkeypatch):
    monkeypatch.setattr(vocabulary_module, "MAX_TRAINING_SENTENCES", 100)
    rare = "Ærø hat ½ m² für Dvořák"
    vocabulary = Vocabulary.train([sentences[0], rare, *sentences], 300)
    assert vocabulary.decode(vocabulary.encode(rare)) == rare


def test_a_tiny_corpus_gives_a_smaller_vocabulary_and_a_note(capsys):
    vocabulary = Vocabulary.train(["a dog", "ein Hund"], 4000)
    assert len(vocabulary) < 100
    assert f"only {len(vocabulary)} of the 4,000" in capsys.readouterr().err


def test_too_small_a_vocabulary_names_a_size_that_works():
    with pytest.raises(CourseError, match="at least 8"):
        Vocabulary.train(["ab c"], 7)
    assert len(Vocabulary.train(["ab c"], 8)) == 8


def test_no_text_is_refused():
    with pytest.raises(CourseError, match="no text"):
        Vocabulary.train([" ", ""], 100)


def test_unknown_characters(vocabulary):
    assert UNKNOWN_ID in vocabulary.encode("the 犬")
    assert vocabulary.unknown_characters("the 犬") == ["犬"]


@given(st.lists(st.integers(1, 40), max_size=60), st.integers(1, 200), st.booleans())
def test_batches_hold_everything_once_and_keep_to_the_budget(lengths, budget, shuffle):
    batches = token_batches(lengths, budget, np.random.default_rng(0) if shuffle else None)
    assert sorted(index for batch in batches for index in batch) == list(range(len(lengths)))
    for batch in batches:
        assert len(batch) == 1 or len(batch) * max(lengths[i] for i in batch) <= budget


def test_batches_are_full_and_of_like_lengths():
    assert token_batches([9, 2, 9, 2, 2, 3], 18) == [[1, 3, 4, 5], [0, 2]]


def test_the_target_is_shifted_by_one():
    batch = Batch.from_pairs([([4, 5], [6]), ([7], [8, 9])])
    assert batch.source.tolist() == [[4, 5, 3], [7, 3, 0]]
    assert batch.target_input.tolist() == [[2, 6, 0], [2, 8, 9]]
    assert batch.target_output.tolist() == [[6, 3, 0], [8, 9, 3]]


def test_empty_and_long_pairs_are_left_out_and_counted(vocabulary):
    texts = [("a", ""), ("the dog", "der Hund"), ("dog " * 30, "Hund"), ("I", "Ich sehe es")]
    pairs = EncodedPairs([Pair(*text) for text in texts], vocabulary, max_length=20)
    assert (len(pairs), pairs.left_out) == (2, 2)
    assert [tuple(map(vocabulary.decode, pairs[n])) for n in range(2)] == texts[1::2]
    assert pairs.lengths[1] == len(vocabulary.encode("Ich sehe es")) + 1


def test_a_vocabulary_grows_for_a_large_script_and_no_other(sentences):
    chinese = ["我们" + "".join(chr(0x4E00 + n + k) for k in range(3)) for n in range(400)]
    vocabulary = Vocabulary.train(chinese, 100, grow=True)
    assert len(vocabulary) == len(set("".join(chinese))) + 5 + 50
    assert [vocabulary.decode(vocabulary.encode(s)) for s in chinese] == chinese
    assert len(Vocabulary.train(sentences, 100, grow=True)) == 100


def test_a_vocabulary_is_learned_from_one_long_string_as_from_its_lines():
    lines = [sentence for pair in sample_captions() for sentence in pair]
    from_lines = Vocabulary.train(lines, 500)
    for text in ([" ".join(lines)], "\n".join(lines)):
        vocabulary = Vocabulary.train(text, 500)
        assert len(vocabulary) == 500
        assert vocabulary.pieces(range(500)) == from_lines.pieces(range(500))


def test_a_long_text_without_spaces_is_learned_from():
    vocabulary = Vocabulary.train(["我们今天去学校。" * 10_000], 20)
    assert len(vocabulary.encode("我们今天去学校")) < 7


def test_layout_marks_are_not_learned_and_joiners_are_kept():
    lines = ["a football player", "می\u200cخواهم", "👩\u200d🚀"]
    vocabulary = Vocabulary.train(lines, 40)
    marked = ["a foot\u00adball\u200e player", *lines[1:]]
    assert Vocabulary.train(marked, 40).serialised == vocabulary.serialised
    assert [vocabulary.decode(vocabulary.encode(line)) for line in marked] == lines
