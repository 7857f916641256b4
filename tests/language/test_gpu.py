"""Run with `pytest -m gpu` on a machine that has one."""

import pytest
import torch
from torch.testing import assert_close

from course_lib import TextGenerator
from course_lib.language import (
    finetune,
    pretrain,
    score_text,
    train_on_preferences,
    train_on_rewards,
)

pytestmark = pytest.mark.gpu
PRECISIONS = ["float32", "float16", "bfloat16"]
QUESTIONS = ["A dog runs.", "Why?"]


@pytest.mark.parametrize("path", [{}, {"tuned": False}, {"cache": False}], ids=str)
def test_chat_is_as_on_the_cpu(llama, llama_folder, path):
    found = TextGenerator.load(llama_folder, "cuda").chat(QUESTIONS, 9, temperature=0, **path)
    assert found == llama.chat(QUESTIONS, 9, temperature=0)


@pytest.mark.parametrize("tuned", [True, False])
@pytest.mark.parametrize("precision", PRECISIONS)
def test_pretraining(story, tiny, tmp_path, precision, tuned):
    options = tiny | {"device": "cuda", "precision": precision, "tuned": tuned}
    trained = pretrain(story, tmp_path, **options)
    losses = [entry["loss"] for entry in trained.history["validation"]]
    assert losses[-1] < losses[0]
    here, there = (score_text(x, story) for x in (trained.generator, TextGenerator.load(tmp_path)))
    assert here.bits_per_byte == pytest.approx(there.bits_per_byte, rel=1e-3)


ROWS = [
    {"prompt": f"Say {n}", "completion": "a", "chosen": "a", "rejected": "b"} for n in range(60)
]
TUNINGS = {
    "adapter": lambda model, **x: finetune(model, ROWS, **x),
    "full": lambda model, **x: finetune(model, ROWS, full=True, **x),
    "merged": lambda model, **x: finetune(model, ROWS, merge=True, **x),
    "preferences": lambda model, **x: train_on_preferences(model, ROWS, **x),
    "rewards": lambda model, **x: train_on_rewards(
        model, ROWS, lambda _, a: len(a), max_tokens=4, **x
    ),
}


@pytest.mark.parametrize("kind", TUNINGS)
@pytest.mark.parametrize("precision", PRECISIONS)
def test_tuning(llama, tmp_path, precision, kind):
    options = {"device": "cuda", "precision": precision, "changes": {"steps": 8}, "verbose": False}
    tuned, tokens = TUNINGS[kind](llama, out=tmp_path, **options).generator, torch.arange(9)[None]
    with torch.no_grad():
        stored = TextGenerator.load(tmp_path).model(tokens)
        assert_close(tuned.model(tokens.to("cuda")).cpu(), stored, atol=1e-3, rtol=0)
        assert not torch.equal(stored, llama.model(tokens))
