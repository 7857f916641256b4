"""Rebuild: encoding and decoding, as functions that use the blocks of a model."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import torch
from torch import Generator, Tensor

from course_lib.checks.engine.exercise import Answer, Case, Exercise, Part, Results, Run
from course_lib.checks.engine.forms import name_tensors
from course_lib.checks.engine.inputs import normal
from course_lib.checks.exercises.full_stack import dropout, stack_input_mistakes, stack_inputs, tiny
from course_lib.checks.exercises.full_stack.tiny import SEPARATE, TINY, drawn_model, sentences
from course_lib.checks.exercises.full_stack.wiring import IN_DECODE, IN_ENCODE, wiring_mistakes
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
        model = tiny.build_model(arguments)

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
    separate = drawn_model(SEPARATE, generator, pad_id=pad_id, encoder_layers=2)
    batch = {"source": sentences(generator, [4, 7, 2], 0)}
    gapped = {"source": tiny.with_a_gap(sentences(generator, [5, 3], pad_id), pad_id)}
    return [
        encode_case("zero", "one padded sentence", plain | {"source": torch.tensor([[5, 3, 0]])}),
        encode_case("zero", "a padded batch", drawn_model(SEPARATE, generator) | batch),
        encode_case("any", f"a pad id of {pad_id}, also inside a sentence", separate | gapped),
        encode_case("any", "a model in float64", tiny.in_double_precision(plain) | batch),
        *dropout.cases_with_dropout(plain | batch),
    ]


def decoding(generator: Generator, target: Tensor, source_lengths: list[int]) -> dict[str, Tensor]:
    """A target, with a memory for sources of these lengths."""
    source = sentences(generator, source_lengths, 0)
    memory = normal(generator, *source.shape, TINY.d_model)
    return {"target": target, "memory": memory, "source_mask": padding_mask(source, 0)}


def decode_cases(generator: Generator) -> list[Case]:
    pad_id = int(torch.randint(1, TINY.vocab_size, (), generator=generator))
    plain = drawn_model(TINY, generator)
    separate = drawn_model(SEPARATE, generator, pad_id=pad_id, decoder_layers=2)
    one = decoding(generator, torch.tensor([[2, 7, 0]]), [3])
    batch = decoding(generator, sentences(generator, [3, 9], 0), [2, 2])
    short = decoding(generator, sentences(generator, [4, 1, 2], 0), [5, 5, 5])
    gapped = decoding(
        generator, tiny.with_a_gap(sentences(generator, [4, 3], pad_id), pad_id), [1, 3]
    )
    precise = tiny.in_double_precision(plain) | short | {"memory": short["memory"].double()}
    untied = drawn_model(SEPARATE, generator)
    return [
        decode_case("target", "one padded target", plain | one),
        decode_case("target", "a batch of padded targets", untied | short),
        decode_case("any", f"padded sources, and a pad id of {pad_id}", separate | gapped),
        decode_case("any", "a model in float64", precise),
        *dropout.cases_with_dropout(plain | batch),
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
        *stack_input_mistakes.EITHER_SIDE,
        *stack_input_mistakes.SOURCE_SIDE,
        *wiring_mistakes(lambda wiring: wiring.encode, IN_ENCODE),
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
        *stack_input_mistakes.EITHER_SIDE,
        *stack_input_mistakes.TARGET_SIDE,
        *wiring_mistakes(lambda wiring: wiring.decode, IN_DECODE),
        stack_inputs.EMBEDDINGS_CUT,
    ],
    forbidden=READY_MADE,
)
