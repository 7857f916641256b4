import json
import re
import subprocess
import sys

import pytest
from click.testing import CliRunner
from safetensors.torch import load_file
from torch.testing import assert_close

from course_lib import TextGenerator
from course_lib.cli.main import main
from course_lib.language import Text, score_text

SMALL = "--set vocab_size=300 --set d_model=16 --set heads=2 --set decoder_layers=1 --set steps=8"


@pytest.fixture
def course(tmp_path, monkeypatch, story):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "story.txt").write_text(story.documents[0], encoding="utf-8")
    rows = [json.dumps({"prompt": f"Say {n}", "completion": "dog"}) for n in range(9)]
    (tmp_path / "examples.jsonl").write_text("\n".join(rows))

    def run(line, *more, typed=None, status=0):
        result = CliRunner().invoke(main, [*line.split(), *map(str, more)], input=typed)
        assert result.exit_code == status, (result.output, result.exception)
        return result

    return run


def test_the_five_commands_follow_on(course, story):
    assert course(f"pretrain story.txt --out gpt {SMALL}").stdout == "gpt\n"
    generator = TextGenerator.load("gpt")
    expected = "A dog" + generator.generate("A dog", 9, temperature=0) + "\n"
    greedy = "generate --model gpt --temperature 0 --max-tokens 9"
    assert course(greedy, "A dog").stdout == course(greedy, typed="A dog").stdout == expected

    scored = course("evaluate --model gpt --text story.txt")
    bits = score_text(generator, story).bits_per_byte
    assert re.search(rf"bits per byte +{bits:.3f}", scored.stdout) and "trained on" in scored.stderr
    assert json.loads(course("evaluate --model gpt --text story.txt --json").stdout)["bytes"] > 9999

    assert "no chat template" in course("chat --model gpt", status=1).stderr
    tune = "finetune --model gpt --data examples.jsonl --out tuned --full --set peak_rate=0.03"
    assert course(tune).stdout == "tuned\n"
    assert course("chat --model tuned", typed="Say 1\n\nSay 2\r\n").stdout == "dog\ndog\n"


def test_a_time_limit_ends_the_run(course, tmp_path):
    course("pretrain story.txt --out gpt --max-minutes 0.01 --set steps=1000000")
    assert TextGenerator.load("gpt").details.unfinished_at_step is None


def test_a_chat_remembers_its_earlier_turns(course, llama, llama_folder, monkeypatch):
    asked = []
    monkeypatch.setattr(
        TextGenerator,
        "stream_chat",
        lambda _, talk, *a, **k: asked.append([*talk]) or ["a\x1b", "b"],
    )
    said = course("chat --system Hush --model", llama_folder, typed="One\nZwölf\n").stdout
    assert said == "a\ufffdb\n" * 2
    assert [turn["content"] for turn in asked[1]] == ["Hush", "One", "a\x1bb", "Zwölf"]


def test_the_shipped_model_is_the_default_and_knows_english(course):
    assert course("generate --seed 0 --max-tokens 20", "ROMEO:").stdout.startswith("ROMEO:\n")
    line = "My lord, the king is come, and with him all his friends.\n"
    forwards, backwards = (
        score_text(TextGenerator.pretrained(), Text([x])) for x in (line, line[::-1])
    )
    assert forwards.bits_per_byte < 2.5 < 5 < backwards.bits_per_byte


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("pretrain missing.txt --out x", "no text at 'missing.txt'"),
        ("pretrain story.txt --out x --set heads", "NAME=VALUE"),
        ("generate --model runs/no/such Hi", "no model folder"),
        ("generate --top-p 2 Hi", "top_p"),
        ("evaluate --text story.txt --beam 2", "leave out beam=2"),
        ("evaluate --context 9", "--text"),
        ("finetune --model x --data examples.jsonl --out y --full --rank 2", "--rank or --full"),
    ],
)
def test_a_mistake_gets_a_line_or_two(course, line, cause):
    said = course(line, status=1).stderr
    assert cause in said and len(said.splitlines()) <= 2


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["pretrain", "finetune"])
def test_two_processes_learn_what_one_does(course, llama_folder, monkeypatch, kind):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
    line, weights = {
        "pretrain": (f"pretrain story.txt {SMALL} --set dropout=0", "model"),
        "finetune": (f"finetune --model {llama_folder} --data examples.jsonl", "adapter_model"),
    }[kind]
    course(f"{line} --device cpu --out one")
    torchrun = "-m torch.distributed.run --standalone --local-addr 127.0.0.1 --nproc-per-node 2"
    arguments = f"{torchrun} -m course_lib {line} --device cpu --out two".split()
    finished = subprocess.run([sys.executable, *arguments], capture_output=True, text=True)
    assert finished.stdout == "two\n", finished.stderr
    assert_close(
        *(load_file(f"{x}/{weights}.safetensors") for x in ("one", "two")), atol=2e-3, rtol=0
    )
