"""A language model's folder: the files that `transformers` and `peft` read, and course.json."""

import hashlib
import json
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import torch
from tokenizers import Tokenizer, normalizers, pre_tokenizers

from course_lib.conversion import adapter, hub, llama
from course_lib.errors import CourseError
from course_lib.fast.eligibility import has_library_blocks
from course_lib.files import as_json, finish_writing, reading, require_format
from course_lib.layouts import LanguageModel
from course_lib.model.lora import adapters_of
from course_lib.notices import notify
from course_lib.training.folder import LANGUAGE_MODEL_FILES as FILES
from course_lib.training.folder import NOTES

FORMAT_VERSION = 1
TOKENIZER, TEMPLATE = "tokenizer.json", "chat_template.jinja"
TOKENIZER_CONFIG, GENERATION_CONFIG = "tokenizer_config.json", "generation_config.json"
KEPT_IN_NOTES = ("trained_on", "unfinished_at_step", "seen_lines")
TOKEN_NAMES = ("bos_token", "eos_token", "pad_token", "unk_token")


@dataclass(frozen=True)
class Base:
    """Where the weights beneath an adapter come from."""

    name: str  # on the hub, or a folder's full path
    digest: str

    def can_carry(self, model: LanguageModel, out: Path) -> bool:
        """Whether an adapter saved in `out` will find there the weights that it has now."""
        return Path(self.name) != out.resolve() and digest_of(model) == self.digest


@dataclass(frozen=True, kw_only=True)
class Details:
    """What a folder holds besides a model and a tokenizer."""

    chat_template: str | None = None
    token_names: dict[str, str] = field(default_factory=dict)
    stop_ids: tuple[int, ...] = ()
    base: Base | None = None
    trained_on: str = ""
    seen_lines: Sequence[int] = ()  # see overlap.py
    unfinished_at_step: int | None = None


def digest_of(model: LanguageModel) -> str:
    """Of all its weights except for an adapter's."""
    digest = hashlib.sha256()
    for name, weight in sorted(model.named_parameters()):
        if not name.endswith((".down", ".up")):
            digest.update(weight.detach().float().cpu().contiguous().numpy().data)
    return digest.hexdigest()


def read(source: str | Path) -> tuple[LanguageModel, Tokenizer, Details]:
    is_folder = Path(source).is_dir()
    notes = _read_notes(Path(source)) if is_folder else {}
    # On the hub, whatever has a config.json is a whole model, and that saves a request.
    if (is_folder or not hub.has(source, llama.CONFIG)) and hub.has(source, adapter.CONFIG):
        model, base = _model_beneath(source, notes)
        adapter.load_adapter(model, source)
    else:
        model, base = _whole_model(source)
    tokenizer, details = _read_tokenizer(source if hub.has(source, TOKENIZER) else base.name)
    if (size := tokenizer.get_vocab_size()) > model.config.vocab_size:
        raise CourseError(f"{source} has {size:,} tokens, but fewer embeddings.")
    stop_ids = tuple(sorted({*details.stop_ids, *_stop_ids(source), *_stop_ids(base.name)}))
    kept = {name: notes[name] for name in KEPT_IN_NOTES if name in notes}
    return model, tokenizer, replace(details, base=base, stop_ids=stop_ids, **kept)


def _read_notes(folder: Path) -> dict[str, Any]:
    finish_writing(folder)
    if notes := _json(folder, NOTES):
        require_format(folder / NOTES, notes, FORMAT_VERSION)
    if (step := notes.get("unfinished_at_step")) is not None:
        notify(f"The model in {folder} is from step {step} of a run that has not finished.")
    return notes


def _whole_model(source: str | Path) -> tuple[LanguageModel, Base]:
    model = llama.load_llama(source)
    name = Path(source).resolve() if Path(source).is_dir() else source
    return model, Base(str(name), digest_of(model))


def _model_beneath(source: str | Path, notes: dict[str, Any]) -> tuple[LanguageModel, Base]:
    """It is where the adapter says, or beside it if the two folders were moved together."""
    name = adapter.read_settings(source)["base_model_name_or_path"]
    beside = [Path(source).resolve() / notes["base_beside"]] if "base_beside" in notes else []
    places = [place for place in (name, *beside) if hub.has(place, llama.CONFIG)]
    for place in places:
        model, base = _whole_model(place)
        if notes.get("base_digest", base.digest) == base.digest:
            return model, base
    if places:
        raise CourseError(f"{places[0]} is no longer the model that {source} was made for.")
    raise CourseError(
        f"{source} is an adapter for {name}, which can't be found. If that has moved, correct "
        f"base_model_name_or_path in {adapter.CONFIG}."
    )


def _stop_ids(source: str | Path) -> list[int]:
    configs = [_json(source, name) for name in (llama.CONFIG, GENERATION_CONFIG)]
    return [token for config in configs for token in hub.as_list(config.get("eos_token_id"))]


def _read_tokenizer(source: str | Path) -> tuple[Tokenizer, Details]:
    tokenizer = hub.load_tokenizer(source)
    tokenizer.no_padding()
    tokenizer.no_truncation()
    settings = _json(source, TOKENIZER_CONFIG)
    with reading(Path(source, TOKENIZER_CONFIG)):
        tokens = {name: settings[name] for name in TOKEN_NAMES if settings.get(name)}
        names = {name: x if isinstance(x, str) else x["content"] for name, x in tokens.items()}
        template = settings.get("chat_template")
        if isinstance(template, list):
            template = {each["name"]: each["template"] for each in template}["default"]
    if (template is None or Path(source).is_dir()) and hub.has(source, TEMPLATE):
        with reading(hub.find(source, TEMPLATE)) as path:
            template = path.read_text(encoding="utf-8-sig")
    if str(settings.get("tokenizer_class")).startswith("LlamaTokenizer"):
        _mark_spaces_as_transformers_does(tokenizer, bool(settings.get("legacy")))
    stop_ids = tuple(hub.as_list(tokenizer.token_to_id(names.get("eos_token", ""))))
    return tokenizer, Details(chat_template=template, token_names=names, stop_ids=stop_ids)


def _mark_spaces_as_transformers_does(tokenizer: Tokenizer, legacy: bool) -> None:
    """Llama 2's own file puts a space after every special token, which `transformers` corrects."""
    if "Prepend" in str(tokenizer.normalizer):
        tokenizer.normalizer = normalizers.Sequence([])
        scheme = "always" if legacy else "first"
        tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme=scheme, split=False)


def _json(source: str | Path, name: str) -> dict[str, Any]:
    if not hub.has(source, name):
        return {}
    with reading(hub.find(source, name)) as path:
        return dict(json.loads(path.read_bytes()))


def files(
    model: LanguageModel, tokenizer: Tokenizer, details: Details, out: Path, dtype: torch.dtype
) -> dict[str, bytes | None]:
    if not has_library_blocks(model, LanguageModel):
        raise CourseError(
            "This model has a swapped block or a hook, which a model folder can't hold. "
            "Save the original, and swap the block again after loading it."
        )
    notes: dict[str, Any] = {"format_version": FORMAT_VERSION}
    if adapters_of(model) and (base := details.base):
        weights = adapter.adapter_files(model, base.name)
        notes["base_digest"] = base.digest
        if Path(base.name).is_absolute():
            with suppress(ValueError):  # on Windows, they may be on two drives
                notes["base_beside"] = Path(os.path.relpath(base.name, out.resolve())).as_posix()
    else:
        weights = llama.llama_files(model, dtype)
    settings = {
        "tokenizer_class": "PreTrainedTokenizerFast",
        "clean_up_tokenization_spaces": False,
        "chat_template": details.chat_template,
        **details.token_names,
    }
    return {
        **dict.fromkeys(FILES),
        **weights,
        TOKENIZER: tokenizer.to_str().encode(),
        TOKENIZER_CONFIG: as_json(settings),
        GENERATION_CONFIG: as_json({"eos_token_id": list(details.stop_ids) or None}),
        NOTES: as_json(notes | {name: getattr(details, name) for name in KEPT_IN_NOTES}),
    }
