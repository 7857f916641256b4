"""Rebuild: the hidden layer, which is a linear map and a ReLU."""

from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Generator, Tensor

from course_lib.checks.engine.exercise import Case, Exercise, Failure, Mistake, Part, Tensors
from course_lib.checks.engine.forms import returns
from course_lib.checks.engine.mistakes import Mistakes, varying
from course_lib.checks.exercises.feed_forward.network import Activation, forward_cases

WRONG_BOUNDS = [(0, 1), (0, 0), (1, None), (-1, None), (-1, 1)]


def cases(generator: Generator) -> list[Case]:
    return [
        replace(case, arguments={name: case.arguments[name] for name in ("x", "w1", "b1")})
        for case in forward_cases(generator)
    ]


def hidden(x: Tensor, w1: Tensor, b1: Tensor, activation: Activation = torch.relu) -> Tensor:
    return activation(x @ w1 + b1)


def is_never_negative(case: Case, results: Tensors) -> Failure | None:
    if (results["activations"] < 0).any():
        return Failure("No activation should be negative.")
    return None


# The later exercises make these mistakes too, and build their own models from these.
MISTAKES = Mistakes("ffn-equation")
wrong_activation = MISTAKES.varying(hidden, "activation")
MISTAKES.add(
    "activation-first",
    "You apply the ReLU too early, to the input or to a parameter. It belongs on the whole result "
    "of the first linear map, where it decides which units fire.",
    lambda x, w1, b1: x.relu() @ w1 + b1,
    lambda x, w1, b1: (x.relu() @ w1 + b1).relu(),
    lambda x, w1, b1: x @ w1.relu() + b1,
    lambda x, w1, b1: x @ w1 + b1.relu(),
)
MISTAKES.add(
    "bias-after-activation",
    "You add the first bias after the ReLU. It sets how good a match must be for its unit to fire, "
    "and can do that only from inside.",
    lambda x, w1, b1: (x @ w1).relu() + b1,
)
MISTAKES.add(
    "no-first-bias",
    "The first bias is left out, so every unit has its threshold at 0.",
    lambda x, w1, b1: (x @ w1).relu(),
)
wrong_activation(
    "on-or-off",
    "Your units report only whether they fire, as 1 or 0. A unit that fires should pass on its "
    "input, or there is no slope for training to follow.",
    lambda z: (z > 0).to(z.dtype),
)
wrong_activation(
    "another-activation",
    "You use another activation function. Other models do, but the paper and our translator use "
    "the ReLU, and weights that were trained with one do not suit another.",
    *(F.gelu, F.silu, F.leaky_relu, F.relu6, F.elu, F.softplus, torch.tanh, torch.sigmoid),
    lambda z: z.softmax(dim=-1),
    section="ffn-gelu",
)
MISTAKES.add(
    "first-bias-misapplied",
    "The first bias is not added to the result of the matrix product. It has one number for each "
    "unit, and that sum both decides whether the unit fires and is what it passes on.",
    lambda x, w1, b1: (x @ w1 - b1).relu(),
    lambda x, w1, b1: (x @ w1 * b1).relu(),
    lambda x, w1, b1: (x @ (w1 + b1)).relu(),
    lambda x, w1, b1: ((x + b1) @ w1).relu(),
    lambda x, w1, b1: (x @ w1 + b1[:, None]).relu(),
    lambda x, w1, b1: (x @ w1 + b1) * (x @ w1 > 0),
    lambda x, w1, b1: x @ w1 * (x @ w1 + b1 > 0),
)
MISTAKES.add(
    "entry-by-entry",
    "You multiply by a matrix entry by entry, which is what `*` does. The equation has a matrix "
    "product, in which each output adds up a share of every input.",
    lambda x, w1, b1: (x * w1 + b1).relu(),
)
MISTAKES.add(
    "matrix-on-the-left",
    "You put a matrix on the left of the tokens, as you would for column vectors. Here each token "
    "is a row, so the matrix goes on its right.",
    lambda x, w1, b1: (w1 @ x + b1).relu(),
    lambda x, w1, b1: (w1.T @ x + b1).relu(),
)


MISTAKES.cite("ffn-linear")
wrong_activation(
    "no-activation",
    "No ReLU takes effect: either there is none, or its result is thrown away. Without it the "
    "whole network collapses into a single linear map, however many units it has.",
    lambda z: z,
)
wrong_activation(
    "negative-part",
    "You keep the negative numbers and set the positive ones to 0. The ReLU does the opposite: 0 "
    "is the least that it returns, and not the most.",
    lambda z: z.clamp(max=0),
)
wrong_activation(
    "absolute-value",
    "You turn a negative input into a positive one. The ReLU turns it into 0, so that a unit which "
    "does not match the token stays silent.",
    torch.abs,
)
wrong_activation(
    "wrong-bounds",
    "Your activations have a ceiling, or a floor that is not 0. The ReLU has a floor of 0, and "
    "passes on everything above it unchanged.",
    *(lambda z, bounds=bounds: z.clamp(*bounds) for bounds in WRONG_BOUNDS),
)

# These two arise only where the matrices are handled directly.
TRANSPOSED = (
    "You use a matrix transposed, as `nn.Linear` and `F.linear` do. Here the matrices are as the "
    "equation has them, with a row for each input and a column for each output."
)
MAX_OF_TENSOR = Mistake(
    "max-of-a-tensor",
    "The equation's max compares each entry with 0 separately. Python's `max` and `if` need one "
    "number at a time, and `torch.max` and `torch.maximum` cannot take a plain 0 to compare with.",
    "ffn-equation",
    error=r"Boolean value of Tensor with more than one|max\(\) received an invalid comb"
    r"|maximum\(\): argument .* must be Tensor",
)

EXERCISE = Exercise(
    name="hidden_units",
    parts={
        "single": Part("a row for each token", 5),
        "batched": Part("leading axes", 2),
        "training": Part("gradients", 1),
    },
    cases=cases,
    run=returns("activations"),
    reference=hidden,
    properties=[is_never_negative],
    mistakes=[
        *MISTAKES,
        MAX_OF_TENSOR,
        Mistake(
            "matrix-transposed",
            TRANSPOSED,
            "ffn-module",
            models=[lambda x, w1, b1: (x @ w1.T + b1).relu()],
        ),
        Mistake(
            "max-along-an-axis",
            "You take the largest entry along an axis: that is what a number means to `max`. "
            "The equation's max compares each entry with the number 0, and keeps the shape.",
            "ffn-equation",
            models=varying(
                hidden, "activation", lambda z: z.max(0), lambda z: z.amax(0), lambda z: z.amax(-1)
            ),
        ),
    ],
    forbidden=["relu", "relu_", "relu6", "leaky_relu", "leaky_relu_"],
)
