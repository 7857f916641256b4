"""A Llama's config.json, to and from a `TransformerConfig`."""

from pathlib import Path
from typing import Any

from course_lib.conversion import hub
from course_lib.errors import CourseError
from course_lib.files import reading
from course_lib.layouts import LanguageModel
from course_lib.layouts.tuned import LLAMAS_BLOCKS
from course_lib.model import TransformerConfig
from course_lib.model.config import head_widths

ALLOWED: dict[str, list[Any]] = {
    "model_type": ["llama"],
    "architectures": [["LlamaForCausalLM"], None],
    "auto_map": [None],  # the model's own code
    "quantization_config": [None],
    "hidden_act": ["silu", "swish"],
    "rope_interleaved": [False],
    "partial_rotary_factor": [1],
    "sliding_window": [None],
}
SIZES = {
    "vocab_size": "vocab_size",
    "d_model": "hidden_size",
    "heads": "num_attention_heads",
    "d_ff": "intermediate_size",
    "decoder_layers": "num_hidden_layers",
}


def read(source: str | Path) -> tuple[TransformerConfig, int, int]:
    """The config, and the ids of the start and end tokens."""
    settings = hub.read_settings(source, ALLOWED)
    if "model_type" not in settings:
        hint = " If it is a translator, use `course translate`." * ("format_version" in settings)
        raise CourseError(f"{source} has no model_type, so it is not a language model.{hint}")
    biases = settings.get("attention_bias", False)
    if biases != settings.get("mlp_bias", False):
        raise CourseError(
            f"{source} has attention_bias={biases}, and this needs mlp_bias the same."
        )
    base = _rotary_base(settings, source)
    with reading(hub.find(source, "config.json")):
        shared = settings.get("num_key_value_heads")
        config = TransformerConfig(
            **{ours: settings[theirs] for ours, theirs in SIZES.items()},
            **LLAMAS_BLOCKS,
            d_k=settings.get("head_dim"),
            d_v=settings.get("head_dim"),
            key_value_heads=None if shared == settings["num_attention_heads"] else shared,
            layer_norm_eps=settings.get("rms_norm_eps", 1e-6),
            max_positions=settings.get("max_position_embeddings", 2048),
            tie_embeddings=settings.get("tie_word_embeddings", False),
            biases=biases,
            rotary_base=base,
            dropout=0.0,
        )
        end = (hub.as_list(settings.get("eos_token_id")) or [2])[0]
        return config, (hub.as_list(settings.get("bos_token_id")) or [end])[0], end


def _rotary_base(settings: dict[str, Any], source: str | Path) -> float:
    """Version 5 of `transformers` moved it, with any scaling, into `rope_parameters`."""
    base = settings.get("rope_theta", 10_000)
    for name in ("rope_parameters", "rope_scaling"):
        rope = settings.get(name) or {}
        kind = (
            rope.get("rope_type", rope.get("type", "default")) if isinstance(rope, dict) else rope
        )
        if kind != "default" or rope.get("partial_rotary_factor", 1) != 1:
            raise CourseError(
                f"{source} has {name}={rope!r}, and our rotary positions have only a base."
            )
        base = rope.get("rope_theta", base)
    return base


def describe(model: LanguageModel) -> dict[str, Any]:
    config = model.config
    return {
        "architectures": ["LlamaForCausalLM"],
        "model_type": "llama",
        **{theirs: getattr(config, ours) for ours, theirs in SIZES.items()},
        "head_dim": head_widths(config.d_model, config.heads, config.d_k, config.d_v)[0],
        "num_key_value_heads": config.key_value_heads or config.heads,
        "hidden_act": "silu",
        "rms_norm_eps": config.layer_norm_eps,
        "max_position_embeddings": config.max_positions,
        "rope_theta": float(config.rotary_base),
        "tie_word_embeddings": config.tie_embeddings,
        "attention_bias": config.biases,
        "mlp_bias": config.biases,
        "bos_token_id": model.special_tokens.start,
        "eos_token_id": model.special_tokens.end,
        "dtype": "float32",  # what to compute in, however the weights are stored
    }


def count_parameters(config: TransformerConfig) -> int:
    """Those in its matrices, without building it."""
    d_k, _ = head_widths(config.d_model, config.heads, config.d_k, config.d_v)
    heads = config.heads + (config.key_value_heads or config.heads)
    layers = config.decoder_layers * (2 * heads * d_k + 3 * config.d_ff)
    return config.d_model * (layers + config.vocab_size * (1 if config.tie_embeddings else 2))
