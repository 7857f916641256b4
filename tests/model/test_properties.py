"""What must hold for any input, and the inputs that have broken other implementations."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from course_lib import (
    CourseError,
    attention_weights,
    padding_mask,
    scaled_dot_product_attention,
)
from course_lib.data import pad

sentences = st.lists(st.integers(1, 22), min_size=1, max_size=9)


@given(sentences, sentences, sentences, sentences, st.booleans())
def test_the_future_changes_nothing_before_it(make_model, source, start, end, other, pre_norm):
    model = make_model(pre_norm=pre_norm)
    first, second = (model(pad([source]), pad([start + rest])) for rest in (end, other))
    assert_close(first[:, : len(start)], second[:, : len(start)], atol=1e-4, rtol=0)
    if end[0] != other[0]:
        assert not torch.allclose(first[:, len(start)], second[:, len(start)], atol=1e-4)


@given(sentences, sentences, st.integers(0, 5), st.integers(0, 5), st.booleans())
def test_padding_changes_nothing(make_model, source, target, more_source, more_target, pre_norm):
    model = make_model(pre_norm=pre_norm, vocab_size=24, pad_id=23)
    padded = model(pad([source + [23] * more_source]), pad([target + [23] * more_target]))
    assert_close(padded[:, : len(target)], model(pad([source]), pad([target])), atol=1e-4, rtol=0)


@given(st.permutations(range(6)), st.booleans())
def test_without_positions_the_encoder_ignores_order(make_model, order, pre_norm):
    encoder, x = make_model(pre_norm=pre_norm).encoder, torch.randn(2, 6, 12)
    assert_close(encoder(x[:, order]), encoder(x)[:, order])


@pytest.mark.parametrize("positions", ["sinusoidal", "learned"])
def test_with_positions_order_matters(make_model, positions):
    model, source = make_model(positions=positions), torch.tensor([[4, 5, 6]])
    assert not torch.allclose(model.encode(source.flip(1))[0].flip(1), model.encode(source)[0])


def test_a_query_with_no_key_gets_zeros_and_finite_gradients():
    x = torch.randn(4, 5, 6, requires_grad=True)
    mask = padding_mask(pad([[1] * length for length in (5, 4, 1, 0)]), pad_id=0)
    output, weights = scaled_dot_product_attention(x, x, x, mask)
    output.square().sum().backward()
    assert not output[3].any() and not weights[3].any()
    assert_close(weights[:3].sum(dim=-1), torch.ones(3, 5))
    assert x.grad.isfinite().all()


def test_a_batch_with_an_empty_row_has_finite_gradients(make_model):
    model, tokens = make_model(), pad([[4] * length for length in (5, 4, 1, 0)])
    model(tokens, tokens).sum().backward()
    assert all(weight.grad.isfinite().all() for weight in model.parameters())


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_masks_work_in_half_precision(make_model, dtype):
    model, tokens = make_model(), pad([[4, 5, 6, 7], [8], []])
    expected = model(tokens, tokens)
    logits = model.to(dtype)(tokens, tokens)
    assert logits.dtype == dtype
    assert_close(logits.float(), expected, atol=0.15, rtol=0)


def test_scores_that_overflow_float16_before_scaling_still_work():
    x = torch.full((2, 64), 40.0, dtype=torch.float16)  # each product is 102,400
    assert scaled_dot_product_attention(x, x, x)[1].tolist() == [[0.5, 0.5]] * 2


def test_an_odd_width_with_free_head_widths(make_model):
    model = make_model(d_model=29, heads=4, d_k=5, d_v=9)
    attention = model.encoder.layers[0].self_attention
    assert (attention.key.out_features, attention.value.out_features) == (20, 36)
    assert model(pad([[4, 5, 6]]), pad([[2, 7]])).shape == (1, 2, 23)


def test_sinusoids_have_no_length_limit_and_learned_positions_state_theirs(make_model):
    long, short = torch.full((1, 600), 4), torch.full((1, 2), 4)
    assert make_model(max_positions=8)(long, short).isfinite().all()
    with pytest.raises(CourseError, match=r"600 tokens.*only 8 positions"):
        make_model(positions="learned", max_positions=8)(long, short)


@pytest.mark.parametrize("setting", ["dropout", "attention_dropout"])
def test_dropout_acts_only_in_training(make_model, setting):
    model, tokens = make_model(**{setting: 0.5}), pad([[4, 5, 6, 7]])
    assert torch.equal(model(tokens, tokens), model(tokens, tokens))
    model.train()
    assert not torch.equal(model(tokens, tokens), model(tokens, tokens))


def test_tying_shares_one_matrix_three_ways(make_model):
    def matrices(model):
        parts = (model.source_embedding, model.target_embedding, model.output)
        return {id(part.weight) for part in parts}

    assert len(matrices(make_model())) == 1
    assert len(matrices(make_model(tie_embeddings=False))) == 3


def test_every_heads_weights_can_be_read_out(make_model):
    model = make_model()
    source, target = pad([[4, 5, 6, 7, 8, 9, 3], [4, 3]]), pad([[2, 4, 5, 6, 7], [2, 8]])
    weights = attention_weights(model, source, target)
    assert weights.encoder.shape == (2, 2, 3, 7, 7)
    assert weights.decoder.shape == (2, 3, 3, 5, 5)
    assert weights.cross.shape == (2, 3, 3, 5, 7)
    assert not weights.decoder.triu(1).any() and not weights.cross[1, ..., 2:].any()
    x = model.source_positions(model.source_embedding(source))
    _, first_layer = model.encoder.layers[0].self_attention(x, x, padding_mask(source, 0))
    assert_close(weights.encoder[:, 0], first_layer)
    assert not any(module._forward_hooks for module in model.modules())
