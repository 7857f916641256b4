import pytest
import torch

from course_lib.training import device_check, self_test
from course_lib.training.device_check import Trial

GOOD = Trial("a device", 5.0, 2.0, 1000.0)


@pytest.mark.slow
def test_with_no_gpu_it_says_that_only_the_cpu_passed(monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    result = self_test()
    assert result.passed and "target tokens a second" in result.message
    assert result.message.endswith("\nNo GPU was tested. Training works on the CPU.")


@pytest.mark.parametrize(
    ("mixed", "full", "verdict"),
    [
        (Trial("", 5.0, 2.1, 1.0), GOOD, "works on this GPU"),
        (Trial(""), GOOD, "precision='float32'"),
        (Trial("", 5.0, 3.0, 1.0), GOOD, "precision='float32'"),
        (Trial(""), Trial("", 5.0, 4.9, 1.0), "device='cpu'"),
    ],
)
def test_the_advice_fits_what_went_wrong_on_a_gpu(monkeypatch, mixed, full, verdict):
    trials = {("cpu", "float32"): GOOD, ("cuda", "float16"): mixed, ("cuda", "float32"): full}
    monkeypatch.setattr(device_check, "choose_device", torch.device)
    monkeypatch.setattr(device_check, "load_corpus", lambda _: None)
    monkeypatch.setattr(device_check, "_trial", lambda _, where, kind: trials[where.type, kind])
    result = self_test("cuda", "float16")
    assert verdict in result.message and result.passed == (verdict == "works on this GPU")
