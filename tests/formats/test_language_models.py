"""A stopped `pretrain` and a stopped `finetune`, in format 1. They must open for ever, as they are.

Each is at step 4 of 8. adapter-1 was trained on gpt-1 as it stands.
"""

import shutil
from pathlib import Path

import pytest

from course_lib import TextGenerator
from course_lib.language import Text, finetune, pretrain, score_text

HERE = Path(__file__).parent
TEXT = Text(["The cat sat on the mat.\nThe dog lay by the log.\n" * 120])
SIZES = {"vocab_size": 264, "d_model": 4, "d_ff": 4, "decoder_layers": 1, "max_positions": 32}
EXAMPLES = [{"prompt": "Who sat?", "completion": "The cat."}]
OPTIONS = {"resume": True, "device": "cpu", "verbose": False}


def gpt_in(folder):
    return pretrain(TEXT, folder, changes=SIZES | {"steps": 8}, **OPTIONS)


def adapter_in(folder):
    changes = {"steps": 8, "peak_rate": 0.05}
    return finetune(folder.with_name("gpt-1"), EXAMPLES, folder, rank=2, changes=changes, **OPTIONS)


def bits(generator):
    return score_text(generator, Text(["The cat lay."])).bits_per_byte


@pytest.mark.parametrize(
    ("name", "resume", "as_stored", "if_never_stopped"),
    [("gpt-1", gpt_in, 6.3600, 6.2541), ("adapter-1", adapter_in, 6.0942, 5.8541)],
)
def test_it_opens_and_resumes(tmp_path, name, resume, as_stored, if_never_stopped):
    for each in ("gpt-1", "adapter-1"):
        shutil.copytree(HERE / each, tmp_path / each)
    assert bits(TextGenerator.load(tmp_path / name)) == pytest.approx(as_stored, abs=1e-3)
    trained = resume(tmp_path / name)
    assert [start["from_step"] for start in trained.history["hardware"]] == [0, 4]
    assert bits(trained.generator) == pytest.approx(if_never_stopped, abs=1e-3)
