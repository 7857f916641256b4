"""Extend: layer normalisation's backward pass, by hand."""

from collections.abc import Callable

import torch
from torch import Generator, Tensor

from course_lib.checks.engine.backward import FORBIDDEN, Autograd, small_gradient
from course_lib.checks.engine.backward_mistakes import gradient_mistakes
from course_lib.checks.engine.exercise import Answer, Case, Exercise, Part, Sign, Tensors
from course_lib.checks.engine.forms import returns
from course_lib.checks.engine.mistakes import Mistakes
from course_lib.checks.engine.values import close
from course_lib.checks.exercises.residual_norm import norm_mistakes, vectors
from course_lib.checks.exercises.residual_norm.norm_mistakes import Norm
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
FORWARD_MISTAKES = [
    "unbiased-variance",
    "eps-outside-root",
    "no-root",
    "mean-not-subtracted",
    "deviation-for-variance",
    "sum-for-mean",
    "variance-from-zero",
    "multiplied-by-the-spread",
]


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


def without_gain(x: Tensor, gain: Tensor, bias: Tensor, eps: float) -> Tensor:
    return layer_norm(x, torch.ones_like(gain), bias, eps)


def is_off_along(direction: Callable[[Tensor, Tensor], Tensor]) -> Sign:
    """A sign: each token's error in `grad_x` is a multiple of `direction(x, right gradient)`."""

    def is_explained(case: Case, yours: Tensor, right: Tensor) -> bool:
        x = case.arguments["x"]
        is_for_x = case.part in ("mean", "variance") and yours.shape == x.shape
        return is_for_x and vectors.lies_along(yours - right, direction(x, right))

    return AUTOGRAD.right_but_for(is_explained)


def gain_multiplies(what: Answer) -> Answer:
    """A forward pass whose gain meets `what(x, gain, bias, eps)`, which passes no gradient."""
    return lambda x, gain, bias, eps: what(x, gain, bias, eps).detach() * gain + bias


MISTAKES = Mistakes("residual-layer-norm")
MISTAKES.extend(gradient_mistakes(AUTOGRAD))
# The backward pass has to normalise x again, and can go wrong there as the forward pass can.
for mistake in norm_mistakes.MISTAKES.named(*FORWARD_MISTAKES):
    MISTAKES.reuse(mistake, models=(), sign=AUTOGRAD.as_if(*mistake.models), part="parameters")
MISTAKES.add(
    "gain-times-input",
    "Your `grad_gain` is made from `x` before it is divided by its spread. The gain never meets "
    "that: it multiplies the normalised vector.",
    sign=AUTOGRAD.as_if(
        gain_multiplies(lambda x, *_: x), gain_multiplies(lambda x, *_: vectors.centred(x))
    ),
    part="parameters",
)
MISTAKES.add(
    "gain-in-its-own-gradient",
    "Your `grad_gain` has the gain in it. The output changes with the gain at a rate that is set "
    "by what the gain multiplies, which is the normalised vector alone.",
    sign=AUTOGRAD.as_if(
        gain_multiplies(layer_norm),
        gain_multiplies(lambda x, gain, bias, eps: layer_norm(x, gain, 0 * bias, eps)),
        gain_multiplies(lambda x, gain, bias, eps: gain),
    ),
    part="parameters",
)
MISTAKES.add(
    "gain-in-the-bias-gradient",
    "Your `grad_bias` has the gain in it. The bias is added after the gain, so it reaches the "
    "output unchanged.",
    sign=AUTOGRAD.as_if(
        lambda x, gain, bias, eps: layer_norm(x, gain, bias * gain.detach(), eps),
        lambda x, gain, bias, eps: layer_norm(x, gain, bias, eps) * gain.detach(),
    ),
    part="parameters",
)


MISTAKES.add(
    "eps-left-out",
    "These are the gradients of a norm with another eps, or none. The backward pass has to divide "
    "by just what the forward pass did.",
    section="residual-norm-details",
    sign=AUTOGRAD.as_if(
        Norm(divisor=lambda variance, eps: variance.sqrt()),
        Norm(divisor=lambda variance, eps: (variance + 1e-5).sqrt()),
    ),
)


MISTAKES.add(
    "gain-forgotten",
    "Your `grad_x` would be right if the gain were all ones. The gradient passes back through the "
    "gain before it reaches the normalised vector.",
    sign=AUTOGRAD.as_if(without_gain),
    part="mean",
)


@MISTAKES.sign("gain-applied-last", part="mean")
def applies_gain_last(case: Case, results: Tensors) -> bool:
    """You multiply by the gain at the end. It is the last step on the way forward, so it is the
    first on the way back, before the entries' gradients are mixed."""
    late = AUTOGRAD.gradients(case, without_gain)["grad_x"] * case.arguments["gain"]
    return close(results["grad_x"], late, case.tolerance)


MISTAKES.add(
    "mean-held-fixed",
    "You treat the mean as a constant. Raising one entry raises the mean, which lowers every "
    "output. Adding one number to all the entries changes nothing, so each token's `grad_x` must "
    "add up to 0.",
    sign=AUTOGRAD.as_if(Norm(mean=lambda x: Norm.mean(x.detach()))),
    part="mean",
)
MISTAKES.add(
    "variance-held-fixed",
    "You treat the variance as a constant. Moving an entry away from the mean raises the variance, "
    "which shrinks the whole normalised vector, and that route is missing.",
    sign=AUTOGRAD.as_if(Norm(variance=lambda x: Norm.variance(x.detach()))),
    part="variance",
)
MISTAKES.add(
    "gradient-wrongly-divided",
    "Each token's `grad_x` points the right way, and has the wrong size. The forward pass divides "
    "by √(σ² + ε), once, and so must every route back.",
    sign=is_off_along(lambda x, right: right),
)
MISTAKES.add(
    "mean-route-wrong",
    "Your `grad_x` is out by the same amount in every entry of a token, so the fault is in the "
    "route through the mean. Check its sign, its divisors, and that the gain is in it.",
    sign=is_off_along(lambda x, right: torch.ones_like(x)),
)
MISTAKES.add(
    "variance-route-wrong",
    "The error in your `grad_x` follows each entry's distance from the mean, so the fault is in "
    "the route through the variance. Check its sign, its factors of 2 and d_model, the power of "
    "the divisor, and that the gain is in it.",
    sign=is_off_along(lambda x, right: vectors.centred(x)),
)
MISTAKES.add(
    "divided-by-the-gain",
    "You divide the gradient by the gain. A backward pass does not undo a step: it multiplies by "
    "that step's slope, which here is the gain itself.",
    sign=AUTOGRAD.as_if(lambda x, gain, bias, eps: layer_norm(x, 1 / gain, bias, eps)),
    part="mean",
)
MISTAKES.add(
    "averaged-across-tokens",
    "Your route through the mean mixes different tokens' gradients. Each token is normalised "
    "alone, so every sum in `grad_x` runs over its own entries.",
    section="residual-batch-norm",
    sign=AUTOGRAD.as_if(lambda x, gain, bias, eps: (x - x.mean(0)) / eps**0.5 * gain),
    part="mean",
)
MISTAKES.add(
    "axis-not-kept",
    "Two of your tensors do not line up. A sum or a mean over a token's entries has to keep its "
    "axis, or broadcasting lines the tokens up with the entries.",
    error="must match the size of tensor",
    part="parameters",
)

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
