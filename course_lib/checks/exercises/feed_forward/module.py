"""Rebuild: the network as a module that owns its parameters."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import torch
from torch import Generator, Tensor, nn

from course_lib.checks.engine.exercise import Answer, Case, Exercise, Part, Results, Sign
from course_lib.checks.engine.inputs import normal
from course_lib.checks.engine.layer_aliases import without_aliases
from course_lib.checks.engine.mistakes import Mistakes
from course_lib.checks.engine.modules import as_module, parameter_shapes, structure_mistakes
from course_lib.checks.exercises.feed_forward import function
from course_lib.checks.exercises.feed_forward.network import forward_cases, network
from course_lib.model import FeedForward


def cases(generator: Generator) -> list[Case]:
    built = [
        Case(
            "structure",
            f"FeedForward({d_model}, {d_ff})",
            {"d_model": d_model, "d_ff": d_ff, "x": normal(generator, 1, 1, d_model)},
        )
        for d_model, d_ff in [(2, 3), (7, 4)]
    ]
    evaluated = [for_the_module(case) for case in forward_cases(generator)]
    trained = [
        replace(
            case,
            description=f"{case.description}, in training mode",
            arguments={**case.arguments, "training": True},
        )
        for case in evaluated
        if case.part == "training"
    ]
    return [*built, *evaluated, *trained]


def for_the_module(case: Case) -> Case:
    """A case of the function `feed_forward`, with its matrices as `nn.Linear` stores them."""
    x, w1, b1, w2, b2 = case.arguments.values()
    parameters = {
        "expand.weight": w1.T,
        "expand.bias": b1,
        "contract.weight": w2.T,
        "contract.bias": b2,
    }
    arguments = {"d_model": len(b2), "d_ff": len(b1), "parameters": parameters, "x": x}
    return replace(case, arguments=arguments)


def run(answer: Answer, arguments: Mapping[str, Any]) -> Results:
    """Also report whether the module draws random numbers once it has been built."""
    states = []

    def build(d_model: int, d_ff: int) -> nn.Module:
        module = without_aliases(answer, ["expand", "contract"])(d_model, d_ff)
        states.append(torch.get_rng_state())
        return module

    results = as_module(["d_model", "d_ff"], ["output"])(build, arguments)
    drew = not torch.equal(states[0], torch.get_rng_state())
    return results | {"is random": True} if drew else results


def as_class(model: Answer) -> Answer:
    class Model(FeedForward):
        def forward(self, x: Tensor) -> Tensor:
            expand, contract = self.expand, self.contract
            return model(x, expand.weight.T, expand.bias, contract.weight.T, contract.bias)

    return Model


def expands_with(shape: Callable[[int, int], list[int]]) -> Sign:
    def sign(case: Case, results: Results) -> bool:
        found = parameter_shapes(results).get("expand.weight")
        return found == shape(case.arguments["d_model"], case.arguments["d_ff"])

    return sign


def stored_as(change: Callable[[Tensor], Tensor]) -> Answer:
    """A module that does this to each stored matrix, where it should transpose it."""
    return as_class(lambda x, w1, b1, w2, b2: network(x, change(w1.T), b1, change(w2.T), b2))


MISTAKES = Mistakes("ffn-module")
MISTAKES.extend(structure_mistakes("ffn-module"))
MISTAKES.add(
    "hidden-width-is-d_model",
    "Your hidden layer is d_model wide. The output still has the right shape, but the number of "
    "units is a separate setting, d_ff, and trained weights would not fit.",
    section="ffn-width",
    sign=expands_with(lambda d_model, d_ff: [d_model, d_model]),
)
MISTAKES.add(
    "ratio-fixed-at-four",
    "Your hidden layer is always four times d_model wide. That is the paper's choice of d_ff, but "
    "it is only a choice, and our translator makes another.",
    section="ffn-width",
    sign=expands_with(lambda d_model, d_ff: [4 * d_model, d_model]),
)
MISTAKES.add(
    "widths-swapped",
    "Your `expand` goes from d_ff to d_model. `nn.Linear` is told the width of its input first, "
    "although it stores its matrix the other way round.",
    sign=expands_with(lambda d_model, d_ff: [d_model, d_ff]),
)


@MISTAKES.sign("layer-without-bias", section="ffn-equation")
def lacks_a_bias(case: Case, results: Results) -> bool:
    """A linear map of yours has no bias. Some later models leave the biases out, but the paper's
    network has both, and so have the trained weights."""
    names = set(parameter_shapes(results))
    weights = {"expand.weight", "contract.weight"}
    return weights <= names < weights | {"expand.bias", "contract.bias"}


MISTAKES.add(
    "weight-not-transposed",
    "You use a layer's `weight` as if it were the equation's matrix. `nn.Linear` stores the "
    "transpose, with a row for each output, and reshaping does not undo that.",
    stored_as(lambda weight: weight),
    stored_as(lambda weight: weight.reshape(weight.T.shape)),
)


@MISTAKES.sign("random-in-eval-mode", section="residual-dropout")
def is_random_in_eval_mode(case: Case, results: Results) -> bool:
    """Your `forward` draws random numbers even in eval mode, as `F.dropout` does unless it is told
    the mode. A sentence would not translate the same way twice. This block has no dropout: ours is
    outside, on the block's output."""
    return "output" in results and "is random" in results and "training" not in case.arguments


MISTAKES.add(
    "class-called-on-tensor",
    "`nn.ReLU` is a class. Calling it on a tensor makes a new module, and applies nothing.",
    error=r"must be Tensor, not ReLU",
)
MISTAKES.add(
    "differs-in-training",
    "Your module is right in eval mode and wrong in training mode, as it would be with dropout "
    "inside. Some toolkits put it there. Ours is outside, on the block's output.",
    section="residual-dropout",
    # Each such case has a twin in eval mode, so a failure here alone is due to the mode.
    sign=lambda case, results: case.arguments.get("training", False),
)
MISTAKES.extend(mistake.adapted(as_class) for mistake in function.MISTAKES)

EXERCISE = Exercise(
    name="FeedForward",
    parts={
        "structure": Part("the parameters", 5),
        "single": Part("a row for each token", 6),
        "batched": Part("leading axes", 2),
        "training": Part("gradients, and training mode", 3),
    },
    cases=cases,
    run=run,
    reference=FeedForward,
    mistakes=MISTAKES,
    forbidden=["FeedForward.__init__", "FeedForward.forward", "network"],
)
