import unicodedata

import pytest
import torch
from torch.testing import assert_close

from course_lib import CourseError, Translator, scaled_dot_product_attention
from course_lib.data import END_ID, sample_captions
from course_lib.decoding.translator import PRETRAINED

DOGS = "Two dogs are playing in the snow."


def test_the_shipped_model_translates(translator):
    assert translator.translate([DOGS]) == ["Zwei Hunde spielen im Schnee."]
    assert translator.translate(DOGS, beam=1) == "Zwei Hunde spielen im Schnee."


def test_the_shipped_model_is_small_and_has_the_papers_blocks(translator):
    assert sum(file.stat().st_size for file in PRETRAINED.iterdir()) <= 8_000_000
    config = translator.model.config
    assert (config.positions, config.activation) == ("sinusoidal", "relu")


@pytest.mark.parametrize("beam", [1, 4])
@pytest.mark.slow
def test_a_sentence_alone_and_in_a_batch_of_30(translator, builtin, beam):
    sentences = [pair.source for pair in builtin.val[:30]]
    assert translator.translate(sentences, beam) == [
        translator.translate(s, beam) for s in sentences
    ]


def test_empty_sentences_keep_their_places(translator):
    german = translator.translate(DOGS)
    assert translator.translate(iter(["", DOGS, " \t"])) == ["", german, ""]
    assert translator.translate([]) == []


def test_spacing_and_decomposed_accents_change_nothing(translator):
    clean = "A man sits in a café."
    messy = unicodedata.normalize("NFD", "\ufeff A\u00a0man  sits\tin a café.\r\n")
    assert translator.encode(messy) == translator.encode(clean)


def test_unknown_characters_are_reported(translator, capsys):
    translator.translate("A dog 犬 runs.")
    assert "'犬'" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("sentences", "options", "words"),
    [
        (["dog " * 513], {}, "limit of 512 tokens"),
        (["a" * 10**7], {}, "limit of 512 tokens"),
        (None, {}, "a list of them"),
        ([None], {}, "must be a str, not NoneType"),
        (["caf\udce9"], {}, "not UTF-8"),
        ([DOGS], {"beam": 0}, "beam must be"),
        ([DOGS], {"beam": 10**6}, "at most 256"),
        ([DOGS], {"alpha": -1}, "alpha must be"),
    ],
)
def test_bad_input_is_refused(translator, sentences, options, words):
    with pytest.raises(CourseError, match=words):
        translator.translate(sentences, **options)


def test_a_swapped_block_really_translates(translator):
    def blind(query, key, value, mask=None):
        return scaled_dot_product_attention(query * 0, key, value, mask)

    def mine(query, key, value, mask=None):
        return scaled_dot_product_attention(query, key, value, mask)

    german, name = translator.translate(DOGS), "scaled_dot_product_attention"
    assert translator.with_block(name, blind).translate(DOGS) != german
    assert translator.with_block(name, mine).translate(DOGS) == german
    assert_close(
        translator.with_block(name, mine).logits(DOGS, german), translator.logits(DOGS, german)
    )


def test_attention_comes_with_its_labels(translator):
    maps, config = translator.attention(DOGS), translator.model.config
    assert maps.translation == translator.translate(DOGS)
    assert maps.target_input == ["<s>", *maps.target[:-1]] and maps.source[-1] == "</s>"
    sizes = (config.decoder_layers, config.heads, len(maps.target), len(maps.source))
    assert_close(maps.cross.sum(dim=-1), torch.ones(sizes[:3]))
    assert maps.cross.shape == sizes


def test_accuracy_counts_real_tokens_as_one_sentence_at_a_time_does(translator):
    pairs, hits = sample_captions(), []
    for english, german in pairs:
        wanted = torch.tensor([*translator.encode(german), END_ID])
        hits.append(translator.logits(english, german).argmax(dim=-1) == wanted)
    assert translator.accuracy(iter(pairs)) == pytest.approx(torch.cat(hits).float().mean().item())


def test_a_translator_is_wholly_accurate_on_its_own_greedy_output(translator):
    assert translator.accuracy([(DOGS, translator.translate(DOGS, beam=1))]) == 1


@pytest.mark.parametrize("pairs", [[], None, [DOGS, "Zwei Hunde"], ["ab"], [(DOGS,)], [7]])
def test_accuracy_needs_pairs(translator, pairs):
    with pytest.raises(CourseError, match="pairs"):
        translator.accuracy(pairs)


def test_the_sample_captions_are_not_from_multi30k(multi30k):
    seen = {side for pair in multi30k.train + multi30k.val + multi30k.test for side in pair}
    ours = {side for pair in sample_captions() for side in pair}
    assert len(ours) == 160 and not ours & seen


def test_translating_in_the_middle_of_training_uses_no_dropout():
    translator = Translator.pretrained()
    expected = translator.logits(DOGS, "Zwei")
    translator.model.train()
    assert torch.equal(translator.logits(DOGS, "Zwei"), expected) and translator.model.training
