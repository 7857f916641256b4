"""The inputs on which both layers and both stacks are tried."""

from dataclasses import replace
from functools import cache
from itertools import permutations
from typing import Any

import torch
from torch import Generator, nn

from course_lib.checks.engine.draws import unnoticed_draws
from course_lib.checks.engine.exercise import Case
from course_lib.checks.engine.inputs import normal, picture, sizes
from course_lib.checks.engine.modules import draw_parameters
from course_lib.model import Decoder, DecoderLayer, Encoder, TransformerConfig, causal_mask

Block = type[nn.Module]  # one of the library's two layers or two stacks

POST_NORM = TransformerConfig(d_model=4, heads=2, d_ff=5, encoder_layers=2, decoder_layers=2)
PRE_NORM = replace(POST_NORM, pre_norm=True)
SHALLOW = replace(PRE_NORM, encoder_layers=1, decoder_layers=1)
PASSES = 2000  # the rarest outcome of the dropout case has a chance of 1.3% in each


def decodes(block: Block) -> bool:
    return block in (DecoderLayer, Decoder)


@cache
def template(block: Block, config: TransformerConfig) -> nn.Module:
    """Only its parameters' names and shapes are used. Building one costs more than running it."""
    with unnoticed_draws():
        return block(config)


def arguments_for(
    block: Block,
    generator: Generator,
    config: TransformerConfig,
    shape: tuple[int, int, int],
    dtype: torch.dtype = torch.float32,
    **others: Any,
) -> dict[str, Any]:
    """`shape` is the batch and the lengths of the target and the source."""
    batch, target, source = shape
    lengths = {"x": target, "memory": source} if decodes(block) else {"x": source}
    inputs = {
        name: normal(generator, batch, length, config.d_model).to(dtype)
        for name, length in lengths.items()
    }
    drawn = draw_parameters(template(block, config), generator)  # type: ignore[arg-type]
    parameters = {name: value.to(dtype) for name, value in drawn.items()}
    if not decodes(block):
        others.pop("target_mask", None)
    return {"config": config, **inputs, **others, "parameters": parameters}


def scattered_masks(generator: Generator, shape: tuple[int, int, int]) -> dict[str, Any]:
    """Masks with no pattern that an answer could assume. Each hides a key and allows a key."""
    batch, target, source = shape
    target_mask = normal(generator, batch, target, target) > 0
    source_mask = normal(generator, batch, 1, source) > 0
    source_mask[0, 0, 0], source_mask[1:, 0, 0], source_mask[0, 0, -1] = False, True, True
    target_mask[0, 0, -1], target_mask[0, -1, 0] = True, False
    return {"target_mask": target_mask | torch.eye(target).bool(), "source_mask": source_mask}


def block_cases(block: Block, generator: Generator) -> list[Case]:
    batch, target, source = sizes(generator, 3)
    shape, wide = (batch, target, source), replace(PRE_NORM, d_model=14, heads=7, d_ff=9)
    arguments = arguments_for(block, generator, wide, shape, **scattered_masks(generator, shape))
    return [
        *small_cases(block),  # type: ignore[arg-type]  # mypy thinks a class is not hashable
        Case("masks", "a batch with keys hidden here and there", arguments, tolerance=1e-3),
        gradient_case(block, generator),
        dropout_case(block, generator),
    ]


@cache
def small_cases(block: Block) -> list[Case]:
    """The cases on which most mistakes are named. They are the same for every seed."""
    generator = Generator().manual_seed(6)

    def case(part: str, description: str, config: TransformerConfig, **others: Any) -> Case:
        # Equal lengths let a mix-up of x and the memory run, so that it can be recognised.
        arguments = arguments_for(block, generator, config, (1, 3, 3), **others)
        return Case(part, description, arguments, tolerance=1e-3)

    structures = {"pre-norm": replace(PRE_NORM, decoder_layers=1, d_k=3, d_v=5)}
    if block in (Encoder, Decoder):  # only a stack's parameters depend on the order of the norms
        structures["post-norm"] = replace(POST_NORM, encoder_layers=1)
    masks = {"target_mask": causal_mask(3)[None], "source_mask": picture("##.")}
    one_layer = replace(SHALLOW, pre_norm=False)
    cases = [
        *(structure_case(block, "structure", *each) for each in structures.items()),
        case("post", "post-norm with no mask, after other calls", POST_NORM, earlier_calls=2),
        case("pre", "pre-norm with no mask", PRE_NORM),
        case("masks", "a source that ends in padding", one_layer, **masks),
    ]
    if decodes(block):
        cases += [
            case("masks", f"a {other} and no {name}", one_layer, **masks | {name: None})
            for name, other in permutations(masks)
        ]
    # This goes first, so that "after other calls" is shown only if the calls are to blame.
    return [case("post", "post-norm with no mask", POST_NORM, earlier_calls=0), *cases]


def structure_case(block: Block, part: str, description: str, config: TransformerConfig) -> Case:
    names = ["x", "memory"] if decodes(block) else ["x"]
    arguments = {"config": config} | dict.fromkeys(names, torch.eye(1, config.d_model)[None])
    context = {"settings": ["d_k", "d_v"] if config.d_k else []}
    return Case(part, f"the parameters for {description}", arguments, context=context)


def gradient_case(block: Block, generator: Generator) -> Case:
    config = replace(SHALLOW, activation="gelu", layer_norm_eps=0.5)
    return Case(
        "settings",
        "GELU and a large epsilon, in double precision, with gradients",
        arguments_for(block, generator, config, (2, 1, 3), torch.float64),
        context={"settings": ["activation", "layer_norm_eps"]},
        gradients=True,
    )


def dropout_case(block: Block, generator: Generator) -> Case:
    """With one token, one head and one feature written to, dropout has only a few outcomes.

    Comparing the outcomes tests every dropout's place and rate, whichever way it is drawn.
    """
    config = replace(SHALLOW, heads=1, dropout=0.4, attention_dropout=0.3)
    arguments = arguments_for(block, generator, config, (1, 1, 1))
    for name, parameter in arguments["parameters"].items():
        if name.split(".")[-2] in ("output", "contract"):
            parameter[1:] = 0
    return Case(
        "settings",
        "one token in training mode, many times over",
        arguments | {"training": True, "passes": PASSES},
        context={"settings": ["dropout", "attention_dropout"]},
        tolerance=1e-3,
    )
