"""What the build makes for the explorer, and what it refuses."""

from dataclasses import fields

import pytest
import torch
from _ext import explorer_files as files
from _ext.explorer_bundle import bundle

from course_lib import Transformer, TransformerConfig, Translator
from course_lib.data import Vocabulary, sample_captions
from course_lib.errors import CourseError


def saved(folder, vocabulary=None, dtype=torch.float16, **changes):
    vocabulary = vocabulary or Translator.pretrained().vocabulary
    sizes = {"d_model": 8, "heads": 4, "d_ff": 8, "encoder_layers": 1, "decoder_layers": 2}
    config = TransformerConfig(vocab_size=len(vocabulary), **sizes, **{"pre_norm": True, **changes})
    Translator(Transformer(config), vocabulary).save(folder, dtype=dtype)
    return folder


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"pre_norm": False}, "pre_norm=False"),
        ({"activation": "gelu", "positions": "rotary"}, "'gelu' and positions='rotary'"),
        ({"tie_embeddings": False}, "tie_embeddings=False"),
        ({"dtype": torch.float32}, "not stored in float16"),
    ],
)
def test_explorer_build_refuses_a_model_that_its_scripts_cannot_run(tmp_path, changes, cause):
    with pytest.raises(CourseError, match=cause):
        files.explorer_files(saved(tmp_path, **changes))


def test_explorer_build_refuses_a_vocabulary_of_words(tmp_path):
    with pytest.raises(CourseError, match="not byte-pair"):
        files.explorer_files(saved(tmp_path, Vocabulary.of_words(["a", "dog"])))


def test_explorer_build_refuses_a_model_whose_text_follows_other_rules(tmp_path):
    vocabulary = Vocabulary.train(["می\u200cخواهم"], 20)
    with pytest.raises(CourseError, match=r"invisible characters .* single English sentences"):
        files.explorer_files(saved(tmp_path, vocabulary))


def test_explorer_build_has_a_rule_for_every_setting():
    assert {*files.ANY_VALUE, *files.ONLY_VALUE} == {f.name for f in fields(TransformerConfig)}


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ('import { a } from "./a.js";\nfunction b() {}\n', "declare b"),
        ('import { a as c } from "./a.js";\n', "can't handle `import"),
        ("export default 1;\n", "can't handle `export"),
    ],
)
def test_explorer_bundler_refuses_what_it_would_get_wrong(tmp_path, entry, cause):
    (tmp_path / "a.js").write_text("export const a = 1;\nfunction b() {}\n")
    (tmp_path / "entry.js").write_text(entry)
    with pytest.raises(CourseError, match=cause):
        bundle(tmp_path / "entry.js", {})


def test_explorer_word_list_covers_its_examples_and_most_of_other_captions():
    meanings, translator = files.meanings(), Translator.pretrained()
    assert [meanings[word] for word in ("rot", "rotem", "Hunden")] == ["red", "red", "dogs"]

    def share_known(sentences):
        words = [w.strip(".,") for w in " ".join(translator.translate(sentences, beam=1)).split()]
        return sum(word in meanings or word.lower() in meanings for word in words) / len(words)

    assert share_known(files.EXAMPLES) == 1
    assert share_known([english for english, _ in sample_captions()]) > 0.85
