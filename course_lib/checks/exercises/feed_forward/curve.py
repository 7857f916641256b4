"""Extend: set a network's weights by hand, so that it joins given points with straight lines.

Many sets of weights work, so the judge runs the network and compares it with `numpy.interp`.
"""

from collections.abc import Callable

import numpy as np
import torch
import torch.nn.functional as F
from torch import Generator, Tensor

from course_lib.checks.engine.exercise import Case, Exercise, Failure, Part, Sign, Tensors
from course_lib.checks.engine.forms import returns
from course_lib.checks.engine.inputs import floats, sizes
from course_lib.checks.engine.mistakes import Mistakes, breaks
from course_lib.checks.exercises.feed_forward.network import network

PARTS = {
    "joined": Part("straight lines from point to point", 6),
    "level": Part("level beyond both ends", 3),
    "few": Part("no more units than points", 3),
}
MARGIN = 0.01
REACH = 20.0  # inputs run from minus this to this
MOST_UNITS = 1000


def cases(generator: Generator) -> list[Case]:
    def uneven(count: int) -> tuple[Tensor, Tensor]:
        places = torch.randperm(201, generator=generator)[:count].sort().values
        return places / 10 - 10, torch.randint(-50, 51, (count,), generator=generator) / 10

    curves = {
        "three points": (floats([1, 2, 4]), floats([1, 3, 2])),
        "a curve with a level piece": (floats([-4, -1, 0, 3]), floats([2, -1, -1, 5])),
        "a point with no bend": (floats([-5, -2, 1, 2, 6]), floats([0, 3, 0, -1, 1])),
        "unevenly spaced points": uneven(4 + sizes(generator, 1)[0]),
        "fifty points": uneven(50),
    }
    two = {"xs": floats([-3, -1]), "ys": floats([4, 1])}
    return [
        *(
            Case(part, description, {"xs": xs, "ys": ys})
            for part in PARTS
            for description, (xs, ys) in curves.items()
        ),
        *(Case(part, "two points", two) for part in PARTS),
    ]


def wanted(case: Case, places: Tensor) -> Tensor:
    return torch.from_numpy(np.interp(places, *case.arguments.values()))


def heights_of(weights: Tensors, places: Tensor) -> Tensor:
    w1, b1, w2, b2 = (each.double() for each in weights.values())
    return network(places.double()[:, None], w1, b1, w2, b2)[:, 0]


def bends(weights: Tensors) -> Tensor:
    places = -weights["b1"].double() / weights["w1"][0].double()
    return places[places.isfinite()]


def places_to_try(case: Case, weights: Tensors, *, beyond: bool) -> Tensor:
    """Both curves are straight between these places, so no other can show a larger gap."""
    xs = case.arguments["xs"].double()
    low, high = (-REACH, REACH) if beyond else (float(xs[0]), float(xs[-1]))
    return torch.cat([xs, torch.tensor([low, high]), bends(weights).clamp(low, high)])


def first_miss(case: Case, weights: Tensors, *, beyond: bool) -> Tensor:
    """One place where the network is off the curve, or none."""
    places = places_to_try(case, weights, beyond=beyond)
    return places[~agree(heights_of(weights, places), wanted(case, places))][:1]


def agree(one: Tensor, other: Tensor) -> Tensor:
    return (one - other).abs() <= MARGIN


def shapes_fit(case: Case, weights: Tensors) -> Failure | None:
    shapes, d_ff = [tuple(each.shape) for each in weights.values()], weights["b1"].numel()
    if shapes != [(1, d_ff), (d_ff,), (d_ff, 1), (1,)] or not 1 <= d_ff <= MOST_UNITS:
        statement = (
            "The shapes should be (1, d_ff), (d_ff,), (d_ff, 1) and (1,), with d_ff from 1 to "
            f"{MOST_UNITS:,}. Yours are {', '.join(map(str, shapes))}."
        )
        return Failure(statement, well_formed=False)
    if is_not_finite(case, weights):
        return Failure("The weights should be finite numbers.", weights)
    return None


def follows_the_curve(case: Case, weights: Tensors) -> Failure | None:
    place = first_miss(case, weights, beyond=case.part == "level")
    if not len(place):
        return None
    statement = (
        f"For an input of {place.item():.4g}, your network should give "
        f"{wanted(case, place).item():.4g}, but it gives {heights_of(weights, place).item():.4g}."
    )
    return Failure(statement, {f"your {name}": value for name, value in weights.items()})


def has_few_units(case: Case, weights: Tensors) -> Failure | None:
    units, points = len(weights["b1"]), len(case.arguments["xs"])
    if case.part == "few" and units > points:
        return Failure(f"The curve is right, but you use {units} units for {points} points.")
    return None


def climbs(case: Case, weights: Tensors) -> tuple[Tensor, Tensor, Tensor]:
    """From each point to the next: how far across, how far up, and how far up the network goes."""
    xs, ys = (each.double() for each in case.arguments.values())
    return xs.diff(), ys.diff(), heights_of(weights, xs).diff()


def is_off_between_points(case: Case, weights: Tensors) -> bool:
    return bool(len(first_miss(case, weights, beyond=False)))


def has_slopes(*ways: Callable[[Tensor], Tensor]) -> Sign:
    """A sign. Each way turns the right slopes into the network's."""

    def sign(case: Case, weights: Tensors) -> bool:
        across, up, yours = climbs(case, weights)
        alike = any(agree(yours / across, way(up / across)).all() for way in ways)
        return alike and not agree(yours, up).all()

    return sign


def is_not_finite(case: Case, weights: Tensors) -> bool:
    return not all(each.isfinite().all() for each in weights.values())


def bends_only_at_points(case: Case, weights: Tensors) -> bool:
    return are_points(case, bends(weights))


def are_points(case: Case, places: Tensor) -> bool:
    return bool(agree(places[:, None], case.arguments["xs"]).any(dim=1).all())


MISTAKES = Mistakes("ffn-width")
MISTAKES.add(
    "not-finite",
    "Some of your weights come from dividing by 0. A piece may be level, and the curve need not "
    "bend at every point, so a rise or a change of slope can be 0.",
    sign=is_not_finite,
)


@MISTAKES.sign("wrong-height", section="ffn-equation")
def is_shifted(case: Case, weights: Tensors) -> bool:
    """Your curve has the right shape, but all of it is too high or too low. Ask what the network
    returns when no unit fires."""
    places = places_to_try(case, weights, beyond=False)
    gaps = heights_of(weights, places) - wanted(case, places)
    return bool(agree(gaps, gaps[0]).all()) and is_off_between_points(case, weights)


@MISTAKES.sign("slopes-pile-up")
def slopes_pile_up(case: Case, weights: Tensors) -> bool:
    """Your first piece is right, but each later one also has the slopes of all those before it. A
    unit that has begun to fire does not stop at the next point."""
    across, up, yours = climbs(case, weights)
    piled = agree(yours / across, (up / across).cumsum(dim=0)).all()
    return bool(piled and not agree(yours, up).all())


MISTAKES.add(
    "upside-down",
    "Every piece of your curve slopes the opposite way. A rise, and a change of slope, is the "
    "later value minus the earlier one.",
    sign=has_slopes(torch.neg),
)


@MISTAKES.sign("slopes-inverted")
def inverts_slopes(case: Case, weights: Tensors) -> bool:
    """Your slopes are the step across divided by the rise. A slope is the other way up."""
    # A level piece then has an infinite slope.
    if is_not_finite(case, weights):
        return not case.arguments["ys"].diff().all()
    return has_slopes(torch.reciprocal)(case, weights)


MISTAKES.add(
    "pieces-out-of-step",
    "Each piece has the slope of its neighbour, so your units are out of step with the points by "
    "one. The unit that sets a piece's slope starts to fire where that piece begins.",
    sign=has_slopes(lambda s: F.pad(s[:-1], (1, 0)), lambda s: F.pad(s[1:], (0, 1))),
)


@MISTAKES.sign("spacing-ignored")
def ignores_spacing(case: Case, weights: Tensors) -> bool:
    """Your slopes divide every rise by the same number, or by none. Neighbouring points can be any
    distance apart, and a slope is the rise for each step across."""
    across, up, yours = climbs(case, weights)
    slopes = yours / across
    factor = slopes @ up / (up @ up)
    return bool(factor > 0 and agree(slopes, factor * up).all() and not agree(yours, up).all())


@MISTAKES.sign("bends-mirrored")
def bends_are_mirrored(case: Case, weights: Tensors) -> bool:
    """Your units bend at minus the places of the points. A unit bends where its input, with the
    bias added, passes through 0."""
    mirrored = are_points(case, -bends(weights)) and not bends_only_at_points(case, weights)
    return mirrored and is_off_between_points(case, weights)


@MISTAKES.sign("not-level", part="level")
def slopes_beyond_an_end(case: Case, weights: Tensors) -> bool:
    """Your curve is right from the first point to the last, but it is not level beyond them. Each
    end is a bend too, and a bend takes a unit."""
    return not is_off_between_points(case, weights)


MISTAKES.add(
    "too-many-units",
    "You use more units than there are points. Units that bend at the same place can be merged "
    "into one, and the height needs no unit at all.",
    sign=breaks(has_few_units),
)


@MISTAKES.sign("sign-inside-the-relu")
def bends_only_upwards(case: Case, weights: Tensors) -> bool:
    """Your negative numbers are in `w1`, where they turn a unit round to face left. An activation
    is never negative, so only `w2` can make the curve bend downwards."""
    is_flipped = (weights["w1"] < 0).any() and (weights["w2"] >= 0).all()
    return bool(is_flipped) and is_off_between_points(case, weights)


@MISTAKES.sign("bends-misplaced")
def bends_elsewhere(case: Case, weights: Tensors) -> bool:
    """Some of your units bend where there is no point. A unit bends where its input is 0, and that
    place depends on its weight in `w1` as well as on its bias."""
    return is_off_between_points(case, weights) and not bends_only_at_points(case, weights)


@MISTAKES.sign("wrong-slopes")
def has_wrong_slopes(case: Case, weights: Tensors) -> bool:
    """Your units bend at the points, but the pieces between them have the wrong slopes. A piece's
    slope is the sum of `w1` times `w2` over all the units that fire there."""
    _, up, yours = climbs(case, weights)
    return bends_only_at_points(case, weights) and not agree(yours, up).all()


@MISTAKES.misshapen("axes-of-the-weights", section="ffn-equation")
def has_other_axes(case: Case, weights: Tensors) -> bool:
    """Your weights have a number for each unit, but not the axes that the network needs. The input
    and the output are 1 wide, and that is still an axis of `w1`, `w2` and `b2`."""
    return not miscounts_the_units(case, weights) and 1 <= weights["b1"].numel() <= MOST_UNITS


@MISTAKES.misshapen("unit-counts-differ")
def miscounts_the_units(case: Case, weights: Tensors) -> bool:
    """Your weights disagree about the number of units. `w1`, `b1` and `w2` each need one number for
    every unit, and `b2` only one. There is one piece fewer than there are points."""
    w1, b1, w2, b2 = (each.numel() for each in weights.values())
    return not w1 == b1 == w2 or b2 != 1


MISTAKES.add(
    "past-the-last-point",
    "You index past the end of the points or of your slopes. There is one piece fewer than there "
    "are points, and there may be only two points.",
    error="IndexError: .*(out of bounds|index out of range)",
)

EXERCISE = Exercise(
    name="curve_weights",
    parts=PARTS,
    cases=cases,
    run=returns("w1", "b1", "w2", "b2"),
    properties=[shapes_fit, follows_the_curve, has_few_units],
    mistakes=MISTAKES,
)
