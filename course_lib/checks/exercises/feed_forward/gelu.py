"""Rebuild: the GELU, from the error function."""

from math import pi, sqrt, tau

import torch
import torch.nn.functional as F
from torch import Generator, Tensor
from torch.special import ndtr

from course_lib.checks.engine.exercise import Case, Exercise, Part, Tensors
from course_lib.checks.engine.forms import returns
from course_lib.checks.engine.inputs import floats, normal, sizes
from course_lib.checks.engine.mistakes import Mistakes, varying


def cases(generator: Generator) -> list[Case]:
    five = floats([-3, -1, 0, 1, 3])
    return [
        Case("values", "five numbers", {"z": five}),
        Case("values", "five numbers in double precision", {"z": five.double()}),
        Case("values", "numbers far from 0", {"z": floats([-5000, -100, -10, 10, 100, 5000])}),
        Case("values", "a batch", {"z": 2 * normal(generator, *sizes(generator, 3))}),
        Case("training", "a backward pass", {"z": five}, gradients=True),
        Case("training", "a backward pass far from 0", {"z": 1000 * five}, gradients=True),
    ]


def gelu(z: Tensor, scale: float) -> Tensor:
    return z * (1 + torch.erf(z * scale)) / 2


def has_a_share_out_of_range(case: Case, results: Tensors) -> bool:
    z = case.arguments["z"]
    shares = (results["activations"] / z)[z != 0]
    is_zero_at_zero = not results["activations"][z == 0].any()
    return is_zero_at_zero and bool(((shares - 0.5).abs() > 0.501).any())


MISTAKES = Mistakes("ffn-gelu")
MISTAKES.add(
    "approximate-gelu",
    "This is one of the two usual approximations to the GELU, built on tanh or the sigmoid. Some "
    "real models use them, but here we want the exact function, as the library does.",
    lambda z: F.gelu(z, approximate="tanh"),
    lambda z: z * (1.702 * z).sigmoid(),
)
MISTAKES.add(
    "probability-alone",
    "You return Φ(z), which levels off at 1. It is only the share of z that gets through.",
    ndtr,
)
MISTAKES.add(
    "erf-scale",
    "What you give to the error function is not z/√2, so your Φ belongs to a bell curve whose "
    "variance is not 1.",
    models=varying(gelu, "scale", 1, 0.5, 0.25, 2, 2**0.5, pi**-0.5, tau**-0.5, (2 / pi) ** 0.5),
)
MISTAKES.add(
    "root-rounded",
    "Your √2 has too few digits. Let Python work it out.",
    models=varying(gelu, "scale", 1 / 1.4, 1 / 1.41, 1 / 1.414, 0.7, 0.707, 0.71),
)
MISTAKES.add(
    "not-a-probability",
    "What you multiply z by is not a probability. The error function runs from -1 to 1, and has to "
    "be both shifted and halved to run from 0 to 1. Check your brackets too.",
    lambda z: z * (2 * ndtr(z) - 1),
    lambda z: z * 2 * ndtr(z),
    lambda z: z * (ndtr(z) - 0.5),
    lambda z: z * (2 * ndtr(z) - 0.5),
    lambda z: z * (ndtr(z) + 0.5),
    lambda z: z * ndtr(z) / 2,
    sign=has_a_share_out_of_range,
)
MISTAKES.add(
    "wrong-tail",
    "You multiply by the probability of drawing a larger number, so it is the negative inputs that "
    "get through. Φ(z) is the area to the left of z.",
    lambda z: z * ndtr(-z),
)
MISTAKES.add(
    "sign-dropped",
    "Your Φ is the same for z and for -z. The error function is negative for a negative number, "
    "and that is what brings Φ below a half.",
    lambda z: z * ndtr(z.abs()),
)
MISTAKES.add(
    "root-outside-erf",
    "You divide by √2 after the error function. It is z that is divided, before it goes in.",
    lambda z: z * (1 + z.erf() / sqrt(2)) / 2,
    lambda z: z * (1 + z.erf()) / sqrt(2) / 2,
)
MISTAKES.add(
    "not-a-product",
    "z does not multiply the whole of Φ(z). Check your brackets: Φ is a sum of two terms, and z "
    "has to multiply both.",
    lambda z: z + ndtr(z),
    lambda z: z / 2 + (z / sqrt(2)).erf(),
    lambda z: z / 2 + (z / sqrt(2)).erf() / 2,
    lambda z: z + (z / sqrt(2)).erf() / 2,
    lambda z: 0.5 + z * (z / sqrt(2)).erf() / 2,
)
MISTAKES.add(
    "another-function",
    "This is another activation function. The GELU's curve comes from the error function, and it "
    "dips below 0 for negative inputs.",
    F.relu,
    F.silu,
    lambda z: z.relu() * ndtr(z),
    lambda z: z * (1 + (z / sqrt(2)).tanh()) / 2,
)
MISTAKES.add(
    "density",
    "You multiply by the height of the bell curve at z. Φ(z) is the area under it to the left of "
    "z, which rises from 0 to 1 and never comes down.",
    lambda z: z * (-z.square() / 2).exp() / sqrt(tau),
)
MISTAKES.add(
    "number-or-tensor",
    "`torch.sqrt` takes only a tensor, and the functions in `math` take only a single number.",
    error=r"sqrt\(\): argument 'input'.* must be Tensor|only one element tensors can be conv",
)

EXERCISE = Exercise(
    name="gelu",
    parts={"values": Part("values", 5), "training": Part("gradients", 1)},
    cases=cases,
    run=returns("activations"),
    reference=F.gelu,
    mistakes=MISTAKES,
    forbidden=["gelu", "gelu_"],
)
