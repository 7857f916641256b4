"""Real processes: killed without warning, and sharing a run through torchrun."""

import random
import subprocess
import sys
import time

import pytest
import torch
from safetensors.torch import load_file

from course_lib.training.checkpoint import CHECKPOINT, read_checkpoint

pytestmark = pytest.mark.slow

SMALL = "vocab_size=150 d_model=16 d_ff=24 encoder_layers=1 decoder_layers=1 warmup_steps=2"


@pytest.fixture
def arguments(small_corpus, tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
    for language, side in zip(("en", "de"), zip(*small_corpus.train, strict=True), strict=True):
        (tmp_path / f"train.{language}").write_text("\n".join(side), encoding="utf-8")

    def arguments(name, settings):
        changes = [f"--set={change}" for change in f"{SMALL} {settings}".split()]
        places = ["--corpus", str(tmp_path), "--out", str(tmp_path / name), "--device", "cpu"]
        return ["-m", "course_lib", "train", "--preset", "tiny", *places, *changes]

    return arguments


def finish(*command):
    result = subprocess.run([sys.executable, *command], capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stderr
    return result


def test_a_run_killed_at_random_moments_ends_as_an_unbroken_one(arguments, tmp_path):
    # A checkpoint at every step, so that a kill is likely to land in the middle of a save.
    settings = "steps=150 checkpoints=150 average_last=140 dropout=0.2 both_directions=0.5"
    finish(*arguments("unbroken", settings))
    folder, rng, reached = tmp_path / "killed", random.Random(0), 0
    command = [sys.executable, *arguments("killed", settings), "--resume"]

    def step():
        started = (folder / "checkpoint.safetensors").exists()
        return read_checkpoint(folder / CHECKPOINT).record["position"]["step"] if started else 0

    for _ in range(2):
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
            wanted = reached + rng.randint(10, 30)
            while process.poll() is None and step() < wanted:
                time.sleep(0.02)
            time.sleep(rng.uniform(0, 0.03))
            process.kill()
        reached = step()
        assert wanted <= reached < 150
    finish(*command[1:])
    weights = [load_file(tmp_path / name / "model.safetensors") for name in ("killed", "unbroken")]
    torch.testing.assert_close(*weights, atol=0, rtol=0)


TORCHRUN = ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]


# The second has one sentence a batch, which leaves a process with nothing to do.
@pytest.mark.parametrize("settings", ["batch_tokens=400", "batch_tokens=1 optimiser=adam"])
def test_two_processes_make_the_same_updates_as_one(arguments, tmp_path, settings):
    settings += " steps=3 checkpoints=1"
    finish(*arguments("one", settings))
    result = finish(
        *TORCHRUN, "--nproc-per-node=2", *arguments("two", settings), "--pass-tokens=100"
    )
    assert "2 processes" in result.stderr and result.stdout.split() == [str(tmp_path / "two")]
    one, two = (read_checkpoint(tmp_path / name / CHECKPOINT) for name in ("one", "two"))
    # A key's bias has no gradient but rounding error, which Adam blows up to a full step.
    names = [name for name in one.tensors if not name.endswith("key.bias")]
    torch.testing.assert_close(
        *({name: run.tensors[name] for name in names} for run in (one, two)), atol=2e-4, rtol=0
    )
    losses = [run.record["history"]["train"][-1]["loss"] for run in (one, two)]
    assert losses[0] == pytest.approx(losses[1], rel=1e-5)


def test_two_processes_share_one_clock(arguments, tmp_path):
    finish(*TORCHRUN, "--nproc-per-node=2", *arguments("timed", "steps=9"), "--max-minutes=0.02")
    position = read_checkpoint(tmp_path / "timed" / CHECKPOINT).record["position"]
    assert position["seconds"] >= 1.2 and position["checkpoints"] == 5


LANGUAGE_MODEL = """
import sys, torch
from course_lib import layouts, preset
recipe = preset("tiny").changed(vocab_size=16, d_model=8, d_ff=8, steps=4, warmup_steps=1)
sentences = [list(range(4, 4 + length)) for length in range(2, 12)]
torch.manual_seed(0)
model = layouts.MaskedLanguageModel(layouts.TextEncoder(recipe.model))
layouts.train_masked_model(model, sentences, recipe, rate=0.5, val=sentences, out=sys.argv[1])
"""


@pytest.mark.usefixtures("arguments")
def test_two_processes_share_any_other_task_too(tmp_path):
    (script := tmp_path / "train.py").write_text(LANGUAGE_MODEL)
    finish(str(script), str(tmp_path / "one"))
    finish(*TORCHRUN, "--nproc-per-node=2", str(script), str(tmp_path / "two"))
    one, two = (read_checkpoint(tmp_path / name / CHECKPOINT) for name in ("one", "two"))
    assert "2 processes" in two.record["history"]["hardware"][0]["description"]
    torch.testing.assert_close(one.tensors["losses"], two.tensors["losses"], atol=1e-3, rtol=0)
