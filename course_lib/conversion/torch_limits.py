"""What can't be converted. A copy takes weights and not code, so unknown code is refused."""

from typing import Any

from torch import nn

from course_lib import model as blocks
from course_lib.errors import CourseError

SHARED = [nn.ModuleList, nn.Linear, nn.Dropout]
OURS = [
    blocks.Encoder,
    blocks.Decoder,
    blocks.EncoderLayer,
    blocks.DecoderLayer,
    blocks.MultiHeadAttention,
    blocks.FeedForward,
    blocks.Residual,
    blocks.LayerNorm,
    nn.ReLU,
    nn.GELU,
]
THEIRS = [
    nn.Transformer,
    nn.TransformerEncoder,
    nn.TransformerDecoder,
    nn.TransformerEncoderLayer,
    nn.TransformerDecoderLayer,
    nn.MultiheadAttention,
    nn.LayerNorm,
]
SWAPPABLE = {"attend": blocks.scaled_dot_product_attention, "normalise": blocks.layer_norm}


def require_module(candidate: object) -> None:
    if not isinstance(candidate, nn.Module):
        raise CourseError(
            f"Give an nn.Module, such as translator.model, and not a {type(candidate).__name__}."
        )


def require_torch_has(ours: nn.Module) -> None:
    for path, part in ours.named_modules():
        if path.endswith("final_norm") and type(part) is nn.Identity:
            continue
        if not _runs_the_code_of(part, SHARED + OURS):
            raise CourseError(f"{_describe(part, path)} has no counterpart in torch.nn.")
        if any(vars(part).get(name, usual) is not usual for name, usual in SWAPPABLE.items()):
            raise CourseError(
                f"{_describe(part, path)} has a swapped function, which PyTorch would not run."
            )
        if isinstance(part, nn.Linear) and part.bias is None:
            raise CourseError(f"{_describe(part, path)} has no bias, which a copy would have.")
        if isinstance(part, blocks.MultiHeadAttention):
            widths = {part.query.in_features, part.query.out_features, part.value.out_features}
            if len(widths) > 1:
                raise CourseError("In PyTorch's attention, d_k and d_v are always d_model / heads.")


def require_we_have(theirs: nn.Module) -> None:
    part: Any
    for path, part in theirs.named_modules():
        if "activation" in path.split("."):  # judged later, by what it does
            continue
        if not _runs_the_code_of(part, SHARED + THEIRS):
            raise CourseError(f"{_describe(part, path)} has no counterpart among our blocks.")
        if isinstance(part, nn.ModuleList) and not part:
            raise CourseError("Our stacks need at least one layer.")
        if isinstance(part, nn.LayerNorm) and (part.weight is None or part.weight.ndim > 1):
            raise CourseError("Our LayerNorm always has a gain, and normalises the last axis only.")
        if isinstance(part, nn.MultiheadAttention) and (
            part.in_proj_weight is None or part.bias_k is not None or part.add_zero_attn
        ):
            raise CourseError("Our attention has no kdim, vdim, add_bias_kv or add_zero_attn.")


def _runs_the_code_of(part: nn.Module, kinds: list[Any]) -> bool:
    """A subclass counts, unless it has its own `forward`."""
    return any(isinstance(part, kind) and type(part).forward is kind.forward for kind in kinds)


def _describe(part: nn.Module, path: str) -> str:
    return type(part).__name__ + (f" at {path}" if path else "")
