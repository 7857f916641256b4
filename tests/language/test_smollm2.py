"""The real chat model, against `transformers`."""

import huggingface_hub
import pytest
import torch
import transformers
from torch.testing import assert_close

from course_lib import TextGenerator
from course_lib.fast import language_model as fast
from course_lib.model import variants

pytestmark = pytest.mark.slow
NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
QUESTIONS = [
    "What is the capital of France?",
    "Name a colour.",
    "Write one line about the sea, 海.",
]
TALKS = [[{"role": "user", "content": question}] for question in QUESTIONS]


@pytest.fixture(scope="module")
def folder():
    weights = huggingface_hub.try_to_load_from_cache(NAME, "model.safetensors")
    if not isinstance(weights, str):
        pytest.skip(f"needs the real weights: course chat --model {NAME} Hello")
    return weights.removesuffix("model.safetensors")


@pytest.fixture(scope="module")
def ours(folder):
    return TextGenerator.load(folder)


@pytest.fixture(scope="module")
def theirs(folder):
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    return model, transformers.AutoTokenizer.from_pretrained(folder)


@torch.no_grad()
def test_logits(ours, theirs):
    tokens = torch.tensor([ours.template.encode(TALKS[0])])
    expected = theirs[0](tokens).logits
    assert_close(ours.model(tokens), expected, atol=1e-4, rtol=0)
    assert_close(ours.model.output(fast.states(ours.model, tokens)), expected[0], atol=1e-4, rtol=0)


def test_greedy_chat_with_and_without_the_cache_alone_and_in_a_batch(ours, theirs):
    (model, tokenizer), expected = theirs, []
    for talk in TALKS:
        ids = tokenizer.apply_chat_template(talk, add_generation_prompt=True)["input_ids"]
        output = model.generate(torch.tensor([ids]), max_new_tokens=9, do_sample=False)
        expected.append(tokenizer.decode(output[0, len(ids) :], skip_special_tokens=True))
    assert "Paris" in expected[0]
    assert [ours.chat(talk, 9, temperature=0) for talk in TALKS] == expected
    assert ours.chat(TALKS, 9, temperature=0) == expected
    assert ours.chat(TALKS, 9, temperature=0, tuned=False) == expected
    assert ours.chat(TALKS, 9, temperature=0, cache=False) == expected
    assert ours.chat(TALKS[0], 9, temperature=0, cache=False, tuned=False) == expected[0]


def test_a_sabotaged_block_changes_the_answer(ours):
    right = ours.with_block("rotate", variants.rotate)
    assert "Paris" in right.chat(TALKS[0], 9, temperature=0)
    wrong = ours.with_block("rotate", lambda x, position, base: x)
    assert "Paris" not in wrong.chat(TALKS[0], 9, temperature=0)


def test_it_opens_by_name_with_no_network(folder):
    assert TextGenerator.load(NAME).stop_ids == [2]
