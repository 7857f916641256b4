"""Llamas that `transformers` wrote, against what it computes with them."""

import shutil
from types import SimpleNamespace

import pytest
import safetensors.torch
import torch
import transformers
from torch.testing import assert_close

from course_lib import CourseError, TextGenerator, Translator
from course_lib.conversion.llama_config import count_parameters
from course_lib.decoding.translator import PRETRAINED
from course_lib.fast import language_model as fast
from course_lib.layouts.reader import Reader
from course_lib.layouts.tuned import ORIGINALS, has_a_tuned_path

TOKENS = torch.arange(60).view(2, 30) * 5
KINDS = {
    "untied": {},
    "tied": {"tie_word_embeddings": True},
    "ungrouped": {"num_key_value_heads": 4},
    "wide heads": {"head_dim": 12},
    "biases": {"attention_bias": True, "mlp_bias": True},
    "sharded": {"shard": "20KB"},
    "bfloat16": {"dtype": torch.bfloat16},
}


@pytest.mark.parametrize("original", ORIGINALS, ids=lambda each: each.file)
def test_the_tuned_path_was_tested_against_todays_code(original):
    assert original.tested_digest == original.digest


@pytest.mark.parametrize("kind", KINDS)
def test_logits_are_equal_on_both_paths_and_after_saving_again(make_llama, kind, tmp_path):
    theirs, folder = make_llama(**KINDS[kind])
    assert (folder / "model.safetensors.index.json").exists() == (kind == "sharded")
    generator, expected = TextGenerator.load(folder), theirs(TOKENS).logits
    model = generator.model
    assert_close(model(TOKENS), expected, atol=1e-4, rtol=0)
    assert has_a_tuned_path(model)
    assert_close(
        model.output(fast.states(model, TOKENS)), expected.flatten(0, 1), atol=1e-4, rtol=0
    )
    assert count_parameters(model.config) == sum(
        x.numel() for x in theirs.parameters() if x.ndim > 1
    )
    read, text = Reader(model, cache=True, tuned=True), TOKENS[0].tolist()
    one_by_one = torch.cat([read([text[:end]]) for end in range(1, len(text) + 1)])
    assert_close(one_by_one, expected[0], atol=1e-4, rtol=0)
    generator.save(tmp_path)
    again = transformers.AutoModelForCausalLM.from_pretrained(tmp_path)
    assert_close(again(TOKENS).logits, expected, atol=1e-5, rtol=0)


@pytest.fixture
def folder(llama_folder, tmp_path):
    return shutil.copytree(llama_folder, tmp_path / "model")


def test_the_base_is_found_where_version_4_of_transformers_kept_it(folder, llama, edit_json):
    edit_json(folder / "config.json", rope_parameters=None, rope_scaling=None, rope_theta=500)
    assert_close(TextGenerator.load(folder).model(TOKENS), llama.model(TOKENS))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("model_type", "qwen2"),
        ("architectures", ["LlamaForSequenceClassification"]),
        ("auto_map", {"AutoModelForCausalLM": "own.Model"}),
        ("hidden_act", "gelu"),
        ("rope_scaling", {"rope_type": "yarn", "factor": 4}),
        ("rope_scaling", {"type": "linear", "factor": 2}),
        ("rope_parameters", {"rope_type": "default", "partial_rotary_factor": 0.5}),
        ("rope_interleaved", True),
        ("quantization_config", {"bits": 4}),
        ("attention_bias", True),
        ("tie_word_embeddings", True),
    ],
)
def test_what_would_not_be_exact_is_refused_by_name(folder, edit_json, name, value):
    edit_json(folder / "config.json", **{name: value})
    with pytest.raises(CourseError, match=name):
        TextGenerator.load(folder)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda x: x.pop("model.norm.weight"), "lacks the weight model.norm.weight"),
        (lambda x: x.update({"model.q_norm.weight": torch.ones(2)}), "no use for: model.q_norm"),
        (lambda x: x.update({"model.norm.weight": torch.ones(2)}), r"shape \(2,\)"),
    ],
)
def test_weights_that_do_not_fit(folder, change, cause):
    weights = safetensors.torch.load((folder / "model.safetensors").read_bytes())
    change(weights)
    safetensors.torch.save_file(weights, folder / "model.safetensors")
    with pytest.raises(CourseError, match=cause):
        TextGenerator.load(folder)


@pytest.mark.parametrize("name", ["config.json", "model.safetensors", "tokenizer.json"])
def test_a_damaged_or_missing_file_is_named(folder, name):
    (folder / name).write_bytes((folder / name).read_bytes()[:200])
    with pytest.raises(CourseError, match=f"{name} is damaged"):
        TextGenerator.load(folder)
    (folder / name).unlink()
    with pytest.raises(CourseError, match=f"has no {name}"):
        TextGenerator.load(folder)


def test_a_model_too_large_for_memory_is_refused_before_its_weights_are_read(folder, monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=10_000))
    (folder / "model.safetensors").unlink()
    with pytest.raises(CourseError, match="GB of memory"):
        TextGenerator.load(folder)


def test_the_two_kinds_of_folder_point_to_each_others_commands(folder):
    with pytest.raises(CourseError, match="course translate"):
        TextGenerator.load(PRETRAINED)
    with pytest.raises(CourseError, match="holds a language model"):
        Translator.load(folder)


def test_saving_replaces_nothing_unasked_and_leaves_nothing_stale(llama, make_llama):
    _, sharded = make_llama(shard="20KB", head_dim=12)
    with pytest.raises(CourseError, match="already holds"):
        llama.save(sharded)
    llama.save(sharded, overwrite=True)
    again = transformers.AutoModelForCausalLM.from_pretrained(sharded)
    assert_close(again(TOKENS).logits, llama.model(TOKENS), atol=1e-4, rtol=0)


def test_a_later_format_is_refused(llama, tmp_path, edit_json):
    llama.save(tmp_path)
    edit_json(tmp_path / "course.json", format_version=99)
    with pytest.raises(CourseError, match="newer release"):
        TextGenerator.load(tmp_path)
