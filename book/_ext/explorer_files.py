"""Derive the files that the explorer's page loads from a model folder and from _static/explorer."""

import base64
import hashlib
import json
import re
from dataclasses import asdict
from pathlib import Path
from typing import Any

import sentencepiece
import torch
from safetensors.torch import load

from course_lib import Translator, viz
from course_lib.data import END_ID, PAD_ID
from course_lib.data.vocabulary import INVISIBLE
from course_lib.decoding.model_folder import WEIGHTS
from course_lib.decoding.numbers import LARGEST_IN_WORDS, number_words, separators
from course_lib.decoding.sentences import OPENERS, abbreviations
from course_lib.errors import CourseError

from .dark_figures import darken, palette_css
from .explorer_bundle import bundle
from .paths import BOOK

SCRIPTS = BOOK / "_static" / "explorer"
MEANINGS = Path(__file__).with_name("explorer_meanings.txt")
PART_LENGTH = 1_000_000  # characters of base64 in a script: few enough to parse without a pause
EXAMPLES = [
    "An old man plays the guitar on a busy street.",
    "Two children are building a snowman in the garden.",
    "A young woman throws a red ball.",
    "A brown dog carries a long stick through the shallow water.",
    "A little girl in a yellow raincoat jumps into a puddle.",
    "A cat chases a dog.",
]
FIRST_HEAD = 1, 2  # of cross-attention, in the still picture and when its panel opens

# Every setting of a model is one of these two kinds, or else the build refuses it.
ANY_VALUE = {
    *("vocab_size", "d_model", "heads", "d_ff", "encoder_layers", "decoder_layers"),
    *("layer_norm_eps", "max_positions", "dropout", "attention_dropout", "rotary_base"),
}
ONLY_VALUE = {
    "biases": True,
    "d_k": None,
    "d_v": None,
    "activation": "relu",
    "pre_norm": True,
    "positions": "sinusoidal",
    "tie_embeddings": True,
    "pad_id": PAD_ID,
    "norm": "layer",
    "key_value_heads": None,
    "scores": "scaled",
    "shortcuts": True,
}


def explorer_files(folder: Path) -> dict[str, str]:
    """Each file's name and text. The page loads page.js and colours.css, and the rest on demand."""
    translator = Translator.load(folder)
    stored = (folder / WEIGHTS).read_bytes()
    _require_implemented(translator, stored)
    pieces = translator.vocabulary.pieces(range(len(translator.vocabulary)))
    model = {"config": asdict(translator.model.config), "pieces": pieces}

    weights = base64.b64encode(stored).decode()
    texts = {"worker.js": bundle(SCRIPTS / "model/worker.js", {**model, "rules": text_rules()})}
    for number, start in enumerate(range(0, len(weights), PART_LENGTH)):
        texts[f"weights-{number}.js"] = weights[start : start + PART_LENGTH]
    files = {n: f"document.currentScript.payload = {json.dumps(t)};\n" for n, t in texts.items()}

    setup: dict[str, Any] = {
        **model,
        "meanings": meanings(),
        "examples": EXAMPLES,
        "firstHead": ["cross", *FIRST_HEAD],
        "files": [f"{name}?v={_digest(text)}" for name, text in files.items()],
        "megabytes": round(sum(map(len, files.values())) / 1e6),
    }
    still = _still(translator)
    return files | {
        "page.js": bundle(SCRIPTS / "page/main.js", setup),
        "colours.css": palette_css(":is(.explorer, .explorer-try)"),
        "still.svg": still,
        "still.dark.svg": darken(still),
    }


def text_rules() -> dict[str, Any]:
    """The lists that the scripts need, to find English sentences and check German numbers."""
    anywhere, before_numbers = abbreviations("en")
    return {
        "abbreviations": sorted(anywhere),
        "beforeNumbers": sorted(before_numbers),
        "openers": OPENERS["en"].split(),
        "numberWords": [sorted(number_words(n, "de")) for n in range(LARGEST_IN_WORDS + 1)],
        "separators": {chr(code): mark for code, mark in separators("en", "de").items()},
    }


def meanings() -> dict[str, str]:
    """German words and their English. The file's first lines describe its form."""
    found: dict[str, str] = {}
    text = re.sub(r"#.*", "", MEANINGS.read_text(encoding="utf-8"))
    for entry in filter(str.strip, re.split(r"[;\n]", text)):
        english, words = entry.split(":")
        for word in words.split():
            stem, *endings = word.replace("+", "/e/em/en/er/es").split("/")
            found |= {stem + ending: english.strip() for ending in ["", *endings]}
    return found


def _require_implemented(translator: Translator, stored: bytes) -> None:
    lacking = [
        f"{name}={value!r}"
        for name, value in asdict(translator.model.config).items()
        if name not in ANY_VALUE and (name, value) not in ONLY_VALUE.items()
    ]
    if any(weight.dtype != torch.float16 for weight in load(stored).values()):
        lacking.append("weights that are not stored in float16")
    processor = sentencepiece.SentencePieceProcessor(model_proto=translator.vocabulary.serialised)
    scores = [processor.get_score(token) for token in range(END_ID + 1, len(processor))]
    if scores != [-rank for rank in range(len(scores))]:  # as byte-pair training leaves them
        lacking.append("a vocabulary that is not byte-pair")
    if INVISIBLE.search(processor.decode(list(range(len(processor))))):
        lacking.append("invisible characters in its vocabulary")
    rows = translator.sentences_per_row, translator.copies_numbers
    if (translator.source_language, translator.target_language, *rows) != ("en", "de", 1, True):
        lacking.append("not learned from single English sentences and their German")
    if lacking:
        raise CourseError(
            f"The explorer can't run this model, which has {' and '.join(lacking)}. Add that to "
            "book/_static/explorer/model and to book/_ext/explorer_files.py, or ship another model."
        )


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]


def _still(translator: Translator) -> str:
    seen = translator.attention(EXAMPLES[0], translator.translate(EXAMPLES[0], beam=1))
    figure = viz.plot_attention_lines(seen.cross[FIRST_HEAD], seen.target, seen.source)
    return figure._repr_svg_()  # type: ignore[attr-defined]
