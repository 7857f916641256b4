"""Put your own function or module in the place of one of a trained model's blocks."""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from course_lib.errors import CourseError
from course_lib.model import build, variants
from course_lib.model.config import TransformerConfig
from course_lib.model.lora import LoRALinear, adapters_of
from course_lib.validation import require_choice

Swap = tuple[str, Callable[..., Any], str]  # a block's name, its replacement, and where
Model = TypeVar("Model", bound=nn.Module)  # one with a `config`, such as a `Transformer`


def _call_attention(attend: Callable[..., Any], *inputs: Tensor, dropout: float) -> Any:
    output, weights = attend(*inputs)
    _, _, value, _ = inputs
    return (F.dropout(weights, dropout) @ value if dropout else output), weights


def _call_and_move(make: Callable[..., Tensor], *sizes: int, device: torch.device) -> Tensor:
    return make(*sizes).to(device)


def _call(function: Callable[..., Tensor], *inputs: Any) -> Tensor:
    return function(*inputs)


# For each function: the attribute that holds it, and an adapter. The adapter deals with the
# library's keyword-only extras, so that a replacement needs only the exercise's arguments.
FUNCTIONS: dict[str, tuple[str, Callable[..., Any]]] = {
    "scaled_dot_product_attention": ("attend", _call_attention),
    "causal_mask": ("causal_mask", _call_and_move),
    "padding_mask": ("padding_mask", _call),
    "sinusoidal_positions": ("table", _call_and_move),
    "layer_norm": ("normalise", _call),
    "rotate": ("rotate", _call),
}

# For each module: the positional arguments of its constructor.
MODULES: dict[str, Callable[[TransformerConfig], tuple[Any, ...]]] = {
    "MultiHeadAttention": lambda config: (config.d_model, config.heads),
    "TokenEmbedding": lambda config: (config.vocab_size, config.d_model),
    "SinusoidalPositions": lambda config: (config.d_model,),
    "LearnedPositions": lambda config: (config.d_model, config.max_positions),
    "FeedForward": lambda config: (config.d_model, config.d_ff),
    "LayerNorm": lambda config: (config.d_model, config.layer_norm_eps),
    "Residual": lambda config: (
        config.d_model,
        config.dropout,
        config.pre_norm,
        config.layer_norm_eps,
    ),
    "EncoderLayer": lambda config: (config,),
    "DecoderLayer": lambda config: (config,),
    "Encoder": lambda config: (config,),
    "Decoder": lambda config: (config,),
    "RMSNorm": lambda config: (config.d_model, config.layer_norm_eps),
    "SwiGLU": lambda config: (config.d_model, config.d_ff),
    "GroupedQueryAttention": lambda config: (config.d_model, config.heads, config.key_value_heads),
}


def swap_block(
    model: Model, name: str, replacement: Callable[..., Any], *, within: str = ""
) -> Model:
    """Return a copy of the model in which `replacement` does the work of the block `name`.

    Replace a function with a function, and a module with a class that takes the same arguments.
    Each new module receives the trained weights, so its parameters need the library's names. To
    take a module out, give `nn.Identity` or a subclass of it. `within` limits the swap to one
    part of the model, such as "decoder.layers.0".
    """
    require_choice("The block's name", name, [*FUNCTIONS, *MODULES])
    is_module_class = isinstance(replacement, type) and issubclass(replacement, nn.Module)
    if name in MODULES and not is_module_class:
        raise CourseError(f"Replace {name} with a subclass of nn.Module: the class itself.")
    if name in FUNCTIONS and (is_module_class or not callable(replacement)):
        raise CourseError(f"Replace {name} with a function.")
    model = copy.deepcopy(model)
    places = _places(model, name, within)
    if not places:
        raise CourseError(f"This model has no {name}" + (f" in {within!r}." if within else "."))
    swaps = vars(model).setdefault("_swaps", [])
    for path in places:
        _put(model, path, name, replacement, swaps)
    swaps.append((name, replacement, within))
    return model


def _places(model: nn.Module, name: str, within: str) -> list[str]:
    def holds(module: nn.Module) -> bool:
        if name in FUNCTIONS:
            return callable(vars(module).get(FUNCTIONS[name][0]))
        return _kind(module) == name

    return [path for path, m in model.named_modules() if _is_within(path, within) and holds(m)]


def _kind(module: nn.Module) -> str:
    return vars(module).get("_stands_for", type(module).__name__)


def _is_within(path: str, part: str) -> bool:
    return not part or f"{path}.".startswith(f"{part}.")


def _put(
    model: Any, path: str, name: str, replacement: Callable[..., Any], earlier: list[Swap]
) -> None:
    old = model.get_submodule(path)
    if name in FUNCTIONS:
        attribute, adapter = FUNCTIONS[name]
        setattr(old, attribute, partial(adapter, replacement))
        return
    new = replacement(*MODULES[name](model.config), **_options(name, model.config))
    new._stands_for = name
    if not isinstance(new, nn.Identity):
        _hand_over_settings(old, new, name, model.config)
        _require_same_variants(old, new, name)
        _hand_over_weights(old, new.to(next(model.parameters())), name)
    model.set_submodule(path, new.train(old.training))
    # The new module was built from the library's parts, so make the swaps inside it again.
    for inner_name, inner_replacement, within in earlier:
        for inner in _places(model, inner_name, within):
            if _is_within(inner, path) and inner_name != name:
                _put(model, inner, inner_name, inner_replacement, earlier)


def _options(name: str, config: TransformerConfig) -> dict[str, Any]:
    """Keyword arguments, passed only when the model departs from the block's defaults."""
    if name in ("MultiHeadAttention", "GroupedQueryAttention"):
        options = {"d_k": config.d_k, "d_v": config.d_v, "dropout": config.attention_dropout}
        return {key: value for key, value in options.items() if value}
    if name == "FeedForward" and config.activation != "relu":
        return {"activation": config.activation}
    return {}


def _hand_over_settings(old: Any, new: Any, name: str, config: TransformerConfig) -> None:
    """Do to the new module what was done to the old one after its constructor had run."""
    build.fit_biases(new, config)
    if isinstance(getattr(old, "attend", None), variants.RotaryAttention) and "attend" in vars(new):
        new.attend = variants.RotaryAttention(new.attend, config.rotary_base)
    for path, adapter in adapters_of(old).items():
        if isinstance(linear := dict(new.named_modules()).get(path), nn.Linear):
            new.set_submodule(path, LoRALinear(linear, len(adapter.down), adapter.scale))
    if name == "TokenEmbedding" and getattr(old, "scale", None) == 1 != config.d_model:
        raise CourseError("This model does not multiply its embeddings by √d_model, as yours does.")


def _require_same_variants(old: nn.Module, new: nn.Module, name: str) -> None:
    """Some variants have no weights, so nothing else would notice that one had gone."""

    def variants_in(block: nn.Module) -> set[str]:
        return {
            f"{_kind(part)} at {path}"
            for path, part in block.named_modules()
            if path and _kind(part) in variants.__all__
        }

    if odd_ones := sorted(variants_in(old) ^ variants_in(new)):
        raise CourseError(f"Your {name} and this model's disagree about having {odd_ones[0]}.")


def _hand_over_weights(old: nn.Module, new: nn.Module, name: str) -> None:
    trained, fresh = dict(old.named_parameters()), dict(new.named_parameters())
    if trained and not fresh:
        raise CourseError(
            f"Your {name} has no parameters to take the trained weights. PyTorch doesn't see "
            "layers that are kept in a plain list, or created inside forward."
        )
    wanted = {key: tuple(weight.shape) for key, weight in trained.items()}
    found = {key: tuple(weight.shape) for key, weight in fresh.items()}
    if wanted != found:
        lacks = [f"{key} {shape}" for key, shape in wanted.items() if found.get(key) != shape]
        extra = [f"{key} {shape}" for key, shape in found.items() if wanted.get(key) != shape]
        raise CourseError(
            f"The trained weights do not fit your {name}. It lacks: {', '.join(lacks) or 'nothing'}"
            f". It has, with no trained weight to match: {', '.join(extra) or 'nothing'}."
        )
    for key, weight in trained.items():
        owner, _, attribute = key.rpartition(".")
        setattr(new.get_submodule(owner), attribute, weight)  # the same object, so ties hold
