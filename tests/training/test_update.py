"""One update: the same however it is divided, and fit for a GPU."""

import copy
import sys

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from course_lib import Recipe, Transformer, preset
from course_lib.data import Batch
from course_lib.training.memory import suitable_pass_tokens
from course_lib.training.translation_loss import TranslationLoss
from course_lib.training.update import Updater

LENGTHS = [(5, 4), (2, 9), (19, 1), (1, 3), (7, 7), (3, 3)]
MODERN = {"positions": "rotary", "norm": "rms", "activation": "swiglu", "key_value_heads": 1}


def flat(model):
    return torch.cat([weight.detach().flatten() for weight in model.parameters()])


@pytest.mark.parametrize("pass_tokens", [4096, 20, 1])
def test_updates_equal_a_textbook_loop_in_any_number_of_passes(make_model, make_pairs, pass_tokens):
    ours, pairs = make_model().double(), make_pairs(LENGTHS)
    theirs, batch = copy.deepcopy(ours), Batch.from_pairs(pairs)
    updater = Updater(ours, Recipe(), pass_tokens=pass_tokens)
    adam = torch.optim.Adam(theirs.parameters(), 0.01, (0.9, 0.98), 1e-9)
    for _ in range(3):
        logits = theirs(batch.source, batch.target_input).mT
        loss = F.cross_entropy(logits, batch.target_output, ignore_index=0, label_smoothing=0.1)
        adam.zero_grad(), loss.backward(), adam.step()
        assert_close(updater.update(pairs, 0.01) / batch.target_output.count_nonzero(), loss)
    assert_close(flat(ours), flat(theirs))


class SameDevice(TorchDispatchMode):
    """Fails, as a GPU would, on an operation that mixes devices."""

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        tensors = [t for t in tree_leaves((args, kwargs)) if isinstance(t, torch.Tensor) and t.ndim]
        assert len({tensor.device for tensor in tensors}) <= 1, f"{function} mixes devices"
        return function(*args, **(kwargs or {}))


@pytest.fixture
def on_meta(monkeypatch):
    """Meta tensors have no values, so anything that would wait for a GPU's answer raises."""
    monkeypatch.setattr(
        sys.modules["torch.optim.adam"], "_device_dtype_check_for_fused", lambda *_: None
    )
    with SameDevice():
        yield


@pytest.mark.parametrize("tuned", [True, False])
@pytest.mark.parametrize("variant", [{}, {"positions": "learned"}, MODERN], ids=str)
@pytest.mark.slow
def test_a_step_leaves_nothing_on_the_host_and_reads_nothing_back(
    make_model, make_pairs, on_meta, tuned, variant
):
    model = make_model(**variant, dropout=0.1, attention_dropout=0.1)
    with torch.device("meta"):
        model = Transformer(model.config)
    objective = TranslationLoss(model, 0.1, consistency=1.0, tuned=tuned)
    updater = Updater(objective, Recipe(optimiser="muon"), pass_tokens=60)
    for _ in range(2):
        assert updater.update(make_pairs(LENGTHS), 0.01).is_meta
    assert all(optimiser.state for optimiser in updater.optimisers)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("tuned", [True, False])
@pytest.mark.parametrize("precision", [torch.bfloat16, torch.float16])
def test_the_modern_parts_in_16_bits(make_model, make_pairs, precision, tuned):
    low, full = (
        Updater(TranslationLoss(make_model(**MODERN), 0.1, tuned=tuned), Recipe(), precision=each)
        for each in (precision, torch.float32)
    )
    assert_close(*(u.update(make_pairs(LENGTHS), 0.01) for u in (low, full)), rtol=0.01, atol=0)


def test_that_check_does_catch_a_stray_and_a_read(on_meta):
    on_device = torch.ones(2, 2, device="meta")
    with pytest.raises(AssertionError, match="mixes devices"):
        on_device @ torch.ones(2, 2)
    with pytest.raises(RuntimeError):
        on_device.sum().item()


@pytest.mark.parametrize("optimiser", ["adam", "muon"])
def test_float16_skips_an_overflow_lowers_the_scale_and_learns(make_model, make_pairs, optimiser):
    model, pairs = make_model(), make_pairs(LENGTHS)
    reference = copy.deepcopy(model)
    recipe = Recipe(optimiser=optimiser, weight_decay=0.1)
    updater, start = Updater(model, recipe, precision=torch.float16), flat(model)
    updater.scaler = torch.GradScaler("cpu", init_scale=2.0**40, backoff_factor=2.0**-30)
    updater.update(pairs, 0.01)
    assert torch.equal(flat(model), start) and updater.scaler.get_scale() == 2**10
    in_float32 = Updater(reference, recipe)
    for _ in range(5):
        loss, expected = updater.update(pairs, 0.01), in_float32.update(pairs, 0.01)
    assert_close(loss, expected, rtol=0.01, atol=0)
    assert F.cosine_similarity(flat(model) - start, flat(reference) - start, dim=0) > 0.95


def test_passes_shrink_with_the_model_and_grow_with_the_gpu(monkeypatch):
    def tokens(name, gigabytes):
        monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (gigabytes * 2**30, 0))
        with torch.device("meta"):
            model = Transformer(preset(name).model)
        return suitable_pass_tokens(model, torch.device("cuda"))

    assert 1000 < tokens("big", 15) < tokens("base", 15) < 25_000 < tokens("base", 80)


@pytest.mark.parametrize("name", ["base", "big"])
@pytest.mark.slow
def test_the_papers_models_take_a_step_at_full_size(name, make_pairs):
    recipe, pairs = preset(name), make_pairs([(7, 6), (4, 5)], vocab_size=37_000)
    model = Transformer(recipe.model).eval()  # no dropout, so that the two losses compare
    updater = Updater(model, recipe)
    before = updater.update(pairs, rate=1e-5)
    with torch.no_grad():
        assert updater.objective(pairs) < before - 1
