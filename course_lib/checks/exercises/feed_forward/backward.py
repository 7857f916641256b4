"""Extend: the network's backward pass, by hand."""

from dataclasses import replace
from functools import partial

import torch
from torch import Generator, Tensor

from course_lib.checks.engine.backward import FORBIDDEN, Autograd, small_gradient
from course_lib.checks.engine.backward_mistakes import gradient_mistakes
from course_lib.checks.engine.exercise import Answer, Case, Exercise, Part, Sign, Tensors
from course_lib.checks.engine.forms import returns
from course_lib.checks.engine.inputs import floats
from course_lib.checks.engine.mistakes import Mistakes
from course_lib.checks.engine.values import close
from course_lib.checks.exercises.feed_forward.network import (
    TOLERANCE,
    Activation,
    by_hand,
    matrices,
    network,
    other_shapes,
)

NAMES = ["grad_x", "grad_w1", "grad_b1", "grad_w2", "grad_b2"]
AUTOGRAD = Autograd(
    network,
    judged={
        "second": ["grad_b2", "grad_w2"],
        "first": ["grad_b1", "grad_w1"],
        "input": ["grad_x"],
        "corner": ["grad_b1", "grad_w1", "grad_x"],
        "batched": NAMES[::-1],
    },
)


def cases(generator: Generator) -> list[Case]:
    def case(part: str, description: str, inputs: Tensors) -> Case:
        arguments = inputs | {"grad_output": small_gradient(generator, inputs["x"])}
        return Case(part, description, arguments, tolerance=TOLERANCE)

    plain = matrices(generator).items()
    faint = by_hand([0, 0]) | {"b1": floats([1e-8, -1e-8, 2])}
    return [
        *(case(part, *each) for part in ("second", "first", "input") for each in plain),
        case("corner", "a token for which the first unit's input is exactly 0", by_hand([-1, 4])),
        case("corner", "units whose inputs are 1e-8, -1e-8 and 2", faint),
        *(case("batched", *each) for each in other_shapes(generator).items()),
    ]


def with_slope(slope: Activation) -> Answer:
    """The network, with a ReLU whose values are right and whose slope is this function."""

    def relu(z: Tensor) -> Tensor:
        return z.detach().relu() + slope(z.detach()) * (z - z.detach())

    return partial(network, activation=relu)


def relu_both_ways(z: Tensor) -> Tensor:
    z.register_hook(torch.relu)
    return z + (z.relu() - z).detach()


def partly_as_if(*forwards: Answer) -> Sign:
    """A sign: each wrong gradient is that of one of these forward passes. Others may be right."""

    def is_explained(case: Case, yours: Tensor, right: Tensor) -> bool:
        wrong = (x for forward in forwards for x in AUTOGRAD.gradients(case, forward).values())
        return any(close(yours, each, case.tolerance) for each in wrong)

    return AUTOGRAD.right_but_for(is_explained)


def is_square_in(gradient: str, bias: str) -> Sign:
    """A sign: a matrix's gradient is wrong, and as wide as this bias along both of its axes."""

    def sign(case: Case, results: Tensors) -> bool:
        right = AUTOGRAD.gradients(case).get(gradient)
        is_wrong = right is not None and not close(results[gradient], right, case.tolerance)
        return is_wrong and results[gradient].shape == 2 * case.arguments[bias].shape

    return sign


def is_only_wrong_in(axes: int) -> Sign:
    """A sign: of one map's two gradients, only the one with so many axes is wrong."""
    return AUTOGRAD.right_but_for(
        lambda case, yours, right: case.part in ("second", "first") and right.dim() == axes
    )


MISTAKES = Mistakes("ffn-equation")
MISTAKES.add(
    "transposed-gradient",
    "A gradient of yours is transposed. Each has the shape of the thing that it belongs to, and "
    "here the matrices are as the equation has them, not as `nn.Linear` stores them.",
    section="ffn-module",
    sign=AUTOGRAD.right_but_for(
        lambda case, x, right: right.dim() == 2 and close(x, right.T, case.tolerance)
    ),
)
MISTAKES.extend(gradient_mistakes(AUTOGRAD))
MISTAKES.add(
    "inputs-for-activations",
    "Your `grad_w2` is made from the units' inputs, before the ReLU. The second map only ever sees "
    "their activations, so a silent unit's row has no effect on the output.",
    sign=AUTOGRAD.as_if(partial(network, activation=lambda z: z)),
    part="second",
)

MISTAKES.cite("ffn-gelu")
MISTAKES.add(
    "slope-at-the-corner",
    "You let the gradient through a unit whose input is exactly 0. The ReLU has no one slope "
    "there, so this is only a convention, but PyTorch's is that the slope is 0.",
    sign=AUTOGRAD.as_if(with_slope(lambda z: z >= 0)),
    part="corner",
)
MISTAKES.add(
    "silent-units-learn",
    "A gradient of yours passes back through every unit, even those that did not fire. A small "
    "change to a silent unit's input changes nothing. If you do test for that, use the result "
    "everywhere, and remember that an activation is never below 0.",
    sign=partly_as_if(with_slope(torch.ones_like)),
)
MISTAKES.add(
    "activation-for-slope",
    "You multiply the gradient by a unit's own value. The chain rule asks for its slope, which is "
    "the same for every unit that fires, however strongly.",
    sign=partly_as_if(with_slope(torch.relu), with_slope(lambda z: z)),
)
MISTAKES.add(
    "relu-of-gradient",
    "You apply the ReLU to the gradient. Whether a unit lets it through depends on whether that "
    "unit fired in the forward pass, and not on the gradient's own sign.",
    sign=partly_as_if(partial(network, activation=relu_both_ways)),
)
MISTAKES.add(
    "slope-inverted",
    "The gradient passes back through the silent units, and not through those that fired. The "
    "ReLU's slope is 1 where its input is above 0.",
    sign=partly_as_if(with_slope(lambda z: z <= 0)),
)

MISTAKES.cite("ffn-equation")
MISTAKES.add(
    "first-bias-forgotten",
    "You leave out `b1` when you work out the units' inputs again. The backward pass needs the "
    "very activations that the forward pass had.",
    sign=partly_as_if(lambda x, w1, b1, w2, b2: network(x, w1, b1 - b1.detach(), w2, b2)),
)
MISTAKES.add(
    "wrong-input-to-second-map",
    "Your `grad_w2` has no axis for the units. A matrix's gradient is made from what that matrix "
    "read, and the second one read the activations.",
    sign=is_square_in("grad_w2", "b2"),
)
MISTAKES.add(
    "wrong-input-to-first-map",
    "Your `grad_w1` has the units along both of its axes. A matrix's gradient is made from what "
    "that matrix read, and the first one read `x`.",
    sign=is_square_in("grad_w1", "b1"),
)
MISTAKES.add(
    "shapes-do-not-fit",
    "Two tensors in one of your steps do not fit. Write down their shapes and the result's. On the "
    "way back, each matrix product has one factor transposed, and the ReLU's slope has an entry "
    "for each token and unit.",
    error="shapes cannot be multiplied|must match the size of tensor",
    part="second",
)


@MISTAKES.sign("gradient-from-above-dropped")
def starts_from_ones(case: Case, results: Tensors) -> bool:
    """A step of yours uses its own slope alone. The chain rule multiplies that by the gradient
    which arrives from the step above."""
    # Either at the output, or at the activations.
    x, _, _, w2, _, grad_output = case.arguments.values()
    ones = {"grad_output": torch.ones_like(grad_output)}
    changes = [ones, ones | {"w2": torch.ones_like(w2) / x.size(-1)}]
    twins = [replace(case, arguments={**case.arguments, **change}) for change in changes]
    wrong = [each for twin in twins for each in AUTOGRAD.gradients(twin).values()]
    sign = AUTOGRAD.right_but_for(
        lambda _, yours, right: any(close(yours, each, case.tolerance) for each in wrong)
    )
    return sign(case, results)


MISTAKES.add(
    "bias-gradient-wrong",
    "This map's matrix has the right gradient, and its bias has not. Both come from the gradient "
    "at the map's output, and a bias is like a weight whose input is always 1.",
    sign=is_only_wrong_in(axes=1),
)
MISTAKES.add(
    "matrix-gradient-wrong",
    "This map's bias has the right gradient, and its matrix has not. Each entry joins one of the "
    "map's inputs to one of its outputs, and its gradient needs both, for every token.",
    sign=is_only_wrong_in(axes=2),
)

EXERCISE = Exercise(
    name="feed_forward_backward",
    parts={
        "second": Part("the second map: grad_w2 and grad_b2", 4),
        "first": Part("the first map: grad_w1 and grad_b1", 5),
        "input": Part("grad_x", 3),
        "corner": Part("units whose inputs are at or near 0", 1),
        "batched": Part("leading axes", 3),
    },
    cases=cases,
    run=returns(*NAMES),
    properties=[AUTOGRAD.agrees],
    mistakes=MISTAKES,
    forbidden=FORBIDDEN,
)
