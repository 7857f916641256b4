"""The shipped Shakespeare model, and the figures that are quoted for language models."""

import json
import os
from pathlib import Path

import pytest

from course_lib import TextGenerator
from course_lib.data.downloads import cache_folder
from course_lib.language import score_text
from course_lib.language.generator import SHIPPED

ROOT = Path(__file__).parent.parent.parent


def recorded(name):
    return json.loads((ROOT / f"book/results/{name}.json").read_bytes())


def test_it_is_under_four_megabytes():
    assert sum(file.stat().st_size for file in SHIPPED.iterdir()) < 4_000_000


@pytest.mark.slow
def test_it_scores_what_its_card_says():
    folders = [cache_folder("shakespeare"), Path(os.environ.get("COURSE_DATA", ""), "shakespeare")]
    if not any((folder / "input.txt").is_file() for folder in folders):
        pytest.skip("needs Shakespeare: run `course evaluate --text shakespeare` once to fetch it")
    score = score_text(TextGenerator.pretrained(), "shakespeare")
    card = (SHIPPED / "README.md").read_text(encoding="utf-8")
    assert f"{score.nats_per_character:.2f} nats a character" in card
    assert f"{score.bits_per_byte:.2f} bits per byte" in card
    assert score.share_seen < 0.05


def test_the_readme_quotes_the_records():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    pretraining, chat, tuning = map(recorded, ("pretraining", "chat", "finetuning"))
    runs = [pretraining[name] for name in ("minutes_2", "minutes_3", "minutes_10", "nanogpt")]
    quoted = [
        *(f"{run['nats_per_character']:.3f}" for run in runs),
        *(f"{chat[name]:.1f} times" for name in ("against_transformers", "against_llama_cpp")),
        *(f"{tuning[name]['chrf']:.1f}" for name in ("few_shot", "tuned")),
    ]
    assert [figure for figure in quoted if figure not in readme] == []
