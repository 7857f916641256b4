"""GPT-2 and BERT against `transformers`: small random ones always, and the real ones if at hand."""

import json
import math

import huggingface_hub
import pytest
import torch
from torch.testing import assert_close

from course_lib import CourseError, layouts
from course_lib.conversion import load_bert, load_gpt2, load_masked_bert, load_tokenizer
from course_lib.layouts import generate

GPT2, BERT = "distilbert/distilgpt2", "google-bert/bert-base-uncased"
FILES = ["config.json", "model.safetensors", "tokenizer.json"]
SENTENCES = [
    "Two dogs are playing in the snow!",
    "Hello.",
    "In 2017, the café's owner sold 3,000 crêpes and then retired to the coast.",
]
TOKENS = torch.tensor([[3, 7, 9, 4, 5], [8, 2, 6, 0, 0]])


@pytest.fixture(scope="module")
def transformers():
    import transformers

    return transformers


@pytest.fixture(autouse=True)
def _no_downloads(monkeypatch):
    def refuse(*_):
        raise OSError("There is no network in these tests.")

    monkeypatch.setattr("huggingface_hub.hf_hub_download", refuse)
    with torch.no_grad():
        yield


def kept_folder(name):
    paths = [huggingface_hub.try_to_load_from_cache(name, file) for file in FILES]
    if not all(isinstance(path, str) for path in paths):
        pytest.skip(f"needs the real weights: hf download {name} {' '.join(FILES)}")
    return paths[0].removesuffix(FILES[0])


def padded(transformers, name, side):
    file = kept_folder(name) + "tokenizer.json"
    pad_token = "[PAD]" if name == BERT else "<|endoftext|>"
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_file=file, pad_token=pad_token)
    texts = [SENTENCES, SENTENCES[::-1]] if name == BERT else [SENTENCES]
    return tokenizer(
        *texts,
        padding=True,
        padding_side=side,
        return_tensors="pt",
        return_token_type_ids=name == BERT,
    )


@pytest.mark.slow
def test_the_real_gpt2(transformers):
    theirs = transformers.GPT2LMHeadModel.from_pretrained(kept_folder(GPT2))
    ours = load_gpt2(GPT2)
    for side in ("left", "right"):
        batch = padded(transformers, GPT2, side)
        real = batch.attention_mask.bool()
        expected = theirs(**batch, position_ids=(real.cumsum(1) - 1).clamp(min=0)).logits
        assert not real.all()
        assert_close(ours(batch.input_ids, real)[real], expected[real], atol=1e-3, rtol=0)
    prompt = load_tokenizer(GPT2).encode("Two dogs are playing in the").ids
    expected = theirs.generate(torch.tensor([prompt]), max_new_tokens=30, do_sample=False)
    assert prompt + generate(ours, prompt, 30, temperature=0) == expected[0].tolist()


@pytest.mark.slow
def test_the_real_bert(transformers):
    theirs = transformers.BertForMaskedLM.from_pretrained(kept_folder(BERT))
    batch = padded(transformers, BERT, "right")
    real, states = batch.attention_mask.bool(), theirs.bert(**batch).last_hidden_state
    assert not real.all() and batch.token_type_ids.any()
    ours = load_bert(BERT)(batch.input_ids, batch.token_type_ids)
    assert_close(ours[real], states[real], atol=1e-3, rtol=0)
    tokens = torch.tensor([load_tokenizer(BERT).encode("A [MASK] barks.").ids])
    assert_close(load_masked_bert(BERT)(tokens), theirs(tokens).logits, atol=1e-3, rtol=0)


def saved(model, folder):
    for weight in model.parameters():
        weight.add_(0.3 * torch.randn_like(weight))
    model.save_pretrained(folder)
    return model.eval()


def small_gpt2(transformers, folder, **changes):
    sizes = {"vocab_size": 11, "n_embd": 12, "n_head": 3, "n_layer": 2, "n_positions": 9}
    config = transformers.GPT2Config(**sizes, bos_token_id=1, eos_token_id=1, **changes)
    return saved(transformers.GPT2LMHeadModel(config), folder)


def small_bert(transformers, kind, folder):
    sizes = {"hidden_size": 12, "num_attention_heads": 3, "intermediate_size": 7}
    config = transformers.BertConfig(vocab_size=11, num_hidden_layers=2, **sizes)
    return saved(getattr(transformers, kind)(config), folder)


@pytest.mark.parametrize("changes", [{}, {"n_inner": 7, "tie_word_embeddings": False}], ids=str)
def test_a_gpt2_from_a_folder(transformers, tmp_path, changes):
    theirs = small_gpt2(transformers, tmp_path, **changes)
    assert_close(load_gpt2(tmp_path)(TOKENS), theirs(TOKENS).logits)


def test_a_bert_from_a_folder(transformers, tmp_path):
    theirs, real = small_bert(transformers, "BertForMaskedLM", tmp_path), TOKENS != 0
    expected = theirs(TOKENS, attention_mask=real).logits
    assert_close(load_masked_bert(str(tmp_path))(TOKENS)[real], expected[real])


def test_a_bert_with_no_head(transformers, tmp_path):
    theirs = small_bert(transformers, "BertModel", tmp_path)
    assert_close(load_bert(tmp_path)(TOKENS[:1]), theirs(TOKENS[:1]).last_hidden_state)
    with pytest.raises(CourseError, match=r"no weight .* to serve as head"):
        load_masked_bert(tmp_path)


def test_a_model_that_we_would_run_wrongly_is_refused(transformers, tmp_path):
    small_gpt2(transformers, tmp_path, scale_attn_weights=False)
    with pytest.raises(CourseError, match="scale_attn_weights=False"):
        load_gpt2(tmp_path)
    with pytest.raises(CourseError, match="model_type='gpt2'"):
        load_bert(tmp_path)


@pytest.mark.parametrize(
    ("load", "name"), [(load_gpt2, "activation_function"), (load_bert, "hidden_act")]
)
def test_an_activation_that_we_lack_is_not_called_damage(tmp_path, load, name):
    (tmp_path / "config.json").write_text(json.dumps({name: "mish"}))
    with pytest.raises(CourseError, match=f"has {name}='mish', and this needs 'relu' or"):
        load(tmp_path)


def test_damaged_and_missing_files_are_named(transformers, tmp_path):
    small_gpt2(transformers, tmp_path)
    (tmp_path / "model.safetensors").write_bytes(b"half a download")
    with pytest.raises(CourseError, match=r"model\.safetensors is damaged"):
        load_gpt2(tmp_path)
    with pytest.raises(CourseError, match=r"has no tokenizer\.json"):
        load_tokenizer(tmp_path)
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "gpt2"}))
    with pytest.raises(CourseError, match="lacks 'vocab_size'"):
        load_gpt2(tmp_path)
    with pytest.raises(CourseError, match="no model folder"):
        load_gpt2(str(tmp_path / "absent"))
    with pytest.raises(CourseError, match="no network"):
        load_gpt2("nobody/nothing")


@pytest.mark.slow
def test_the_real_gpt2_is_scored_between_its_own_special_tokens(transformers):
    ours, tokenizer = load_gpt2(GPT2), load_tokenizer(GPT2)
    sentences = [tokenizer.encode(text).ids for text in ("Ay me!", "Two dogs are playing.")]
    assert 0 in sentences[0]  # "!", which is the id that a Vocabulary pads with
    batch = layouts.as_batch(sentences, ours).tolist()
    assert tokenizer.decode_batch(batch) == ["Ay me!", "Two dogs are playing."]
    theirs = transformers.GPT2LMHeadModel.from_pretrained(kept_folder(GPT2))
    whole = torch.tensor([[50256, *sentences[0], 50256]])
    loss = theirs(whole, labels=whole).loss.item()
    assert layouts.perplexity(ours, sentences[:1]) == pytest.approx(math.exp(loss), rel=1e-3)


@pytest.mark.slow
def test_the_real_bert_has_its_own_special_tokens():
    ours, tokenizer = load_masked_bert(BERT), load_tokenizer(BERT)
    for added in (True, False):
        sentences = [tokenizer.encode(text, add_special_tokens=added).ids for text in ("a b", "c")]
        batch = layouts.as_batch(sentences, ours)
        assert list(map(tokenizer.id_to_token, batch[1])) == ["[CLS]", "c", "[SEP]", "[PAD]"]
    damaged, chosen = layouts.hide_tokens(batch.repeat(50, 1), 30_000, 0.9, ours)
    assert tokenizer.id_to_token(damaged[chosen].mode().values) == "[MASK]"
    assert not chosen[:, [0, -1]].any()
