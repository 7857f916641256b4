import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from course_lib import CourseError, TransformerConfig
from course_lib.layouts import LanguageModel, generate, next_token_probabilities


@pytest.fixture
def model():
    sizes = {"vocab_size": 6, "d_model": 8, "heads": 2, "d_ff": 8, "decoder_layers": 2}
    return LanguageModel(
        TransformerConfig(**sizes, positions="learned", max_positions=30, tie_embeddings=False)
    )


@given(st.sampled_from([0.3, 1.0, 2.0]), st.integers(1, 25), st.sampled_from([0.01, 0.5, 0.9, 1.0]))
def test_probabilities_against_transformers(temperature, top_k, top_p):
    import transformers

    expected = logits = 2 * torch.randn(5, 20, dtype=torch.float64)
    for warp in (
        transformers.TemperatureLogitsWarper(temperature),
        transformers.TopKLogitsWarper(top_k),
        transformers.TopPLogitsWarper(top_p),
    ):
        expected = warp(None, expected)
    assert_close(next_token_probabilities(logits, temperature, top_k, top_p), expected.softmax(-1))


@pytest.mark.parametrize("temperature", [0, 1e-30])
def test_a_temperature_near_zero_is_greedy(temperature):
    logits = torch.tensor([1.0, 3e10, -torch.inf])
    assert next_token_probabilities(logits, temperature).tolist() == [0, 1, 0]


def test_tokens_are_drawn_as_often_as_they_should_be(model):
    drawn = torch.tensor([generate(model, [2], 1, top_k=3, seed=n)[0] for n in range(400)])
    expected = next_token_probabilities(model.eval()(torch.tensor([[2]]))[0, 0], top_k=3)
    assert_close(drawn.bincount(minlength=6) / 400, expected, atol=0.08, rtol=0)


def test_a_seed_fixes_the_text_with_or_without_the_cache(model):
    text = generate(model, [2, 4], 29, seed=1)
    assert len(text) == 29 and model.training
    assert text == generate(model, [2, 4], 29, seed=1, cache=False)
    assert text != generate(model, [2, 4], 29, seed=2)
    assert generate(model, [2, 4], 29, seed=1, end_id=text[5]) == text[: text.index(text[5])]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"temperature": -1}, "temperature"),
        ({"top_p": 0}, "top_p"),
        ({"top_p": 90}, "at most 1"),
        ({"top_k": 0}, "top_k"),
        ({"prompt": []}, "start token"),
        ({"prompt": "A dog"}, "token ids"),
        ({"prompt": [6]}, "at most 5"),
    ],
)
def test_bad_settings(model, change, cause):
    with pytest.raises(CourseError, match=cause):
        generate(model, **{"prompt": [2], "max_tokens": 3} | change)


def test_a_text_that_outgrows_the_position_table_is_seen_through_a_window(model):
    text = [4, *generate(model, [4], 40, temperature=0)]
    assert text[-1] == model.eval()(torch.tensor([text[-30:-1]]))[0, -1].argmax()
