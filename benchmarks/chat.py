"""How fast is greedy chat in float32, beside `transformers` and llama.cpp?

Run it on an idle machine, with llama.cpp's `llama-bench` on the path.
"""

import json
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import click
import gguf
import torch
import transformers
from records import record

from course_lib import TextGenerator
from course_lib.conversion.llama_names import their_name
from course_lib.fast.language_model import states
from course_lib.layouts import LanguageModel

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TALK = [{"role": "user", "content": "Explain in detail why the sky is blue."}]
TOKENS, ROUNDS = 96, 3


@click.command(help=__doc__)
@click.option("--record", "keep", is_flag=True, help="Write book/results/chat.json.")
def main(keep: bool) -> None:
    if not shutil.which("llama-bench"):
        raise click.ClickException("Install llama.cpp, which conda-forge and Homebrew have.")
    ours, tokenizer = TextGenerator.load(MODEL), transformers.AutoTokenizer.from_pretrained(MODEL)
    theirs: Any = transformers.AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
    prompt = torch.tensor([ours.template.encode(TALK)])

    def by_transformers() -> Any:
        ids = theirs.generate(prompt, max_new_tokens=TOKENS, do_sample=False)[0, prompt.size(1) :]
        if len(ids) < TOKENS:
            raise click.ClickException("The answer ended early, so the rates would be wrong.")
        return tokenizer.decode(ids)

    expected = by_transformers()
    sides: dict[str, Callable[[], Any]] = {
        "ours": lambda: ours.chat(TALK, TOKENS, temperature=0),
        "plain": lambda: ours.chat(TALK, TOKENS, temperature=0, tuned=False),
        "transformers": by_transformers,
    }
    rates: dict[str, list[float]] = {name: [] for name in (*sides, "llama_cpp")}
    with tempfile.TemporaryDirectory() as folder:
        write_gguf(ours.model, file := Path(folder, "model.gguf"))
        for _ in range(ROUNDS):
            for name, side in sides.items():
                start = time.monotonic()
                if side() != expected:
                    raise click.ClickException(f"{name} gave another answer.")
                rates[name].append(TOKENS / (time.monotonic() - start))
            rates["llama_cpp"].append(TOKENS / llama_bench(file, prompt.size(1))["avg_ns"] * 1e9)
    speed = {name: median(each) for name, each in rates.items()}
    with torch.no_grad():
        logits, tuned = theirs(prompt).logits, ours.model.output(states(ours.model, prompt))
        differences = [float((each - logits).abs().max()) for each in (ours.model(prompt), tuned)]
    figures = {
        "model": MODEL,
        "prompt_tokens": prompt.size(1),
        "new_tokens": TOKENS,
        "rounds": ROUNDS,
        "threads": torch.get_num_threads(),
        "tokens_per_second": speed,
        "against_transformers": speed["ours"] / speed["transformers"],
        "against_llama_cpp": speed["ours"] / speed["llama_cpp"],
        "largest_logit_difference": differences[0],
        "largest_logit_difference_tuned": differences[1],
    }
    click.echo(json.dumps(figures, indent=2))
    if keep:
        record("chat", "python benchmarks/chat.py", figures, "transformers")


def llama_bench(file: Path, prompt_tokens: int) -> dict[str, Any]:
    """It reads and writes as many tokens, but random ones, so the file needs no tokenizer."""
    options = f"-p 0 -n 0 -pg {prompt_tokens},{TOKENS} -r 1 -t {torch.get_num_threads()} -o json"
    command = ["llama-bench", "-m", str(file), *options.split()]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)[0]


def write_gguf(model: LanguageModel, file: Path) -> None:
    """llama.cpp turns neighbouring columns, as we do, so the rows stay in our order."""
    config, writer = model.config, gguf.GGUFWriter(file, "llama")
    writer.add_tokenizer_model("no_vocab")
    writer.add_vocab_size(config.vocab_size)
    writer.add_context_length(config.max_positions)
    writer.add_embedding_length(config.d_model)
    writer.add_feed_forward_length(config.d_ff)
    writer.add_block_count(config.decoder_layers)
    writer.add_head_count(config.heads)
    writer.add_head_count_kv(config.key_value_heads or config.heads)
    writer.add_layer_norm_rms_eps(config.layer_norm_eps)
    writer.add_rope_freq_base(config.rotary_base)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.decoder_layers)
    for name, weight in model.named_parameters():
        writer.add_tensor(
            str(names.get_name(their_name(name), [".weight"])), weight.detach().numpy()
        )
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main()
