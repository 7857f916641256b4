"""These need a real NVIDIA GPU: pytest -m gpu"""

import signal

import pytest
import torch

from course_lib import Recipe, Translator, train
from course_lib.devices import choose_precision
from course_lib.training import self_test
from course_lib.training.translation_loss import TranslationLoss
from course_lib.training.update import Updater

pytestmark = pytest.mark.gpu
LENGTHS = [(5, 4), (2, 9), (19, 1), (1, 21)] * 4


@pytest.mark.parametrize("tuned", [True, False])
def test_gradients_equal_the_cpus(make_model, make_pairs, tuned):
    def gradients(device, tuned):
        model = make_model(d_model=48).to(device)
        loss = TranslationLoss(model, 0.1, tuned=tuned)(make_pairs(LENGTHS)) / 100
        return [g.cpu() for g in torch.autograd.grad(loss, list(model.parameters()))]

    torch.testing.assert_close(
        gradients("cuda", tuned), gradients("cpu", False), atol=1e-3, rtol=1e-3
    )


@pytest.mark.parametrize("precision", ["float32", "float16", "auto"])
def test_a_step_never_waits_for_the_gpu(make_model, make_pairs, precision):
    model = make_model(d_model=48, dropout=0.1).cuda().train()
    dtype = choose_precision(torch.device("cuda"), precision)
    updater = Updater(model, Recipe(optimiser="muon", consistency=1.0), precision=dtype)
    updater.update(make_pairs(LENGTHS), 0.01)  # the first step creates the optimisers' state
    torch.cuda.set_sync_debug_mode("error")
    try:
        loss = updater.update(make_pairs(LENGTHS), 0.01)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert loss.isfinite()


@pytest.mark.parametrize("precision", ["float16", "auto"])
def test_the_self_test_passes(precision):
    result = self_test("cuda", precision)
    assert result.passed, result.message


@pytest.mark.parametrize("beam", [1, 4])
def test_translations_equal_the_cpus(builtin, beam):
    sentences = [pair.source for pair in builtin.val[:30]]
    on_gpu, on_cpu = (Translator.pretrained(d).translate(sentences, beam) for d in ("cuda", "cpu"))
    assert on_gpu == on_cpu


@pytest.mark.parametrize(("first", "second"), [("cuda", "cpu"), ("cpu", "cuda"), ("cuda", "cuda")])
def test_a_run_resumes_on_another_device(small_corpus, small_recipe, tmp_path, first, second):
    def stop(history):
        if history["validation"] and history["validation"][-1]["step"] == 12:
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        train(small_corpus, small_recipe, tmp_path, device=first, on_progress=stop)
    result = train(small_corpus, small_recipe, tmp_path, device=second, resume=True)
    assert [entry["step"] for entry in result.history["validation"]] == [6, 12, 18, 24]
