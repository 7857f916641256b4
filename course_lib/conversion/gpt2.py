"""GPT-2 (Radford et al., 2019) is our `LanguageModel`, with other settings and other names."""

from pathlib import Path
from typing import Any

from torch import Tensor

from course_lib.conversion import hub
from course_lib.files import reading
from course_lib.layouts import LanguageModel
from course_lib.layouts.special_tokens import SpecialTokens
from course_lib.model import TransformerConfig

END_OF_TEXT = 50256  # its one special token, which begins a text as well as ending it
ALLOWED: dict[str, list[Any]] = {
    "model_type": ["gpt2"],
    "activation_function": list(hub.ACTIVATIONS),
    "scale_attn_weights": [True],
    "scale_attn_by_inverse_layer_idx": [False],
    "add_cross_attention": [False],
}
NAMES = {
    r"^transformer\.": "",
    r"^wte": "embedding",
    r"^wpe": "positions",
    r"^h\.": "stack.layers.",
    r"ln_1": "self_attention_residual.norm",
    r"attn\.c_proj": "self_attention.output",
    r"ln_2": "feed_forward_residual.norm",
    r"mlp\.c_fc": "feed_forward.expand",
    r"mlp\.c_proj": "feed_forward.contract",
    r"^ln_f": "stack.final_norm",
    r"^lm_head": "output",
    r"norm\.weight": "norm.gain",
}


def load_gpt2(source: str | Path = "distilbert/distilgpt2") -> LanguageModel:
    """A GPT-2 of any size, by its name on the Hugging Face hub or from a folder, in eval mode."""
    settings = hub.read_settings(source, ALLOWED)
    with reading(hub.find(source, "config.json")):
        model = LanguageModel(gpt2_config(settings))
    model.embedding.scale = 1.0  # it does not multiply its embeddings by √d_model
    start, end = (settings.get(f"{kind}_token_id", END_OF_TEXT) for kind in ("bos", "eos"))
    model.special_tokens = SpecialTokens(start=start, end=end, pad=end, mask=end)
    model.context.extend_to(model.config.max_positions)
    hub.fill(model, as_our_layers(hub.renamed(hub.read_weights(source), NAMES)), source)
    return model.eval()


def gpt2_config(settings: dict[str, Any]) -> TransformerConfig:
    return TransformerConfig(
        vocab_size=settings["vocab_size"],
        d_model=settings["n_embd"],
        heads=settings["n_head"],
        d_ff=settings.get("n_inner") or 4 * settings["n_embd"],
        decoder_layers=settings["n_layer"],
        activation=hub.ACTIVATIONS[settings["activation_function"]],
        pre_norm=True,
        layer_norm_eps=settings["layer_norm_epsilon"],
        positions="learned",
        max_positions=settings["n_positions"],
        tie_embeddings=settings.get("tie_word_embeddings", True),
        dropout=settings["resid_pdrop"],
        attention_dropout=settings["attn_pdrop"],
    )


def as_our_layers(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    """Its layers store their matrices transposed, and the three projections as one."""
    ours = {}
    for name, weight in weights.items():
        if ".layers." in name and weight.ndim == 2:
            weight = weight.T
        if "attn.c_attn" in name:
            for role, third in zip(("query", "key", "value"), weight.chunk(3), strict=False):
                ours[name.replace("attn.c_attn", f"self_attention.{role}")] = third
        else:
            ours[name] = weight
    return ours
