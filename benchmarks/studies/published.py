"""GPT-2 and BERT in our blocks, beside the `transformers` library. This downloads 800 MB."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch

from course_lib.conversion import load_gpt2, load_masked_bert, load_tokenizer
from course_lib.data import pad, sample_captions
from course_lib.layouts import generate
from studies.job import Job, count_parameters

GPT2, BERT = "distilbert/distilgpt2", "google-bert/bert-base-uncased"
PROMPT = "Two dogs are playing in the"
GAPS = [
    "Two dogs are playing in the [MASK].",
    "The [MASK] is barking at the postman.",
    "The [MASK] is landing at the airport.",
]
SENTENCES, NEW_TOKENS = 16, 30


def jobs() -> list[Job]:
    return [Job("gpt2", {"model": GPT2}, gpt2), Job("bert", {"model": BERT}, bert)]


@torch.no_grad()
def gpt2(seed: int, folder: Path) -> dict[str, Any]:
    import transformers  # slow to import, and no other study needs it

    ours, tokenizer = load_gpt2(GPT2), load_tokenizer(GPT2)
    theirs: Any = transformers.AutoModelForCausalLM.from_pretrained(GPT2)
    tokens, real = captions(tokenizer)
    difference = ours(tokens, real) - theirs(tokens, attention_mask=real.long()).logits
    prompt = tokenizer.encode(PROMPT).ids
    greedy = generate(ours, prompt, NEW_TOKENS, temperature=0)
    their_greedy = theirs.generate(torch.tensor([prompt]), max_new_tokens=NEW_TOKENS)
    sampled = [generate(ours, prompt, NEW_TOKENS, top_p=0.8, seed=n) for n in range(3)]
    return {
        "transformers": version("transformers"),
        "parameters": count_parameters(ours),
        "sentences": SENTENCES,
        "largest_difference": difference[real].abs().max().item(),
        "prompt": PROMPT,
        "greedy": tokenizer.decode(greedy),
        "their_greedy": tokenizer.decode(their_greedy[0, len(prompt) :].tolist()),
        "top_p_samples": [tokenizer.decode(ids) for ids in sampled],
    }


@torch.no_grad()
def bert(seed: int, folder: Path) -> dict[str, Any]:
    import transformers

    ours, tokenizer = load_masked_bert(BERT), load_tokenizer(BERT)
    theirs = transformers.AutoModel.from_pretrained(BERT)
    tokens, real = captions(tokenizer)
    difference = ours.encoder(tokens) - theirs(tokens, attention_mask=real.long()).last_hidden_state

    def fill(text: str) -> dict[str, float]:
        ids = tokenizer.encode(text).ids
        logits = ours(torch.tensor([ids]))[0, ids.index(ours.encoder.special_tokens.mask)]
        chances, best = (each.tolist() for each in logits.softmax(dim=-1).topk(3))
        return {tokenizer.decode([i]): round(p, 3) for i, p in zip(best, chances, strict=True)}

    return {
        "transformers": version("transformers"),
        "parameters": count_parameters(ours.encoder),
        "sentences": SENTENCES,
        "largest_difference": difference[real].abs().max().item(),
        "gaps": {text: fill(text) for text in GAPS},
    }


def captions(tokenizer: Any) -> tuple[torch.Tensor, torch.Tensor]:
    """A padded batch, and which of its tokens are real."""
    rows = [tokenizer.encode(pair.source).ids for pair in sample_captions()[:SENTENCES]]
    return pad(rows), pad([[1] * len(row) for row in rows]).bool()
