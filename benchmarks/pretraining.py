"""How low does `course pretrain shakespeare` get in a given time, beside nanoGPT's CPU recipe?

Run it on an idle machine. It scores the test split, so don't choose a recipe with it.
"""

import json
import math
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import click
import torch
import torch.nn.functional as F
import transformers
from records import record

from course_lib import TextGenerator
from course_lib.data.shakespeare import load_shakespeare
from course_lib.language import score_text

# As nanoGPT's README gives them for a computer with no GPU.
LAYERS, HEADS, WIDTH, CONTEXT, BATCH, STEPS, WARMUP = 4, 4, 128, 64, 12, 2000, 100


@click.command(help=__doc__)
@click.option("--minutes", default=[2, 3, 10], multiple=True)
@click.option("--out", type=click.Path(path_type=Path), default="runs/pretraining")
@click.option("--record", "keep", is_flag=True, help="Write book/results/pretraining.json.")
def main(minutes: list[int], out: Path, keep: bool) -> None:
    figures = {f"minutes_{limit}": ours(limit, out / str(limit)) for limit in minutes}
    figures["nanogpt"] = nanogpt_recipe()
    click.echo(json.dumps(figures, indent=2))
    if keep:
        record("pretraining", "python benchmarks/pretraining.py", figures, "transformers")


def ours(minutes: int, folder: Path) -> dict[str, Any]:
    command = f"-m course_lib pretrain shakespeare --device cpu --overwrite --max-minutes {minutes}"
    start = time.monotonic()
    subprocess.run([sys.executable, *command.split(), "--out", folder], check=True, stdout=2)
    seconds = time.monotonic() - start
    generator, history = (
        TextGenerator.load(folder),
        json.loads((folder / "history.json").read_bytes()),
    )
    score = score_text(generator, "shakespeare")
    return {
        "seconds": seconds,
        "nats_per_character": score.nats_per_character,
        "bits_per_byte": score.bits_per_byte,
        "parameters": sum(weight.numel() for weight in generator.model.parameters()),
        "steps": history["train"][-1]["step"],
        "seed": history["settings"]["seed"],
        "recipe": history["settings"]["recipe"],
    }


def nanogpt_recipe() -> dict[str, Any]:
    """Its sizes and its schedule, on characters, with the GPT-2 of `transformers`."""
    splits = load_shakespeare()
    ids = {letter: number for number, letter in enumerate(sorted(set(splits["train"])))}
    train, test = (torch.tensor([ids[x] for x in splits[name]]) for name in ("train", "test"))
    torch.manual_seed(0)
    sizes = {"n_layer": LAYERS, "n_head": HEADS, "n_embd": WIDTH, "n_positions": CONTEXT}
    rest = {"vocab_size": len(ids), "bos_token_id": 0, "eos_token_id": 0, "use_cache": False}
    config = {
        "activation_function": "gelu",
        "resid_pdrop": 0.0,
        "embd_pdrop": 0.0,
        "attn_pdrop": 0.0,
    }
    model = transformers.GPT2LMHeadModel(transformers.GPT2Config.from_dict(sizes | rest | config))
    groups = [
        {"params": [x for x in model.parameters() if x.ndim > 1], "weight_decay": 0.1},
        {"params": [x for x in model.parameters() if x.ndim == 1], "weight_decay": 0.0},
    ]
    optimiser = torch.optim.AdamW(groups, betas=(0.9, 0.99))

    def loss_of(windows: torch.Tensor) -> torch.Tensor:
        return F.cross_entropy(
            model(windows[:, :-1]).logits.flatten(0, 1), windows[:, 1:].flatten()
        )

    start = time.monotonic()
    for step in range(STEPS):
        fall = (1 + math.cos(math.pi * (step - WARMUP) / (STEPS - WARMUP))) / 2
        for group in optimiser.param_groups:
            group["lr"] = 1e-3 * (step + 1) / WARMUP if step < WARMUP else 1e-4 + 9e-4 * fall
        places = torch.randint(len(train) - CONTEXT, (BATCH, 1)) + torch.arange(CONTEXT + 1)
        loss_of(train[places]).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimiser.step()
        optimiser.zero_grad()
    seconds = time.monotonic() - start
    with torch.no_grad():
        windows = test.unfold(0, CONTEXT + 1, CONTEXT)
        nats = sum(float(loss_of(batch)) * len(batch) for batch in windows.split(64)) / len(windows)
    return {"seconds": seconds, "nats_per_character": nats, "parameters": model.num_parameters()}


if __name__ == "__main__":
    main()
