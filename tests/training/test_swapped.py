"""Training a model that has a swapped block."""

import signal

import pytest
import torch
from torch.testing import assert_close

from course_lib import CourseError, Translator, scaled_dot_product_attention, swap_block, train


@pytest.fixture
def run(small_corpus, small_recipe, tmp_path):
    recipe = small_recipe.changed(steps=6, checkpoints=2, average_last=2, consistency=0.0)

    def run(out=tmp_path, **options):
        return train(small_corpus, recipe, out, verbose=False, device="cpu", **options).translator

    return run


def attending_with(attend):
    return lambda model: swap_block(model, "scaled_dot_product_attention", attend)


def frozen_queries(query, key, value, mask=None):
    """The right output, but no gradient for the queries."""
    return scaled_dot_product_attention(query.detach(), key, value, mask)


def test_gradients_go_through_the_swapped_block(run):
    fresh = {}

    def swap(model):
        fresh.update({name: weight.clone() for name, weight in model.named_parameters()})
        return attending_with(frozen_queries)(model)

    trained = dict(run(swap=swap).model.named_parameters())
    unmoved = {name for name in fresh if torch.allclose(fresh[name], trained[name], atol=1e-7)}
    matrices = {name for name in unmoved if name.endswith(".weight")}
    assert len(matrices) == 3 and all(name.endswith("query.weight") for name in matrices)


def test_a_swapped_run_resumes_to_the_same_weights(run):
    calls = []  # which the run itself changes

    def pressing_ctrl_c(*inputs):
        calls.append(None)
        if len(calls) == 4:  # in the second step
            signal.raise_signal(signal.SIGINT)
        return frozen_queries(*inputs)

    with pytest.raises(KeyboardInterrupt):
        run(swap=attending_with(pressing_ctrl_c))
    with pytest.raises(CourseError, match="swapped=True, not False"):
        run(resume=True)
    resumed = run(swap=attending_with(pressing_ctrl_c), resume=True)
    unbroken = run(out=None, swap=attending_with(frozen_queries))
    assert_close(resumed.model.state_dict(), unbroken.model.state_dict(), atol=0, rtol=0)


def test_a_swapped_run_leaves_no_earlier_model_to_pass_for_its_own(run, tmp_path):
    run()
    run(swap=attending_with(frozen_queries), overwrite=True)
    stored = {file.name for file in tmp_path.glob("[!.]*")}
    assert stored == {"checkpoint.safetensors", "history.json"}
    with pytest.raises(CourseError, match=r"config\.json"):
        Translator.load(tmp_path)


@pytest.mark.parametrize(
    "other",
    [
        attending_with(scaled_dot_product_attention),
        lambda model: swap_block(model, "LayerNorm", torch.nn.Identity),
    ],
)
def test_another_swap_does_not_get_the_run(run, other):
    run(swap=attending_with(frozen_queries))
    with pytest.raises(CourseError, match="another swap"):
        run(swap=other, resume=True)
