import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.testing import assert_close

import course_lib
from course_lib import CourseError, swap_block
from course_lib.data import pad
from course_lib.fast.eligibility import is_unmodified
from course_lib.model import variants
from course_lib.model.swap import FUNCTIONS, MODULES

BATCH = pad([[4, 5, 6, 3], [7, 3]]), pad([[2, 8, 9], [2, 10]])

# As a student writes them: with the exercise's arguments and no others.
RIGHT = {
    "scaled_dot_product_attention": lambda q, k, v, mask=None: (
        F.scaled_dot_product_attention(q, k, v, mask),
        course_lib.scaled_dot_product_attention(q, k, v, mask)[1],
    ),
    "causal_mask": lambda length: torch.ones(length, length).tril().bool(),
    "padding_mask": lambda tokens, pad_id: tokens[:, None] != pad_id,
    "sinusoidal_positions": lambda length, width: course_lib.sinusoidal_positions(length, width),
    "layer_norm": lambda x, gain, bias, eps: F.layer_norm(x, gain.shape, gain, bias, eps),
    "rotate": lambda x, position, base: variants.rotate(x, position, base),
}
SETTINGS_THAT_HAVE = {
    "LearnedPositions": {"positions": "learned"},
    "rotate": {"positions": "rotary", "d_k": 6},
    "RMSNorm": {"norm": "rms"},
    "SwiGLU": {"activation": "swiglu"},
    "GroupedQueryAttention": {"key_value_heads": 1},
}


def damage(result):
    if isinstance(result, tuple):
        return damage(result[0]), result[1]
    return torch.ones_like(result) if result.dtype == torch.bool else result.flip(-1)


def students_version(name, change):
    if name in FUNCTIONS:
        return lambda *args: change(RIGHT[name](*args))

    class Mine(getattr(variants if name in variants.__all__ else course_lib, name)):
        def forward(self, *args):
            return change(super().forward(*args))

    return Mine


@pytest.mark.parametrize("name", [*FUNCTIONS, *MODULES])
def test_a_right_block_changes_nothing_and_a_sabotaged_one_changes_the_logits(make_model, name):
    usual = {"activation": "gelu", "d_k": 5, "pre_norm": True}
    model = make_model(**usual | SETTINGS_THAT_HAVE.get(name, {}))
    expected = model(*BATCH)
    right = swap_block(model, name, students_version(name, lambda result: result))
    assert_close(right(*BATCH), expected)
    assert right.output.weight is right.source_embedding.weight is right.target_embedding.weight
    assert not is_unmodified(right)
    # Flipping queries and keys alike would leave their products as they were.
    wrong = swap_block(
        model, name, students_version(name, torch.abs if name == "rotate" else damage)
    )
    assert (wrong(*BATCH) - expected).abs().max() > 1e-2
    assert torch.equal(model(*BATCH), expected) and is_unmodified(model)


def test_a_swap_can_be_limited_to_one_part(make_model):
    model = make_model(decoder_layers=11)
    swapped = swap_block(model, "FeedForward", nn.Identity, within="decoder.layers.1")
    changed = [n for n, m in swapped.named_modules() if isinstance(m, nn.Identity) and "feed" in n]
    assert changed == ["decoder.layers.1.feed_forward"]


def test_a_swapped_attention_still_gets_its_dropout(make_model):
    name = "scaled_dot_product_attention"
    model = swap_block(make_model(attention_dropout=0.5), name, RIGHT[name]).train()
    assert not torch.equal(model(*BATCH), model(*BATCH))


def test_parameters_with_other_names_are_listed(make_model):
    class Mine(nn.Sequential):
        def __init__(self, d_model, d_ff):
            super().__init__(nn.Linear(d_model, d_ff), nn.Linear(d_ff, d_model))

    with pytest.raises(CourseError, match=r"lacks: expand.weight \(20, 12\).*0.weight"):
        swap_block(make_model(), "FeedForward", Mine)


def test_layers_that_pytorch_cannot_see_are_refused(make_model):
    class Mine(nn.Module):
        def __init__(self, config):
            super().__init__()
            self.layers = [course_lib.EncoderLayer(config) for _ in range(config.encoder_layers)]

    with pytest.raises(CourseError, match="plain list"):
        swap_block(make_model(), "Encoder", Mine)


@pytest.mark.parametrize("inner", ["scaled_dot_product_attention", "FeedForward", "layer_norm"])
def test_swapping_a_larger_block_keeps_the_swaps_inside_it(make_model, inner):
    model = swap_block(
        make_model(), inner, students_version(inner, damage), within="encoder.layers.1"
    )
    expected = model(*BATCH)
    for outer in ("MultiHeadAttention", "EncoderLayer", "Encoder"):
        model = swap_block(model, outer, students_version(outer, lambda result: result))
        assert_close(model(*BATCH), expected)


def test_a_block_can_be_swapped_twice(make_model):
    model = make_model()
    wrong = swap_block(model, "FeedForward", students_version("FeedForward", damage))
    assert_close(swap_block(wrong, "FeedForward", course_lib.FeedForward)(*BATCH), model(*BATCH))


@pytest.mark.parametrize(
    ("name", "replacement", "words"),
    [
        ("attention", print, "must be one of"),
        ("LearnedPositions", nn.Identity, "has no LearnedPositions"),
        ("FeedForward", nn.Identity(), "the class itself"),
        ("LayerNorm", course_lib.layer_norm, "subclass of nn.Module"),
        ("layer_norm", course_lib.LayerNorm, "a function"),
        ("causal_mask", None, "a function"),
    ],
)
def test_a_swap_that_cannot_work_says_why(make_model, name, replacement, words):
    with pytest.raises(CourseError, match=words):
        swap_block(make_model(), name, replacement)
