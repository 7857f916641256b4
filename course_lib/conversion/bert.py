"""BERT (Devlin et al., 2019) is our encoder, with a little more done to the embeddings."""

import json
from pathlib import Path
from typing import Any

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn

from course_lib.conversion import hub
from course_lib.files import reading
from course_lib.layouts import MaskedLanguageModel, TextEncoder
from course_lib.layouts.special_tokens import SpecialTokens
from course_lib.model import TransformerConfig, build, padding_mask

BERTS_IDS = {"[CLS]": 101, "[SEP]": 102, "[MASK]": 103}  # unless its tokenizer has others
ALLOWED: dict[str, list[Any]] = {
    "model_type": ["bert"],
    "hidden_act": list(hub.ACTIVATIONS),
    "position_embedding_type": ["absolute"],
    "is_decoder": [False],
}
NAMES = {
    r"^bert\.": "",
    r"LayerNorm\.(weight|gamma)": "norm.gain",
    r"LayerNorm\.(bias|beta)": "norm.bias",
    r"^embeddings\.word_embeddings": "embedding",
    r"^embeddings\.position_embeddings": "positions",
    r"^embeddings\.token_type_embeddings": "segments",
    r"^embeddings\.": "embedding_",
    r"^encoder\.layer": "stack.layers",
    r"attention\.self": "self_attention",
    r"attention\.output\.dense": "self_attention.output",
    r"attention\.output\.norm": "self_attention_residual.norm",
    r"intermediate\.dense": "feed_forward.expand",
    r"output\.dense": "feed_forward.contract",
    r"output\.norm": "feed_forward_residual.norm",
}
HEAD_NAMES = {
    r"^(?!cls\.)": "encoder.",
    r"^cls\.predictions\.transform\.dense": "head.0",
    r"^cls\.predictions\.transform\.norm": "head.2",
    r"^cls\.predictions(\.decoder)?": "output",
}


class Bert(TextEncoder):
    """It adds a vector for the segment, the first or second text of a pair, and normalises."""

    def __init__(self, config: TransformerConfig, segments: int = 2) -> None:
        super().__init__(config)
        self.embedding.scale = 1.0  # the norm sets the size instead
        self.segments = nn.Embedding(segments, config.d_model)
        self.embedding_norm = build.norm(config)

    def forward(
        self,
        tokens: Int[Tensor, "batch length"],
        segments: Int[Tensor, "batch length"] | None = None,
    ) -> Float[Tensor, "batch length d_model"]:
        segments = torch.zeros_like(tokens) if segments is None else segments
        x = self.positions(self.embedding(tokens)) + self.segments(segments)
        x = self.dropout(self.embedding_norm(x))
        return self.stack(x, padding_mask(tokens, self.config.pad_id))


def load_bert(source: str | Path = "google-bert/bert-base-uncased") -> Bert:
    """A BERT's encoder, by its name on the Hugging Face hub or from a folder, in eval mode."""
    model = _untrained(source)
    hub.fill(model, hub.renamed(hub.read_weights(source), NAMES), source)
    return model.eval()


def load_masked_bert(source: str | Path = "google-bert/bert-base-uncased") -> MaskedLanguageModel:
    """The same, with the head that fills in a masked token."""
    model = MaskedLanguageModel(_untrained(source))
    hub.fill(model, hub.renamed(hub.read_weights(source), NAMES | HEAD_NAMES), source)
    return model.eval()


def bert_config(settings: dict[str, Any]) -> TransformerConfig:
    return TransformerConfig(
        vocab_size=settings["vocab_size"],
        d_model=settings["hidden_size"],
        heads=settings["num_attention_heads"],
        d_ff=settings["intermediate_size"],
        encoder_layers=settings["num_hidden_layers"],
        activation=hub.ACTIVATIONS[settings["hidden_act"]],
        layer_norm_eps=settings.get("layer_norm_eps", 1e-12),
        positions="learned",
        max_positions=settings["max_position_embeddings"],
        tie_embeddings=settings.get("tie_word_embeddings", True),
        dropout=settings["hidden_dropout_prob"],
        attention_dropout=settings["attention_probs_dropout_prob"],
        pad_id=settings.get("pad_token_id") or 0,
    )


def _untrained(source: str | Path) -> Bert:
    settings = hub.read_settings(source, ALLOWED)
    with reading(hub.find(source, "config.json")):
        model = Bert(bert_config(settings), settings["type_vocab_size"])
    with reading(hub.find(source, "tokenizer.json")) as path:
        added = json.loads(path.read_bytes())["added_tokens"] if path.exists() else []
    ids = BERTS_IDS | {token["content"]: token["id"] for token in added}
    model.special_tokens = SpecialTokens(
        start=ids["[CLS]"], end=ids["[SEP]"], pad=model.config.pad_id, mask=ids["[MASK]"]
    )
    return model
