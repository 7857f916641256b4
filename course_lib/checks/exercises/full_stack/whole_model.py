"""Rebuild: the whole model, in a form that can stand in for the library's in a translator."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Generator, Tensor, nn

from course_lib.checks.engine.exercise import Answer, Case, Exercise, Failure, Part, Results
from course_lib.checks.engine.forms import name_tensors
from course_lib.checks.engine.mistakes import Mistakes, any_of
from course_lib.checks.engine.modules import (
    construct,
    parameter_shapes,
    set_parameters,
    shared_names,
    structure_mistakes,
)
from course_lib.checks.exercises.full_stack import (
    dropout,
    head,
    stack_input_mistakes,
    stack_inputs,
    tiny,
    tying,
)
from course_lib.checks.exercises.full_stack.halves import PROPERTIES, READY_MADE
from course_lib.checks.exercises.full_stack.tiny import SEPARATE, TINY, drawn_model, sentences
from course_lib.checks.exercises.full_stack.wiring import Wiring, wiring_mistakes
from course_lib.model import Transformer

IN_HALVES = {"methods": ["encode", "decode"]}  # marks a case that does not call forward
# The other attributes have parameters, and are found by those.
ATTRIBUTES = ("source_positions", "target_positions", "dropout")


def cases(generator: Generator) -> list[Case]:
    pad_id = int(torch.randint(1, TINY.vocab_size, (), generator=generator))
    plain = drawn_model(TINY, generator)
    separate = drawn_model(SEPARATE, generator, pad_id=pad_id)
    pair = {"source": torch.tensor([[5, 3, 0]]), "target": torch.tensor([[2, 7, 0]])}
    batch = {
        "source": sentences(generator, [4, 7, 2], 0),
        "target": sentences(generator, [5, 1, 3], 0),
    }
    gapped = {
        "source": tiny.with_a_gap(sentences(generator, [5, 3], pad_id), pad_id),
        "target": tiny.with_a_gap(sentences(generator, [4, 2], pad_id), pad_id),
    }
    unlike = f"separate tables and a pad id of {pad_id}"
    tall_encoder = replace(TINY, encoder_layers=2)
    tall_decoder = replace(SEPARATE, decoder_layers=2)
    return [
        Case("structure", "a model with tied tables", {"config": tall_encoder} | pair),
        Case("structure", "a model with separate tables", {"config": tall_decoder} | pair),
        whole_case("halves", "one padded pair", plain | pair | IN_HALVES),
        whole_case("halves", unlike, separate | gapped | IN_HALVES),
        whole_case("logits", "one padded pair", plain | pair),
        whole_case("logits", unlike, separate | gapped),
        whole_case("logits", "a model in float64", tiny.in_double_precision(plain) | batch),
        *dropout.cases_with_dropout(plain | batch),
    ]


def run(answer: Answer, arguments: Mapping[str, Any]) -> Results:
    model: Any = construct(answer, arguments["config"])
    source, target = arguments["source"], arguments["target"]
    if "parameters" not in arguments:
        with torch.no_grad():
            described = tying.describe(model, source, target)
        return described | {
            "keeps its config": getattr(model, "config", None) == arguments["config"],
            "missing attributes": [name for name in ATTRIBUTES if not hasattr(model, name)],
            "has a linear head": isinstance(getattr(model, "output", None), nn.Linear),
        }
    gradients = stack_inputs.wants_gradients(arguments)
    set_parameters(model.eval(), arguments["parameters"])

    def halves() -> Results:
        encoded = name_tensors(["memory", "source_mask"], model.encode(source))
        return encoded | name_tensors(["output of decode"], model.decode(target, *encoded.values()))

    def forward() -> Results:
        return name_tensors(["logits"], model(source, target))

    if "modes" in arguments:
        return dropout.observe_dropout(model, lambda: forward()["logits"], ["encoder", "decoder"])
    call = halves if "methods" in arguments else forward
    return stack_inputs.observe_wiring(model, call, gradients)


whole_case = partial(stack_inputs.solved, run, Transformer)


def fits_a_translator(case: Case, results: Results) -> Failure | None:
    if not results.get("keeps its config", True):
        return Failure("A translator reads the model's settings, so keep them as `config`.")
    if not results.get("has a linear head", True):
        return Failure("A translator calls the head itself, so `output` has to be an `nn.Linear`.")
    if missing := results.get("missing attributes"):
        return Failure(f"Your model should have an attribute called `{missing[0]}`.")
    return None


def wired(wiring: Wiring) -> Answer:
    class Miswired(Transformer):
        def encode(self, source: Tensor) -> tuple[Tensor, Tensor]:
            return wiring.encode(self, source)

        def decode(self, target: Tensor, memory: Tensor, source_mask: Tensor) -> Tensor:
            return wiring.decode(self, target, memory, source_mask)

        def forward(self, source: Tensor, target: Tensor) -> Tensor:
            source, target = wiring.sentences(source, target)
            return wiring.head(self, self.decode(target, *self.encode(source)))

    return Miswired


MISTAKES = Mistakes("stack-parameters")
MISTAKES.extend(structure_mistakes("stack-parameters"))
MISTAKES.add(
    "head-has-bias",
    "Your output head has a bias, as `nn.Linear` does unless it is told not to. Some models keep "
    "one, but ours scores each token by a dot product alone.",
    section="stack-head",
    sign=lambda case, results: "output.bias" in parameter_shapes(results),
)
MISTAKES.extend(tying.MISTAKES)


@MISTAKES.sign("positions-shared", section="positions-learned")
def shares_positions(case: Case, results: Results) -> bool:
    """One position module serves both sides. Sinusoids have nothing to learn, but learned positions
    need a table for the source and another for the target."""
    both = ["source_positions.weight", "target_positions.weight"]
    return both in shared_names(results)


MISTAKES.add(
    "config-not-kept",
    "Your model does not keep its config as `config`. Its own methods need the pad id, and a "
    "translator needs the other settings.",
    sign=lambda case, results: not results.get("keeps its config", True),
)
MISTAKES.add(
    "ties-backwards",
    "You tie the tables when the config asks for separate ones, and not when it asks for ties.",
    section="stack-tying",
    sign=any_of(tying.is_left_untied, tying.is_always_tied),
)


@MISTAKES.sign("other-kind-of-stack", section="encdec-decoder")
def has_a_stack_twice(case: Case, results: Results) -> bool:
    """One of your stacks is of the other's kind. The decoder's layers have cross-attention, and the
    encoder's have none."""

    def has(stack: str, block: str) -> bool:
        return f"{stack}.layers.0.{block}.query.weight" in parameter_shapes(results)

    is_two_encoders = has("decoder", "self_attention") and not has("decoder", "cross_attention")
    return is_two_encoders or has("encoder", "cross_attention")


MISTAKES.add(
    "attribute-missing",
    "One of the attributes in the table is missing, or has another name. Code that takes a model, "
    "as your own `encode_source` does, finds each block by its name.",
    sign=lambda case, results: bool(results.get("missing attributes")),
)
MISTAKES.extend(dropout.MISTAKES)
MISTAKES.extend(stack_input_mistakes.EITHER_SIDE)
MISTAKES.extend(stack_input_mistakes.SOURCE_SIDE)
MISTAKES.extend(stack_input_mistakes.TARGET_SIDE)
MISTAKES.extend(head.MISTAKES)
MISTAKES.extend(wiring_mistakes(wired))
MISTAKES.append(stack_inputs.EMBEDDINGS_CUT)

EXERCISE = Exercise(
    name="Transformer",
    parts={
        "structure": Part("parameters and ties", 5),
        "halves": Part("encode and decode", 3),
        "logits": Part("forward", 4),
        "dropout": Part("dropout", 2),
        "gradients": Part("gradients", 1),
    },
    cases=cases,
    run=run,
    reference=Transformer,
    properties=[tying.has_every_tie, fits_a_translator, *PROPERTIES],
    mistakes=MISTAKES,
    forbidden=["Transformer.__init__", *READY_MADE],
)
