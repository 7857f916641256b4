"""Rebuild: layer normalisation, as a function."""

from torch import Generator

from course_lib.checks.engine.exercise import Case, Exercise, Part
from course_lib.checks.engine.forms import returns
from course_lib.checks.exercises.residual_norm import vectors
from course_lib.checks.exercises.residual_norm.norm_mistakes import MISTAKES
from course_lib.model import layer_norm


def cases(generator: Generator) -> list[Case]:
    parts = {
        "single": vectors.ordinary(generator),
        "eps": vectors.where_eps_matters(generator),
        "batched": vectors.other_shapes(generator),
        "training": {
            "a backward pass through one token": vectors.by_hand([[7, 7, 3, 3]]),
            "a backward pass through equal entries": vectors.by_hand([[2, 2, 2, 2]], eps=4.0),
            "a backward pass with a large eps": vectors.by_hand([[7, 7, 3, 3]], eps=12.0),
            "a backward pass through several tokens": vectors.drawn(generator, 3, 7),
        },
    }
    listed = [
        Case(
            part, description, arguments, tolerance=vectors.TOLERANCE, gradients=part == "training"
        )
        for part, inputs in parts.items()
        for description, arguments in inputs.items()
    ]
    # Even a right answer's mean is a little off here, and so small an eps magnifies that.
    rounding = vectors.equal_and_inexact()
    return [
        *listed,
        Case("training", "equal entries whose sum is rounded", rounding, tolerance=0.1),
    ]


READY_MADE = ["native_layer_norm", "rms_norm", "group_norm", "instance_norm", "batch_norm"]

EXERCISE = Exercise(
    name="layer_norm",
    parts={
        "single": Part("a row for each token", 6),
        "eps": Part("eps", 3),
        "batched": Part("leading axes", 2),
        "training": Part("gradients, and rounding", 1),
    },
    cases=cases,
    run=returns("output"),
    reference=layer_norm,
    mistakes=MISTAKES,
    forbidden=["layer_norm", *READY_MADE],
)
