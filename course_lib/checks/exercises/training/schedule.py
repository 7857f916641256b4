"""Rebuild: the paper's learning rate, which warms up and then decays."""

import math
from itertools import starmap

from torch import Generator

from course_lib.checks.engine.exercise import Answer, Case, Exercise, Part, Results
from course_lib.checks.engine.forms import as_float
from course_lib.checks.engine.inputs import case_with, sizes
from course_lib.checks.engine.mistakes import Mistakes
from course_lib.checks.engine.values import close
from course_lib.training import learning_rate


def cases(generator: Generator) -> list[Case]:
    early, warm, width = sizes(generator, 3)
    case = case_with("step", "d_model", "warmup_steps")

    # Each part spans both sides of the peak: on either side alone, different mistakes look alike.
    return [
        case("curve", "the first of 4 steps of warm-up", 1, 1, 4),
        case("curve", "the last of 4 steps of warm-up", 4, 1, 4),
        case("curve", "step 16, after 4 steps of warm-up", 16, 1, 4),
        case("curve", "the first step after the warm-up", 5, 1, 4),
        case("curve", "the last step before the peak", 3, 1, 4),
        case("curve", "a warm-up of one step", 1, 1, 1),
        case("curve", "early in a long warm-up", early, 1, 1000 * warm),
        case("curve", "late in a long run", 100_000 * early, 1, 1000 * warm),
        case("width", "a width of 16, at the peak", 4, 16, 4),
        case("width", "an odd width, during the warm-up", early, 2 * width + 1, 10 * warm),
        case("width", "the paper's last step", 100_000, 512, 4000),
        case("width", "the first step of a wide model's long warm-up", 1, 1024, 16_000),
    ]


def gives_a_neighbours_rate(case: Case, results: Results) -> bool:
    """The slip may be in the rising piece, the falling one or both."""
    step, _, warm = case.arguments.values()
    rising = [t * warm**-1.5 for t in (step - 1, step + 1) if step <= warm]
    falling = [t**-0.5 for t in (step - 1, step + 1) if t and step >= warm - 1]
    alike = any(math.isclose(results["rate"], each, rel_tol=1e-6) for each in rising + falling)
    return case.part == "curve" and alike  # which has a width of 1


def falling_as(power: float, factor: float) -> Answer:
    return lambda t, d, warm: factor * min(t / warm, 1) * (d * max(t, warm)) ** power


MISTAKES = Mistakes("training-schedule")
# These two models divide by zero at the first step, so no sign can see them.
MISTAKES.add(
    "off-by-one",
    "A step gets the rate of its neighbour. The argument already counts from 1, so the formula "
    "takes it as it is.",
    lambda t, d, warm: d**-0.5 * min((t - 1) ** -0.5, (t - 1) * warm**-1.5),
    lambda t, d, warm: d**-0.5 * min(1 / math.sqrt(t - 1), (t - 1) * warm**-1.5),
    sign=gives_a_neighbours_rate,
)
MISTAKES.add(
    "warm-up-off-by-one",
    "Your warm-up is one step too long or too short. The peak is at step `warmup_steps`.",
    models=[
        lambda t, d, warm, slip=slip: d**-0.5 * min(t**-0.5, t * (warm + slip) ** -1.5)
        for slip in (-1, 1)
    ],
)
MISTAKES.add(
    "max-for-min",
    "You follow the larger of the two terms, so your rate starts at its boldest, dips, and then "
    "climbs for ever. The straight line comes first, and at every step the schedule is the smaller "
    "of the two.",
    lambda t, d, warm: d**-0.5 * max(t**-0.5, t * warm**-1.5),
)
MISTAKES.add(
    "never-decays",
    "Your warm-up is right, but the rate never comes down. Large steps on noisy gradients would "
    "keep the model jittering round a good solution.",
    lambda t, d, warm: d**-0.5 * t * warm**-1.5,
    lambda t, d, warm: learning_rate(min(t, warm), d, warm),
)
MISTAKES.add(
    "no-warm-up",
    "Your decay is right, but the rate does not climb to it. Adam's first steps rest on almost no "
    "evidence, so they have to be the smallest.",
    lambda t, d, warm: (d * t) ** -0.5,
    lambda t, d, warm: learning_rate(max(t, warm), d, warm),
    lambda t, d, warm: d**-0.5 * min(t**-0.5, t * warm**1.5),
)
MISTAKES.add(
    "terms-meet-elsewhere",
    "Your rising term has the wrong power of `warmup_steps`, so it meets the falling term before "
    "the warm-up is over. The two should be equal at its last step.",
    lambda t, d, warm: d**-0.5 * min(t**-0.5, t / warm),
    lambda t, d, warm: d**-0.5 * min(t**-0.5, t * warm**-0.5),
)
MISTAKES.add(
    "climbs-too-high",
    "Your climb is straight, but it ends far above the falling piece, so the rate drops off a "
    "cliff. The two pieces should give the same rate at the last step of the warm-up.",
    lambda t, d, warm: d**-0.5 * (t / warm if t < warm else t**-0.5),
    lambda t, d, warm: d**-0.5 * (t / warm if t <= warm else t**-0.5),
)
MISTAKES.add(
    "climb-is-curved",
    "Your climb reaches the right peak, but as a square root and not a straight line, so the first "
    "steps are too bold. It should be a share of the peak's rate, which is a constant.",
    lambda t, d, warm: min(t / warm, 1) / math.sqrt(d * t),
)
MISTAKES.add(
    "whole-number-division",
    "Your rate is 0 all through the warm-up, as happens when `//` rounds the share of the warm-up "
    "down to a whole number.",
    lambda t, d, warm: learning_rate(t, d, warm) * (t >= warm),
)
MISTAKES.add(
    "climb-upside-down",
    "Your rate falls during the warm-up. The share of the peak is the steps taken over the steps "
    "of the warm-up, and not the other way up.",
    lambda t, d, warm: learning_rate(max(t, warm), d, warm) * max(warm / t, 1),
)
MISTAKES.add(
    "wrong-power",
    "One of your powers is wrong, or covers the wrong factors. The fall is 1 over a square root, "
    "which is a power of -0.5, and Python works out a power before it multiplies or divides.",
    *starmap(falling_as, [(-1, 1), (-1, 0.5), (-1, 2), (0.5, 1), (-2, 1)]),
    lambda t, d, warm: min(t**-1 / 2, t * warm**-1.5),
    lambda t, d, warm: min(1 / t, t * warm**-1.5),
    lambda t, d, warm: min(t**-0.5, (t * warm) ** -1.5),
    lambda t, d, warm: min(t**-0.5, warm * t**-1.5),
)
MISTAKES.add(
    "sizes-assumed",
    "You use the paper's width of 512 or its 4,000 steps of warm-up in place of an argument.",
    lambda t, d, warm: learning_rate(t, 512, warm),
    lambda t, d, warm: learning_rate(t, d, 4000),
    lambda t, d, warm: learning_rate(t, 512, 4000),
)
MISTAKES.add(
    "peak-of-1",
    "Your curve has the right shape, but its peak does not depend on the length of the warm-up. "
    "Toolkits that let you choose the peak do this, so it is a different convention. In the "
    "paper's, a longer warm-up has a lower peak.",
    lambda t, d, warm: learning_rate(t, d, warm) * warm**0.5,
)
MISTAKES.add(
    "times-default-rate",
    "Your rate is multiplied by 0.001, which is Adam's default. The formula gives the rate itself, "
    "and not a factor to apply to another rate.",
    lambda t, d, warm: learning_rate(t, d, warm) / 1000,
)
MISTAKES.add(
    "width-factor",
    "The curve is right, but the factor in front of it is not. Wider models take smaller steps: "
    "four times the width should halve the rate.",
    models=[
        lambda t, d, warm, power=power: learning_rate(t, 1, warm) * d**power
        for power in (-1, 0, 0.5)
    ],
)
MISTAKES.add(
    "tensor-function",
    "You hand plain Python numbers to a function that takes tensors. No tensor is needed here.",
    error=r"(min|minimum|sqrt|rsqrt)\(\).*(must be Tensor|invalid combination of arguments)",
)
MISTAKES.add(
    "negative-rate",
    "Your rate is negative, which would send the model uphill. The formula's minus signs are in "
    "its exponents, so look for a `*` that should be `**`.",
    sign=lambda case, results: results["rate"] < 0,
)


@MISTAKES.sign("width-in-one-piece", part="width")
def misplaces_the_width(case: Case, results: Results) -> bool:
    """With a width of 1 your rates are right, so `d_model` is missing from one piece, or enters it
    wrongly. Both pieces are divided by its square root."""
    step, d_model, warm = case.arguments.values()
    pieces = [step**-0.5, step * warm**-1.5]
    rates = [piece * d_model**power for piece in pieces for power in (-1, -0.5, 0, 0.5, 1)]
    return any(close(results["rate"], each, 1e-6) for each in rates)


@MISTAKES.sign("fall-is-wrong", part="curve")
def is_past_the_peak(case: Case, results: Results) -> bool:
    """Your climb is right, and the piece after the peak is not. There the whole product of the
    width and the step is under the root, and the step counts from the start of training."""
    return case.arguments["step"] >= case.arguments["warmup_steps"]


@MISTAKES.sign("climb-is-wrong", part="curve")
def is_before_the_peak(case: Case, results: Results) -> bool:
    """Your falling piece is right, and the climb is not. It is a straight line through 0, whose
    height at `warmup_steps` is what the falling piece gives at that step."""
    step, _, warm = case.arguments.values()
    is_only_rounded = close(results["rate"], learning_rate(**case.arguments), 0.01)
    return step <= warm and not is_only_rounded


MISTAKES.add(
    "caret-for-power",
    "In Python `^` is not a power. It is the exclusive or of two whole numbers.",
    error=r"unsupported operand type\(s\) for \^",
)
MISTAKES.add(
    "tensor-for-float",
    "You return a tensor, and the rate is a plain float. No tensor is needed here.",
    error="a tensor in place of a float",
)

EXERCISE = Exercise(
    name="learning_rate",
    parts={"curve": Part("the rise and the fall", 4), "width": Part("the model's width", 1)},
    cases=cases,
    run=lambda answer, arguments: {"rate": as_float(answer(*arguments.values()))},
    reference=learning_rate,
    mistakes=MISTAKES,
    forbidden=["learning_rate", "scheduled_rate"],
)
