"""Extend: layer normalisation's backward pass, by hand."""

import torch
from torch import Generator, Tensor

from course_lib.checks.backward import FORBIDDEN, Autograd, small_gradient
from course_lib.checks.exercise import Answer, Case, Exercise, Mistake, Part, Sign, Tensors
from course_lib.checks.exercises.residual_norm import vectors
from course_lib.checks.forms import returns
from course_lib.checks.values import close
from course_lib.model import layer_norm

NAMES = ["grad_x", "grad_gain", "grad_bias"]
AUTOGRAD = Autograd(
    layer_norm,
    judged={
        "parameters": ["grad_bias", "grad_gain"],
        "mean": ["grad_x"],
        "variance": ["grad_x"],
        "batched": NAMES[::-1],
    },
)
HUGE_EPS = 1e8


def cases(generator: Generator) -> list[Case]:
    def case(part: str, description: str, inputs: vectors.Arguments) -> Case:
        # Make up for a divisor far from 1, so that `grad_x` is neither tiny nor huge.
        scale = inputs["eps"] ** 0.5 if part == "mean" or inputs["x"].abs().max() < 0.01 else 1
        arguments = inputs | {"grad_output": scale * small_gradient(generator, inputs["x"])}
        return Case(part, description, arguments, tolerance=vectors.TOLERANCE)

    ordinary = vectors.ordinary(generator)
    matrices = ordinary | vectors.where_eps_matters(generator)
    return [
        *(case(part, *each) for part in ("parameters", "variance") for each in matrices.items()),
        *(
            case("mean", f"{description}, and a huge eps", inputs | {"eps": HUGE_EPS})
            for description, inputs in ordinary.items()
        ),
        *(case("batched", *each) for each in vectors.other_shapes(generator).items()),
    ]


def holding_fixed(*, mean: bool, variance: bool) -> Answer:
    """`layer_norm`, with the chosen statistics hidden from autograd."""

    def forward(x: Tensor, gain: Tensor, bias: Tensor, eps: float) -> Tensor:
        centre = (x.detach() if mean else x).mean(dim=-1, keepdim=True)
        spread = (x.detach() if variance else x).var(dim=-1, keepdim=True, correction=0)
        return (x - centre) / torch.sqrt(spread + eps) * gain + bias

    return forward


def without_gain(x: Tensor, gain: Tensor, bias: Tensor, eps: float) -> Tensor:
    return layer_norm(x, torch.ones_like(gain), bias, eps)


def applies_gain_last(case: Case, results: Tensors) -> bool:
    if case.part != "mean":
        return False
    late = AUTOGRAD.gradients(case, without_gain)["grad_x"] * case.arguments["gain"]
    return close(results["grad_x"], late, case.tolerance)


def ignores_eps(case: Case, results: Tensors) -> bool:
    def fixed(eps: float) -> Sign:
        return AUTOGRAD.as_if(lambda x, gain, bias, _: layer_norm(x, gain, bias, eps))

    return fixed(0)(case, results) or fixed(1e-5)(case, results)


MISTAKES = [
    *AUTOGRAD.summing_mistakes(),
    Mistake(
        "gain-times-input",
        "Your `grad_gain` is made from `x` as it arrived. The gain never meets that: it "
        "multiplies the normalised vector.",
        "residual-layer-norm",
        sign=AUTOGRAD.as_if(lambda x, gain, bias, eps: x * gain + bias, part="parameters"),
    ),
    Mistake(
        "eps-left-out",
        "These are the gradients of a norm with another eps, or none. The backward pass has to "
        "divide by just what the forward pass did.",
        "residual-norm-details",
        sign=ignores_eps,
    ),
    Mistake(
        "gain-forgotten",
        "Your `grad_x` would be right if the gain were all ones. The gradient passes back through "
        "the gain before it reaches the normalised vector.",
        "residual-layer-norm",
        sign=AUTOGRAD.as_if(without_gain, part="mean"),
    ),
    Mistake(
        "gain-applied-last",
        "You multiply by the gain at the end. It is the last step on the way forward, so it is "
        "the first on the way back, before the entries' gradients are mixed.",
        "residual-layer-norm",
        sign=applies_gain_last,
    ),
    Mistake(
        "mean-held-fixed",
        "You treat the mean as a constant. Raising one entry raises the mean, which lowers every "
        "output. Adding one number to all the entries changes nothing, so each token's `grad_x` "
        "must add up to 0.",
        "residual-layer-norm",
        sign=AUTOGRAD.as_if(holding_fixed(mean=True, variance=False), part="mean"),
    ),
    Mistake(
        "variance-held-fixed",
        "You treat the variance as a constant. Moving an entry away from the mean raises the "
        "variance, which shrinks the whole normalised vector, and that route is missing.",
        "residual-layer-norm",
        sign=AUTOGRAD.as_if(holding_fixed(mean=False, variance=True), part="variance"),
    ),
]

EXERCISE = Exercise(
    name="layer_norm_backward",
    parts={
        "parameters": Part("grad_gain and grad_bias", 4),
        "mean": Part("grad_x, when a huge eps keeps the divisor fixed", 4),
        "variance": Part("grad_x in general", 6),
        "batched": Part("leading axes", 2),
    },
    cases=cases,
    run=returns(*NAMES),
    properties=[AUTOGRAD.agrees],
    mistakes=MISTAKES,
    forbidden=[*FORBIDDEN, "native_layer_norm_backward", "native_layer_norm_backward.default"],
)
