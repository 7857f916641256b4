"""Extend: fold a norm's gain and bias into the linear layer that follows it.

The judge runs the folded layer beside the original pair, so the package needs no answer.
"""

from collections.abc import Callable
from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Generator, Tensor

from course_lib.checks.engine.exercise import Case, Exercise, Failure, Part, Sign, Tensors
from course_lib.checks.engine.forms import returns
from course_lib.checks.engine.inputs import floats, in_double, normal, sizes
from course_lib.checks.engine.mistakes import Mistakes, any_of
from course_lib.checks.engine.values import close
from course_lib.checks.exercises.residual_norm.vectors import TOLERANCE, centred, lies_along
from course_lib.model import layer_norm

PARTS = {
    "gain": Part("the gain, with a square matrix", 3),
    "bias": Part("the bias too", 3),
    "oblong": Part("any shape of matrix", 2),
    "centring": Part("the subtraction of the mean", 3),
}
EPS = 1e-5


def cases(generator: Generator) -> list[Case]:
    narrow, wide = sorted(size + 2 for size in sizes(generator, 2))
    square = {
        "gain": floats([2, -3]),
        "bias": floats([1, 2]),
        "weight": floats([[1, 2], [0, -1]]),
        "linear_bias": floats([5, -1]),
    }
    oblong = square | {
        "weight": floats([[1, 2], [0, -1], [4, 1]]),
        "linear_bias": floats([5, -1, 0]),
    }

    def small(part: str, description: str, layers: Tensors) -> Case:
        x = floats([[3, 1], [0, 4]])
        return Case(part, description, layers, context={"x": x}, tolerance=TOLERANCE)

    return [
        small("gain", "two inputs and a norm with no bias", square | {"bias": floats([0, 0])}),
        drawn(generator, "gain", wide, wide),
        small("bias", "two inputs and two outputs", square),
        drawn(generator, "bias", wide, wide),
        small("oblong", "two inputs and three outputs", oblong),
        small("oblong", "a gain with a 0 in it", oblong | {"gain": floats([0, 2])}),
        small("oblong", "double precision", in_double(oblong)),
        drawn(generator, "oblong", narrow, wide),
        drawn(generator, "oblong", wide, 1),
        small("centring", "two inputs and three outputs", oblong),
        drawn(generator, "centring", wide, narrow),
    ]


def drawn(generator: Generator, part: str, inputs: int, outputs: int) -> Case:
    layers = {
        "gain": 1 + normal(generator, inputs),
        "bias": normal(generator, inputs) * (part != "gain"),
        "weight": normal(generator, outputs, inputs),
        "linear_bias": normal(generator, outputs),
    }
    context = {"x": 1 + normal(generator, 2 * inputs, inputs)}
    description = f"a layer from width {inputs} to width {outputs}"
    return Case(part, description, layers, context=context, tolerance=TOLERANCE)


def unfolded(x: Tensor, gain: Tensor, bias: Tensor, weight: Tensor, linear_bias: Tensor) -> Tensor:
    return F.linear(layer_norm(x, gain, bias, EPS), weight, linear_bias)


def original(case: Case, model: Callable[..., Tensor] = unfolded) -> Tensor:
    return model(*(each.double() for each in (case.context["x"], *case.arguments.values())))


def folded(case: Case, results: Tensors) -> Tensor:
    x = case.context["x"].double()
    top = x if case.part == "centring" else x - x.mean(dim=-1, keepdim=True)
    normalised = top / torch.sqrt(x.var(dim=-1, keepdim=True, correction=0) + EPS)
    return F.linear(normalised, results["new_weight"].double(), results["new_bias"].double())


def fits_the_layer(case: Case, results: Tensors) -> Failure | None:
    for name, old in {"new_weight": "weight", "new_bias": "linear_bias"}.items():
        yours, wanted = results[name], case.arguments[old]
        if (yours.shape, yours.dtype) != (wanted.shape, wanted.dtype):
            statement = (
                f"`{name}` should have shape {tuple(wanted.shape)} and dtype {wanted.dtype}, "
                f"like `{old}`."
            )
            return Failure(statement, {f"your {name}": yours})
    return None


def gives_the_same_output(case: Case, results: Tensors) -> Failure | None:
    wanted, yours = original(case), folded(case, results)
    if close(yours, wanted, case.tolerance):
        return None
    bare = "only divided by its spread" if case.part == "centring" else "normalised"
    statement = f"Given `x` {bare}, your layer should return what the norm and the old layer did."
    shown = {f"your {name}": value for name, value in results.items()}
    return Failure(
        statement, shown | case.context | {"expected output": wanted, "your output": yours}
    )


def behaves_like(*models: Callable[..., Tensor]) -> Sign:
    """A sign. Each model takes the arguments of `unfolded`."""

    def sign(case: Case, results: Tensors) -> bool:
        return is_wrong(case, results) and any(
            close(folded(case, results), original(case, model), case.tolerance) for model in models
        )

    return sign


def is_wrong(case: Case, results: Tensors) -> bool:
    """Whether the results fit the layer, and give the wrong output."""
    return not fits_the_layer(case, results) and gives_the_same_output(case, results) is not None


def weight_acts_like(*models: Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]) -> Sign:
    """A sign that ignores the biases. Each model alters the gain and the weight."""

    def sign(case: Case, results: Tensors) -> bool:
        if not is_wrong(case, results):
            return False
        gain, bias, weight, linear_bias = (each.double() for each in case.arguments.values())
        yours = folded(case, results) - results["new_bias"]
        for model in models:
            g, w = model(gain, weight)
            if w.shape == weight.shape:
                theirs = unfolded(case.context["x"].double(), g, 0 * bias, w, 0 * linear_bias)
                if close(yours, theirs, case.tolerance):
                    return True
        return False

    return sign


def bias_meets_the_transpose(case: Case, results: Tensors) -> bool:
    sign = behaves_like(lambda x, g, b, w, c: unfolded(x, g, 0 * b, w, c + b @ w))
    return case.part == "bias" and sign(case, results)


def has_wrong_shape(name: str, old: str) -> Sign:
    return lambda case, results: results[name].shape != case.arguments[old].shape


MISTAKES = Mistakes("ffn-module")


MISTAKES.add(
    "gain-on-the-outputs",
    "Your gain scales the layer's outputs. The norm comes first, so it scales the layer's inputs. "
    "Remember that `nn.Linear` stores a row for each output.",
    sign=behaves_like(lambda x, g, b, w, c: g * unfolded(x, g**0, b, w, 0 * c) + c),
    part="gain",
)


MISTAKES.add(
    "norm-bias-lost",
    "The norm's bias has gone missing. It is the same for every token, so what the layer makes of "
    "it is the same for every token too, and has to be kept somewhere.",
    section="ffn-linear",
    sign=behaves_like(lambda x, g, b, w, c: unfolded(x, g, 0 * b, w, c)),
)
MISTAKES.add(
    "linear-bias-lost",
    "The layer's own bias has gone missing. It still has to be added.",
    section="ffn-linear",
    sign=behaves_like(lambda x, g, b, w, c: unfolded(x, g, b, w, 0 * c)),
)


MISTAKES.add(
    "bias-skips-the-matrix",
    "You add the norm's bias straight to the layer's output. It is part of the layer's input, so "
    "it goes through the matrix first.",
    section="ffn-linear",
    sign=behaves_like(lambda x, g, b, w, c: unfolded(x, g, 0 * b, w, c) + b),
    part="bias",
)


MISTAKES.add(
    "bias-scaled-by-gain",
    "Your gain scales the norm's bias too, as it would if you put the bias through the new matrix. "
    "In the norm, the bias is added after the gain.",
    section="residual-layer-norm",
    sign=behaves_like(
        lambda x, g, b, w, c: unfolded(x, g, g * b, w, c),
        lambda x, g, b, w, c: unfolded(x, g, g * centred(b), w, c),
    ),
)


@MISTAKES.sign("mean-left-in", section="residual-layer-norm", part="centring")
def leaves_the_mean_in(case: Case, results: Tensors) -> bool:
    """Your layer is right for vectors whose mean is 0, but not for others. To do the subtraction's
    job, it must not notice when one number is added to every entry."""
    if not is_wrong(case, results):
        return False
    return gives_the_same_output(replace(case, part="oblong"), results) is None


MISTAKES.add(
    "gain-left-out",
    "Your new weight acts just as the old one did, so the gain is lost. Check that the weight "
    "which you return is the one that you scaled.",
    section="residual-layer-norm",
    sign=weight_acts_like(lambda g, w: (g**0, w)),
)
MISTAKES.add(
    "gain-not-multiplied",
    "You divide by the gain, add it or apply it twice. The norm multiplies each of the layer's "
    "inputs by its gain, once, and the new weight has to do the same.",
    section="residual-layer-norm",
    sign=weight_acts_like(
        lambda g, w: (1 / g, w), lambda g, w: (g**0, w + g), lambda g, w: (g**2, w)
    ),
)
MISTAKES.add(
    "weight-transposed",
    "You use the weight transposed. `nn.Linear` stores a row for each output and a column for each "
    "input, and a square matrix raises no error when they are mixed up.",
    sign=any_of(weight_acts_like(lambda g, w: (g, w.T)), bias_meets_the_transpose),
)


@MISTAKES.sign("centred-along-the-outputs")
def centres_the_columns(case: Case, results: Tensors) -> bool:
    """Your columns add up to 0, so you centre across the outputs. The norm's mean is taken across
    the inputs, and `nn.Linear` stores a column for each of those."""
    return is_wrong(case, results) and bool(results["new_weight"].sum(0).abs().max() < 1e-4)


@MISTAKES.sign("axis-not-kept", part="gain")
def shifts_every_row_alike(case: Case, results: Tensors) -> bool:
    """You take the same vector from every row of the weight. A mean for each row has to keep its
    axis, or broadcasting lines the rows' means up with the columns."""
    if not is_wrong(case, results):
        return False
    errors = folded(case, results) - original(case)
    ones = torch.ones_like(errors)
    return lies_along(errors, ones) and not lies_along(errors.T, ones.T)


MISTAKES.add(
    "centred-after-the-gain",
    "Your layer subtracts the mean of the scaled vector. The norm subtracts the mean first and "
    "applies the gain afterwards, so the weight takes those steps over in reverse order.",
    section="residual-layer-norm",
    sign=weight_acts_like(lambda g, w: (g, centred(w))),
)
MISTAKES.add(
    "wrong-new-bias",
    "Your new weight is right, and your new bias is not. It has to equal what the old layer "
    "returned for a token whose normalised vector is all zeros.",
    section="ffn-linear",
    sign=weight_acts_like(lambda g, w: (g, w)),
)
MISTAKES.add(
    "weight-changes-shape",
    "Your new weight has lost the old one's shape. The gain rescales the entries where they stand, "
    "and nothing is summed or transposed.",
    sign=has_wrong_shape("new_weight", "weight"),
)
MISTAKES.add(
    "bias-not-a-vector",
    "Your new bias does not have one number for each output. On its way through the layer, the "
    "norm's bias is summed over the inputs, as in any matrix product.",
    section="ffn-linear",
    sign=has_wrong_shape("new_bias", "linear_bias"),
)
MISTAKES.add(
    "square-matrix-assumed",
    "You are right for a square matrix, and raise an error for any other. The gain and the norm's "
    "bias have an entry for each column, and the layer's bias one for each row.",
    error="must match the size of tensor|size mismatch|cannot be multiplied",
    part="oblong",
)

EXERCISE = Exercise(
    name="fold_norm",
    parts=PARTS,
    cases=cases,
    run=returns("new_weight", "new_bias"),
    properties=[fits_the_layer, gives_the_same_output],
    mistakes=MISTAKES,
)
