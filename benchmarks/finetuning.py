"""What do ten minutes of `course finetune` gain over prompting, and in how much memory?

Run it on an idle machine that has Linux. The model learns to translate Multi30k's training
captions, and is scored on the first of its validation captions, which the run never sees.
"""

import json
import resource
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import click
import sacrebleu
from records import record

from course_lib import TextGenerator, load_corpus
from course_lib.data import Pair

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SYSTEM = {"role": "system", "content": "Translate into German."}
SCORED, SHOTS, BATCH, MAX_TOKENS = 200, 4, 20, 64


@click.command(help=__doc__)
@click.option("--minutes", default=10.0)
@click.option("--out", type=click.Path(path_type=Path), default="runs/finetuning")
@click.option("--record", "keep", is_flag=True, help="Write book/results/finetuning.json.")
def main(minutes: float, out: Path, keep: bool) -> None:
    corpus, data, adapter = load_corpus("multi30k"), out / "examples.jsonl", out / "adapter"
    out.mkdir(parents=True, exist_ok=True)
    rows = [json.dumps({"messages": [SYSTEM, *turns(pair)]}) for pair in corpus.train]
    data.write_text("\n".join(rows), encoding="utf-8")
    command = (
        f"-m course_lib finetune --model {MODEL} --device cpu --overwrite --max-minutes {minutes}"
    )
    start = time.monotonic()
    subprocess.run([sys.executable, *command.split(), "--data", data, "--out", adapter], check=True)
    seconds = time.monotonic() - start
    history = json.loads((adapter / "history.json").read_bytes())
    before, pairs = TextGenerator.load(MODEL), corpus.val[:SCORED]
    figures = {
        "model": MODEL,
        "minutes": minutes,
        "seconds": seconds,
        "gigabytes": resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e9,
        "steps": history["train"][-1]["step"],
        "answer_tokens": history["train"][-1]["tokens"],
        "seed": history["settings"]["seed"],
        "scored": SCORED,
        "shots": SHOTS,
        "zero_shot": score(before, pairs, []),
        "few_shot": score(before, pairs, corpus.train[:SHOTS]),
        "tuned": score(TextGenerator.load(adapter), pairs, []),
    }
    click.echo(json.dumps(figures, indent=2))
    if keep:
        record("finetuning", "python benchmarks/finetuning.py", figures)


def turns(pair: Pair) -> list[dict[str, str]]:
    return [{"role": "user", "content": pair.source}, {"role": "assistant", "content": pair.target}]


def score(generator: TextGenerator, pairs: list[Pair], shots: list[Pair]) -> dict[str, Any]:
    pairs = sorted(pairs, key=lambda pair: len(pair.source))  # so that a batch ends together
    opening = [SYSTEM, *(turn for shot in shots for turn in turns(shot))]
    talks, answers = [[*opening, turns(pair)[0]] for pair in pairs], []
    for start in range(0, len(talks), BATCH):
        answers += generator.chat(talks[start : start + BATCH], MAX_TOKENS, temperature=0)
    references = [[pair.target for pair in pairs]]
    return {
        "chrf": sacrebleu.corpus_chrf(answers, references).score,
        "bleu": sacrebleu.corpus_bleu(answers, references).score,
    }


if __name__ == "__main__":
    main()
