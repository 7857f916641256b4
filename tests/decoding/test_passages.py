"""Text as people type it, from end to end."""

from dataclasses import replace

import pytest
import torch
from torch.testing import assert_close

from course_lib import Translator
from course_lib.data import Corpus, Pair, sample_captions
from course_lib.decoding import bleu
from course_lib.decoding.lines import LineTranslator
from course_lib.decoding.passages import Passage, join_translations

THREE = [
    "A man is riding a bike.",
    "A woman is reading a book.",
    "Two dogs are playing in the snow.",
]
DOGS, HUNDE = THREE[2], "Zwei Hunde spielen im Schnee."
PLAYER = "A player with the number 241 is running."


def trained_on(translator, rows):
    corpus = Corpus("mine", "en", "de", [Pair(*row) for row in rows], [], [])
    return Translator.for_corpus(translator.model, translator.vocabulary, corpus)


@pytest.mark.parametrize("gap", [" ", "\n", "\n\n"])
def test_every_sentence_is_translated(translator, gap):
    expected = gap.join(translator.translate(THREE))
    assert translator.translate(gap.join(THREE)) == expected
    assert LineTranslator(translator).translate([gap.join(THREE)]) == [expected]


@pytest.mark.parametrize("text", [DOGS.upper(), DOGS.title()])
def test_capitals_give_the_translation_of_the_ordinary_spelling(translator, text):
    assert translator.translate(text) == HUNDE


@pytest.mark.parametrize("mark", "\u00ad\u200b\u200d\u200e\u202a\u2060\ufe0f")
def test_an_invisible_character_changes_nothing(translator, mark):
    text = f"Two dogs are play{mark}ing in the snow.{mark} {DOGS}"
    assert translator.passages(text) == translator.passages(f"{DOGS} {DOGS}")


def test_a_number_is_kept_or_its_line_is_named(translator, capsys):
    lines = [PLAYER, "2 girls are playing.", "365 people are standing in a line."]
    assert "Nummer 241 " in LineTranslator(translator).translate(lines)[0]
    notice = ": a number is missing from the translation, or was changed: 365\n"
    assert capsys.readouterr().err == f"Line 3{notice}"
    translator.translate(lines)
    assert capsys.readouterr().err == f"Text 3{notice}"


def test_attention_has_a_block_for_each_sentence(translator):
    text = f"{PLAYER} {DOGS.upper()}"
    whole, first, second = (translator.attention(each) for each in (text, PLAYER, DOGS))
    assert whole.translation == translator.translate(text)
    assert whole.source == first.source + second.source
    assert whole.target_input == first.target_input + second.target_input
    for kind in ("encoder", "decoder", "cross"):
        blocks = (getattr(each, kind)[2, 1] for each in (first, second))
        assert_close(getattr(whole, kind)[2, 1], torch.block_diag(*blocks))


def test_a_given_pair_is_read_as_it_stands(translator):
    text = f"{DOGS} {DOGS.upper()}"
    pieces = translator.vocabulary.pieces(translator.encode(text))
    assert translator.attention(text, HUNDE).source == [*pieces, "</s>"]


@pytest.mark.parametrize(("doubles", "sizes"), [(0, [1, 1, 1]), (2, [1, 1, 1]), (20, [2, 1])])
def test_a_model_reads_as_many_sentences_as_its_rows_had(translator, tmp_path, doubles, sizes):
    rows = [*sample_captions(), *[(f"{DOGS} {DOGS}", f"{HUNDE} {HUNDE}")] * doubles]
    trained_on(translator, rows).save(tmp_path)
    passages = Translator.load(tmp_path).passages(" ".join(THREE))
    assert [len(passage.sentences) for passage in passages] == sizes


def test_a_model_that_learned_to_change_numbers_is_not_corrected(translator, capsys):
    assert trained_on(translator, [("No 241", "Nr 241")]).translate(PLAYER).count("241") == 1
    assert trained_on(translator, [("12 + 30", "42")]).translate(PLAYER).count("241") == 0
    assert capsys.readouterr().err == ""


def test_where_the_rows_are_unknown_a_line_is_split_only_if_a_sentence_is_lost(translator):
    unknown, text = replace(translator, sentences_per_row=None), " ".join(THREE)
    assert unknown.translate([text, DOGS]) == translator.translate([text, DOGS])

    class Copier(Translator):
        def search(self, sources, beam, alpha):
            return sources

    copier = Copier(translator.model, translator.vocabulary)
    [[passage]] = copier.translate_passages([copier.passages(text)])
    assert passage.translation == text


def test_no_space_follows_a_chinese_full_stop():
    parts = [Passage([], [], translation=text) for text in ("狗在跑。", "“好！”", "OK.", "", "Go.")]
    assert join_translations(parts) == "狗在跑。“好！”OK. Go."


def test_typed_text_keeps_nine_tenths_of_the_score(translator):
    english, german = zip(*sample_captions()[:39], strict=True)

    def blind_bleu(lines):
        translation = " ".join(translator.translate(lines, beam=1))
        return bleu([translation.lower()], [" ".join(german).lower()])

    threes = [" ".join(english[start : start + 3]) for start in range(0, len(english), 3)]
    forms = [threes, map(str.upper, english), map(str.title, english)]
    assert min(map(blind_bleu, forms)) > 0.9 * blind_bleu(english)
