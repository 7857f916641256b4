"""Answers that set weights by hand: the patch, the curve and the two counterexamples."""

import pytest
import torch

from course_lib.checks import check
from course_lib.checks.testing import Samples

samples = Samples()


@samples.add("patch_unit", "passed")
def threshold_at_the_nearest(target, others, change):
    direction = target / target.norm()
    threshold = max(float(other @ direction) for other in others)
    return direction, -threshold, change / (target.norm() - threshold)


@samples.add("patch_unit", "passed")
def activation_of_one(target, others, change):
    radius = 0.6 * (others - target).norm(dim=1).min()
    column = 2 * target / radius**2
    return column, (1 - column @ target).reshape(1), change


@samples.add("patch_unit", "no-threshold")
def just_the_pattern(target, others, change):
    return target, 0, change / target.dot(target)


@samples.add("patch_unit", "bias-sign")
def threshold_as_bias(target, others, change):
    threshold = (target @ target + (others @ target).max()) / 2
    return target, threshold, change / (target @ target - threshold)


@samples.add("patch_unit", "threshold-too-low")
def nine_tenths(target, others, change):
    return target / target.dot(target), -0.9, 10 * change


@samples.add("patch_unit", "threshold-too-high")
def the_target_alone(target, others, change):
    return target / target.dot(target), -0.999, 1000 * change


@samples.add("patch_unit", "threshold-too-high")
def a_fixed_margin(target, others, change):
    threshold = (others @ target).max() + 0.01
    return target, -threshold, change / (target @ target - threshold)


@samples.add("patch_unit", "row-not-scaled")
def change_for_row(target, others, change):
    return target, -(others @ target).max(), change


@samples.add("patch_unit", "column-prefers-another")
def away_from_the_target(target, others, change):
    return -target, 0.0, change


@samples.add("patch_unit", "column-or-row-misshapen")
def as_matrices(target, others, change):
    return target[:, None], torch.zeros(1), change[None]


def hinges(places, heights, start):
    places, heights = torch.as_tensor(places), torch.as_tensor(heights)
    return torch.ones(1, len(places)), -places, heights.view(-1, 1), start.view(1)


def slopes_of(xs, ys):
    return (ys[1:] - ys[:-1]) / (xs[1:] - xs[:-1])


@samples.add("curve_weights", "passed")
def from_left_to_right(xs, ys):
    heights = []
    for slope in [*slopes_of(xs, ys).tolist(), 0]:
        heights.append(slope - sum(heights))
    return hinges(xs, heights, ys[0])


@samples.add("curve_weights", "passed")
def facing_left_by_solving(xs, ys):
    xs, ys = xs.double(), ys.double()
    equations = torch.cat([(xs - xs[:-1, None]).relu(), torch.ones(1, len(xs))])
    wanted = torch.cat([ys[:-1] - ys[-1], torch.zeros(1)])
    heights = torch.linalg.solve(equations, wanted)
    return -torch.ones(1, len(xs)), xs.float(), heights.float()[:, None], ys[-1:].float()


@samples.add("curve_weights", "wrong-height")
def from_zero(xs, ys):
    return *from_left_to_right(xs, ys)[:3], torch.zeros(1)


@samples.add("curve_weights", "slopes-pile-up")
def a_slope_for_each_unit(xs, ys):
    return hinges(xs[:-1], slopes_of(xs, ys), ys[0])


@samples.add("curve_weights", "spacing-ignored")
def rises_for_slopes(xs, ys):
    rises = torch.nn.functional.pad(ys.diff(), (1, 1))
    return hinges(xs, rises.diff(), ys[0])


@samples.add("curve_weights", "bends-mirrored")
def places_for_biases(xs, ys):
    w1, _, w2, b2 = from_left_to_right(xs, ys)
    return w1, xs, w2, b2


@samples.add("curve_weights", "pieces-out-of-step")
def starts_at_the_second_point(xs, ys):
    return hinges(xs[1:], from_left_to_right(xs, ys)[2][:-1], ys[0])


@samples.add("curve_weights", "not-level")
def no_last_unit(xs, ys):
    return hinges(xs[:-1], from_left_to_right(xs, ys)[2][:-1], ys[0])


@samples.add("curve_weights", "too-many-units")
def a_ramp_for_each_piece(xs, ys):
    slopes = slopes_of(xs, ys)
    return hinges(torch.cat([xs[:-1], xs[1:]]), torch.cat([slopes, -slopes]), ys[0])


@samples.add("curve_weights", "bends-misplaced")
def steps_through_the_points(xs, ys):
    rises = 20 * ys.diff()
    return hinges(torch.cat([xs[1:] - 0.05, xs[1:]]), torch.cat([rises, -rises]), ys[0])


@samples.add("columns_counterexample", "passed")
@samples.add("pruning_counterexample", None)
def random_numbers():
    return [torch.randn(shape) for shape in [(5, 3), (3, 8), (8,), (8, 3), (3,)]]


@samples.add("columns_counterexample", None)
@samples.add("pruning_counterexample", "passed")
def a_unit_that_always_fires():
    x, w1, b1, w2, b2 = random_numbers()
    w1[:, 2], b1[2] = 0, 5
    return x[:1], w1, b1, w2, b2


@samples.add("pruning_counterexample", None)
def a_unit_that_never_fires():
    x, w1, b1, w2, b2 = a_unit_that_always_fires()
    return x, w1, -b1, w2, b2


@samples.add("columns_counterexample", None)
def out_of_range():
    return [1000 * each for each in random_numbers()]


@samples.add("columns_counterexample", None)
def transposed_weights():
    return [random_numbers()[0], *(each.t() for each in random_numbers()[1:])]


@pytest.mark.parametrize("sample", samples, ids=str)
def test_verdict(sample):
    sample.assert_verdict()


@pytest.mark.parametrize(
    ("name", "answer", "points"),
    [
        ("patch_unit", the_target_alone, 7),
        ("patch_unit", change_for_row, 7),
        ("curve_weights", no_last_unit, 9),
        ("curve_weights", a_ramp_for_each_piece, 9),
        ("curve_weights", steps_through_the_points, 0),
    ],
)
def test_partial_credit(name, answer, points):
    assert check(name, answer).points == points
