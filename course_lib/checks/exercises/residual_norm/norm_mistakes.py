"""The known mistakes in layer normalisation. Later exercises build their models from these."""

from dataclasses import dataclass
from functools import partial

from torch import Tensor

from course_lib.checks.engine.exercise import Answer, Case, Results
from course_lib.checks.engine.mistakes import Mistakes
from course_lib.checks.engine.values import close
from course_lib.checks.exercises.residual_norm import vectors
from course_lib.model import layer_norm

Axes = int | tuple[int, ...] | None


def mean_over(dim: Axes, keepdim: bool = True) -> Answer:
    return lambda x: x.mean(dim, keepdim=keepdim)


def variance_over(dim: Axes, correction: int = 0, keepdim: bool = True) -> Answer:
    return lambda x: x.var(dim, correction=correction, keepdim=keepdim)


@dataclass(frozen=True)
class Norm:
    """Right as it stands. Each model of a mistake replaces a step or two."""

    mean: Answer = lambda x: x.mean(-1, keepdim=True)
    variance: Answer = lambda x: x.var(-1, correction=0, keepdim=True)
    divisor: Answer = lambda variance, eps: (variance + eps).sqrt()
    formula: Answer = lambda x, mean, s, gain, bias: (x - mean) / s * gain + bias

    def __call__(self, x: Tensor, gain: Tensor, bias: Tensor, eps: float) -> Tensor:
        return self.formula(x, self.mean(x), self.divisor(self.variance(x), eps), gain, bias)


def either_variance(step: str, *ways: Answer) -> list[Answer]:
    """A slip in another step often comes with `var`'s default."""
    return [Norm(variance=variance_over(-1, n), **{step: way}) for way in ways for n in (0, 1)]


with_divisor = partial(either_variance, "divisor")
assembled = partial(either_variance, "formula")


def with_variance(*ways: Answer) -> list[Answer]:
    return [Norm(variance=lambda x, way=way: way(x).unsqueeze(-1)) for way in ways]


def before_gain_and_bias(case: Case, results: Results) -> tuple[Tensor, Tensor] | None:
    """The answer's normalised vectors and the right ones, if they differ."""
    arguments = {**case.arguments, **case.arguments.get("parameters", {})}
    if "output" not in results:
        return None
    x, gain, bias, eps = (arguments[name] for name in ("x", "gain", "bias", "eps"))
    if close(results["output"], layer_norm(x, gain, bias, eps), case.tolerance):
        return None
    return (results["output"] - bias) / gain, layer_norm(x, gain**0, 0 * bias, eps)


MISTAKES = Mistakes("residual-layer-norm")


@MISTAKES.sign("root-of-zero", section="residual-norm-details")
def has_no_slope_at_zero_variance(case: Case, results: Results) -> bool:
    """Your outputs are right, but equal entries give NaN gradients, as when you take the root of
    the variance alone and square it again. A root has an infinite slope at 0, so take one only
    after eps has been added."""
    x, gradient = case.arguments["x"], results.get("gradient of x")
    return gradient is not None and not x.diff().any() and bool(gradient.isnan().all())


@MISTAKES.sign("negative-variance")
def has_a_negative_variance(case: Case, results: Results) -> bool:
    """Your variance has come out below 0, as it can when you find it as the difference of two large
    numbers that have each been rounded. Subtract the mean before you square."""
    is_rounding_case = case.part == "training" and not case.gradients
    return is_rounding_case and bool(results["output"].isnan().any())


MISTAKES.add(
    "no-eps",
    "There is no eps under your fraction, so a vector whose entries are all equal gives 0/0.",
    Norm(divisor=lambda variance, eps: variance.sqrt()),
)
MISTAKES.add(
    "eps-ignored",
    "You use a fixed eps in place of the one that you are given. Models differ in their eps, and "
    "each has to be run with its own.",
    models=[
        lambda x, gain, bias, eps, fixed=fixed: layer_norm(x, gain, bias, fixed)
        for fixed in (1e-5, 1e-6, 1e-8, 1e-12)
    ],
)
MISTAKES.add(
    "no-root",
    "You divide by the variance, and not by its square root. Doubling a vector multiplies its "
    "variance by four, so your large vectors come out small and your small ones large. Note that "
    "`** 1/2` takes no root: it halves.",
    models=with_divisor(
        lambda v, eps: v + eps,
        lambda v, eps: (v**2 + eps).sqrt(),
        lambda v, eps: 2 * (v + eps),
        lambda v, eps: (v + eps) / 2,
    ),
)
MISTAKES.add(
    "over-the-batch",
    "Your mean or your variance takes in other tokens, as in BatchNorm. A token's output would "
    "then depend on padding and on the future. Each token's own entries are all that count.",
    section="residual-batch-norm",
    models=[
        Norm(mean_over(one), variance_over(other, correction))
        for dim in (0, -2, (0, 1), (-2, -1), None)
        for one, other in [(dim, dim), (dim, -1), (-1, dim)]
        for correction in (0, 1)
    ],
)
MISTAKES.add(
    "axis-from-the-front",
    "You normalise along axis 1. That is a token's entries in a matrix, but in a batch it is the "
    "positions of a sentence. However many axes there are, the entries are the last.",
    Norm(mean_over(1), variance_over(1)),
    section="residual-batch-norm",
)
MISTAKES.add(
    "axis-not-kept",
    "Your mean or variance has lost the axis that it was taken along. Broadcasting matches axes "
    "from the end, so it lines the tokens' statistics up with the entries instead.",
    models=[
        Norm(mean_over(-1, one), variance_over(-1, correction, other))
        for one, other in [(False, False), (True, False), (False, True)]
        for correction in (0, 1)
    ],
)
MISTAKES.add(
    "mean-not-subtracted",
    "You rescale each vector without subtracting its mean. Some later models do so on purpose, but "
    "LayerNorm discards both the mean and the scale.",
    Norm(mean=lambda x: 0),
    Norm(lambda x: 0, lambda x: x.square().mean(-1, keepdim=True)),
)
MISTAKES.add(
    "gain-or-bias-unused",
    "The gain or the bias is never applied. Both start out doing nothing, so an untrained model "
    "would not notice, but a trained one relies on them.",
    lambda x, gain, bias, eps: layer_norm(x, gain**0, bias, eps),
    lambda x, gain, bias, eps: layer_norm(x, gain, 0 * bias, eps),
    lambda x, gain, bias, eps: layer_norm(x, gain**0, 0 * bias, eps),
)
MISTAKES.add(
    "bias-before-gain",
    "You add the bias before you multiply by the gain, so the gain scales it too. The bias comes "
    "last.",
    lambda x, gain, bias, eps: layer_norm(x, gain, gain * bias, eps),
)
MISTAKES.add(
    "deviation-for-variance",
    "You put the standard deviation under the root. `std` is the root of the variance already, so "
    "you take the root twice.",
    models=with_divisor(lambda variance, eps: (variance.sqrt() + eps).sqrt()),
)
MISTAKES.add(
    "sum-for-mean",
    "Your variance is the sum of the squared distances from the mean. It should be their average, "
    "or a wider vector would come out smaller.",
    models=with_variance(lambda x: vectors.centred(x).square().sum(-1)),
)
MISTAKES.add(
    "distances-not-squared",
    "Your variance is not the average of the squared distances from the mean. Each distance is "
    "squared first, or those above the mean would cancel those below.",
    models=with_variance(
        lambda x: vectors.centred(x).mean(-1),
        lambda x: vectors.centred(x).mean(-1).square(),
        lambda x: vectors.centred(x).abs().mean(-1),
    ),
)
MISTAKES.add(
    "variance-from-zero",
    "Your variance is the average square of the entries themselves. It should measure them from "
    "their mean.",
    models=with_variance(lambda x: x.square().mean(-1)),
)
MISTAKES.add(
    "multiplied-by-the-spread",
    "You multiply by the spread where you should divide by it, so large vectors grow larger still. "
    "`rsqrt` is one over the root already.",
    models=with_divisor(lambda variance, eps: (variance + eps).rsqrt()),
)
MISTAKES.add(
    "gain-and-bias-swapped",
    "You multiply by the bias and add the gain. It is the gain that multiplies. If you call a "
    "function for this, check the order of its arguments.",
    models=assembled(lambda x, mean, s, gain, bias: (x - mean) / s * bias + gain),
)
MISTAKES.add(
    "gain-before-the-norm",
    "You apply the gain before you normalise, and normalising undoes much of its work. The gain "
    "and the bias come last.",
    lambda x, gain, bias, eps: layer_norm(x * gain + bias, gain**0, 0 * bias, eps),
    lambda x, gain, bias, eps: layer_norm(x * gain, gain**0, bias, eps),
)
MISTAKES.add(
    "brackets",
    "You have the right pieces, but group them differently from the equation. The whole of x - μ "
    "is divided by the root alone, the gain multiplies that, and the bias is added last.",
    models=assembled(
        lambda x, mean, s, gain, bias: x - mean / s * gain + bias,
        lambda x, mean, s, gain, bias: (x - mean / s) * gain + bias,
        lambda x, mean, s, gain, bias: (x - mean) / (s * gain) + bias,
        lambda x, mean, s, gain, bias: (x - mean) / (s * gain + bias),
        lambda x, mean, s, gain, bias: (x - mean) / s * (gain + bias),
    ),
)
MISTAKES.add(
    "wrong-operator",
    "A sign or an operator differs from the equation's. The mean is taken from x, the gain "
    "multiplies, and the bias is added.",
    models=assembled(
        lambda x, mean, s, gain, bias: (mean - x) / s * gain + bias,
        lambda x, mean, s, gain, bias: (x + mean) / s * gain + bias,
        lambda x, mean, s, gain, bias: (x - mean) / s * gain - bias,
        lambda x, mean, s, gain, bias: (x - mean) / s * gain * bias,
        lambda x, mean, s, gain, bias: (x - mean) / s + gain + bias,
        lambda x, mean, s, gain, bias: (x - mean) / s @ gain + bias,
    ),
)
MISTAKES.add(
    "not-normalised",
    "You apply the gain and the bias to a vector that has not been divided by its spread.",
    models=assembled(
        lambda x, mean, s, gain, bias: x * gain + bias,
        lambda x, mean, s, gain, bias: (x - mean) * gain + bias,
    ),
)
MISTAKES.add(
    "gain-and-bias-twice",
    "You apply the gain and the bias twice. The function `layer_norm` applies them already.",
    lambda x, gain, bias, eps: layer_norm(x, gain, bias, eps) * gain + bias,
)
MISTAKES.add(
    "input-returned",
    "You return `x` as it arrived. The normalised vectors are a new tensor, and they are wanted in "
    "training and eval modes alike.",
    lambda x, gain, bias, eps: x,
)


@MISTAKES.sign("another-divisor", section="residual-norm-details")
def has_another_divisor(case: Case, results: Results) -> bool:
    """Your mean, gain and bias are right, but what you divide by is not √(σ² + ε). Compare your
    variance with one found by hand, and see what happens to eps."""
    both = before_gain_and_bias(case, results)
    return both is not None and vectors.lies_along(*both)


@MISTAKES.sign("another-centre")
def has_another_centre(case: Case, results: Results) -> bool:
    """Before the gain and the bias, your vectors do not have a mean of 0. So what you subtract is
    not the mean of that token's own entries, or you add something afterwards."""
    both = before_gain_and_bias(case, results)
    return both is not None and vectors.lies_along(vectors.centred(both[0]), both[1])


MISTAKES.cite("residual-norm-details")
MISTAKES.add(
    "unbiased-variance",
    "Your variance divides by one less than the number of entries, as `var` and `std` do unless "
    "told otherwise. That suits a sample, but here we have the whole vector.",
    Norm(variance=variance_over(-1, correction=1)),
)
MISTAKES.add(
    "eps-outside-root",
    "You add eps to the standard deviation. It belongs inside the root, with the variance. The two "
    "agree on ordinary vectors, and part ways when the variance is as small as eps.",
    Norm(divisor=lambda variance, eps: variance.sqrt() + eps),
)
MISTAKES.add(
    "eps-subtracted",
    "You take eps away from the variance, which can leave less than 0 under the root. It is added, "
    "to keep the divisor away from 0.",
    Norm(divisor=lambda variance, eps: (variance - eps).sqrt()),
)
