"""Rebuild: encoding and decoding, as functions that use the blocks of a model."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import torch
from torch import Generator, Tensor

from course_lib.checks.engine.exercise import Answer, Case, Exercise, Part, Results, Run
from course_lib.checks.engine.forms import name_tensors
from course_lib.checks.engine.inputs import normal
from course_lib.checks.exercises.full_stack import dropout, stack_inputs
from course_lib.checks.exercises.full_stack.dropout import BOTH_MODES
from course_lib.checks.exercises.full_stack.stack_input_mistakes import (
    EITHER_SIDE,
    SOURCE_SIDE,
    TARGET_SIDE,
)
from course_lib.checks.exercises.full_stack.tiny import (
    SEPARATE,
    TINY,
    build_model,
    drawn_model,
    in_double_precision,
    sentences,
    with_a_gap,
)
from course_lib.checks.exercises.full_stack.wiring import wiring_mistakes
from course_lib.model import Transformer, padding_mask

READY_MADE = ["Transformer.encode", "Transformer.decode", "Transformer.forward"]
PROPERTIES = [
    stack_inputs.is_wired_rightly,
    dropout.drops_the_inputs,
    stack_inputs.passes_gradients_back,
]


def on_a_model(stack: str, inputs: Sequence[str], returns: Sequence[str]) -> Run:
    def run(answer: Answer, arguments: Mapping[str, Any]) -> Results:
        gradients = stack_inputs.wants_gradients(arguments)
        model = build_model(arguments)

        def call() -> Results:
            return name_tensors(returns, answer(model, *(arguments[name] for name in inputs)))

        if "modes" in arguments:
            return dropout.observe_dropout(model, lambda: call()[returns[0]], [stack])
        return stack_inputs.observe_wiring(model, call, gradients)

    return run


run_encode = on_a_model("encoder", ["source"], ["memory", "source_mask"])
run_decode = on_a_model("decoder", ["target", "memory", "source_mask"], ["output"])
encode_case = partial(stack_inputs.solved, run_encode, Transformer.encode)
decode_case = partial(stack_inputs.solved, run_decode, Transformer.decode)


def encode_cases(generator: Generator) -> list[Case]:
    pad_id = int(torch.randint(1, TINY.vocab_size, (), generator=generator))
    plain = drawn_model(TINY, generator)
    noisy = plain | {"config": dropout.NOISY}
    separate = drawn_model(SEPARATE, generator, pad_id=pad_id, encoder_layers=2)
    batch = {"source": sentences(generator, [4, 7, 2], 0)}
    gapped = {"source": with_a_gap(sentences(generator, [5, 3], pad_id), pad_id)}
    return [
        encode_case("zero", "one padded sentence", plain | {"source": torch.tensor([[5, 3, 0]])}),
        encode_case("zero", "a padded batch", drawn_model(SEPARATE, generator) | batch),
        encode_case("any", f"a pad id of {pad_id}, also inside a sentence", separate | gapped),
        encode_case("any", "a model in float64", in_double_precision(plain) | batch),
        Case("dropout", "a model with dropout", noisy | batch | BOTH_MODES, expected={}),
        Case("gradients", "a backward pass in eval mode", noisy | batch, gradients=True),
    ]


def decoding(generator: Generator, target: Tensor, source_lengths: list[int]) -> dict[str, Tensor]:
    """A target, with a memory for sources of these lengths."""
    source = sentences(generator, source_lengths, 0)
    memory = normal(generator, *source.shape, TINY.d_model)
    return {"target": target, "memory": memory, "source_mask": padding_mask(source, 0)}


def decode_cases(generator: Generator) -> list[Case]:
    pad_id = int(torch.randint(1, TINY.vocab_size, (), generator=generator))
    plain = drawn_model(TINY, generator)
    noisy = plain | {"config": dropout.NOISY}
    separate = drawn_model(SEPARATE, generator, pad_id=pad_id, decoder_layers=2)
    one = decoding(generator, torch.tensor([[2, 7, 0]]), [3])
    batch = decoding(generator, sentences(generator, [3, 9], 0), [2, 2])
    short = decoding(generator, sentences(generator, [4, 1, 2], 0), [5, 5, 5])
    gapped = decoding(generator, with_a_gap(sentences(generator, [4, 3], pad_id), pad_id), [1, 3])
    precise = in_double_precision(plain) | short | {"memory": short["memory"].double()}
    return [
        decode_case("target", "one padded target", plain | one),
        decode_case(
            "target", "a batch of padded targets", drawn_model(SEPARATE, generator) | short
        ),
        decode_case("any", f"padded sources, and a pad id of {pad_id}", separate | gapped),
        decode_case("any", "a model in float64", precise),
        Case("dropout", "a model with dropout", noisy | batch | BOTH_MODES, expected={}),
        Case("gradients", "a backward pass in eval mode", noisy | batch, gradients=True),
    ]


ENCODE = Exercise(
    name="encode_source",
    parts={
        "zero": Part("the memory and its mask", 4),
        "any": Part("any pad id or dtype", 2),
        "dropout": Part("dropout", 1),
        "gradients": Part("gradients", 1),
    },
    cases=encode_cases,
    run=run_encode,
    reference=Transformer.encode,
    properties=PROPERTIES,
    mistakes=[
        *dropout.MISTAKES,
        *EITHER_SIDE,
        *SOURCE_SIDE,
        *wiring_mistakes(
            ["source_input", "tested_for_padding", "source_mask"], lambda wiring: wiring.encode
        ),
        stack_inputs.EMBEDDINGS_CUT,
    ],
    forbidden=READY_MADE,
)

DECODE = Exercise(
    name="decode_target",
    parts={
        "target": Part("the target and its mask", 6),
        "any": Part("padded sources, and any pad id or dtype", 3),
        "dropout": Part("dropout", 1),
        "gradients": Part("gradients", 1),
    },
    cases=decode_cases,
    run=run_decode,
    reference=Transformer.decode,
    properties=PROPERTIES,
    mistakes=[
        *dropout.MISTAKES,
        *EITHER_SIDE,
        *TARGET_SIDE,
        *wiring_mistakes(
            [
                "decoded",
                "target_input",
                "causal_length",
                "tested_for_padding",
                "target_mask",
                "decoder_arguments",
                "decoder_output",
            ],
            lambda wiring: wiring.decode,
        ),
        stack_inputs.EMBEDDINGS_CUT,
    ],
    forbidden=READY_MADE,
)
