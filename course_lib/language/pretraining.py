"""`pretrain`: from plain text to a language model."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from tokenizers import Tokenizer
from torch import nn

from course_lib.conversion.llama import new_llama
from course_lib.conversion.llama_config import count_parameters
from course_lib.devices import choose_device, require_memory
from course_lib.errors import CourseError
from course_lib.files import reading
from course_lib.language.folder import Details
from course_lib.language.generator import TextGenerator
from course_lib.language.objective import NextTokens
from course_lib.language.overlap import seen_lines
from course_lib.language.running import Job, Trained, carry_out
from course_lib.language.scoring import windows
from course_lib.language.sizing import recipe_for
from course_lib.language.splitting import halves_of, split_some
from course_lib.language.texts import Text, load_text
from course_lib.language.tokenizer import END, encode_documents, train_tokenizer
from course_lib.layouts import LanguageModel
from course_lib.layouts.objectives import Guess
from course_lib.model import TransformerConfig
from course_lib.training import RunSettings
from course_lib.training.checkpoint import CHECKPOINT
from course_lib.training.memory import BYTES_TO_TRAIN_A_WEIGHT
from course_lib.training.run import Run
from course_lib.training.task import Scores, Task

MIN_CHARACTERS = 5000
SPLIT_RATE = 0.2
Swap = Callable[[LanguageModel], LanguageModel]


def pretrain(
    text: Text | str | Path,
    out: str | Path | None = None,
    *,
    changes: Mapping[str, Any] | None = None,
    swap: Swap | None = None,
    **options: Any,
) -> Trained:
    """Train a new model, of a size that suits the text, the time and the device.

    Args:
        text: A file, a folder of files, "shakespeare" or a `Text`.
        out: The folder for the checkpoint, the model and the history. None saves nothing.
        changes: Settings of your own in the place of those chosen, such as {"d_model": 64}.
        swap: Turns the new model into the one to train, as with `swap_block`.
        options: Those of `RunSettings`, such as `max_minutes`, `seed`, `resume` and `device`.
    """
    settings = RunSettings(out=out, **options)
    settings = replace(settings, device=choose_device(settings.device))
    text = load_text(text)
    if text.characters < MIN_CHARACTERS:
        raise CourseError(
            f"{text.label} is too short to learn from: it has {text.characters:,} characters. Give "
            f"at least {MIN_CHARACTERS:,}, and for readable samples a whole book."
        )
    recipe = recipe_for(text, settings, changes or {})
    needed = BYTES_TO_TRAIN_A_WEIGHT * count_parameters(recipe.model)
    require_memory("Training a model of this size", needed, choose_device(settings.device))
    objects = {"text": text.documents, "swap": swap}
    return carry_out(recipe, settings, {"task": "pretrain"}, objects, lambda x: _job(x, text, swap))


def new_model(config: TransformerConfig, end: int) -> LanguageModel:
    """Each sublayer starts by adding nothing, so that a high learning rate is safe at once."""
    model = new_llama(config, start=end, end=end)
    for name, weight in model.stack.named_parameters():
        if name.endswith(("output.weight", "contract.weight")):
            nn.init.zeros_(weight)
    return model


def _job(run: Run, text: Text, swap: Swap | None) -> Job:
    train, val = text.hold_out()
    tokenizer = _tokenizer(run, train)
    end = tokenizer.get_vocab()[END]
    tokens, held_out = (encode_documents(tokenizer, each, end) for each in (train, val))
    context = min(run.recipe.model.max_positions, len(tokens) - 1)
    config = replace(run.recipe.model, vocab_size=tokenizer.get_vocab_size(), max_positions=context)
    model = swap(new_model(config, end)) if swap else new_model(config, end)
    run.say(
        f"The model has {config.decoder_layers} layers of width {config.d_model}, a vocabulary of "
        f"{config.vocab_size:,}, a context of {context} and dropout of {config.dropout}."
    )
    objective = NextTokens(model, run.settings.tuned)
    halves = halves_of(tokenizer)
    val_windows, val_bytes = windows(held_out, context), sum(len(each.encode()) for each in val)

    def examples(rows: list[int], step: int, progress: float) -> list[Guess]:
        """Each window is moved along at random, so that no two epochs cut the text alike."""
        shifts = torch.randint(-context // 2, context // 2 + 1, [len(rows)])
        starts = (torch.tensor(rows) * context + shifts).clamp(0, len(tokens) - 1 - context)
        batch = tokens[starts[:, None] + torch.arange(context + 1)].long()
        rate = SPLIT_RATE * (1 - progress)  # so that it ends by expecting the usual tokens
        split = [split_some(window, halves, rate)[: context + 1] for window in batch]
        return [Guess(window[:-1], window[1:]) for window in split]

    def validate() -> Scores:
        loss = objective.scores(val_windows, run.settings.pass_tokens)["loss"]
        return {"loss": loss, "bits_per_byte": loss * (len(held_out) - 1) / val_bytes / math.log(2)}

    task = Task(
        about=f"{text.label}, {len(tokens):,} tokens",
        objective=objective,
        lengths=[context] * math.ceil((len(tokens) - 1) / context),
        examples=examples,
        validate=validate,
        vocabulary=tokenizer.to_str().encode(),
    )
    details = Details(
        token_names={"bos_token": END, "eos_token": END},
        stop_ids=(end,),
        trained_on=text.label,
        seen_lines=seen_lines(train),
    )
    return TextGenerator(model, tokenizer, details), task


def _tokenizer(run: Run, documents: list[str]) -> Tokenizer:
    if run.stored and run.stored.checkpoint and run.folder:
        with reading(run.folder / CHECKPOINT):
            return Tokenizer.from_buffer(run.stored.checkpoint.vocabulary)

    def learn() -> str:
        return train_tokenizer(documents, run.recipe.model.vocab_size).to_str()

    return Tokenizer.from_str(run.processes.on_leader(learn))
