"""Find the bug: exercises whose answer is an input on which a suspect goes wrong."""

from collections.abc import Callable
from typing import Any

from torch import Tensor

from course_lib.checks.engine.exercise import Case, Exercise, Failure, Part, Results, Run
from course_lib.checks.engine.values import close

MARGIN = 0.01
LARGEST_ENTRY = 100


def counterexample(
    name: str,
    points: int,
    *,
    run: Run,
    broken_rule: Callable[..., str | None],
    correct: Callable[..., Any],
    suspect: Callable[..., Any],
) -> Exercise:
    """`run` names the inputs that the student chose, and the three functions take them in order.

    `broken_rule` says why they are not fair, if they are not. It has to bound their size, since
    the judge goes on to compute with them.
    """

    def exposes_the_bug(case: Case, inputs: Results) -> Failure | None:
        if rule := broken_rule(*map(_precise, inputs.values())):
            return Failure(f"This is not a fair input. {rule}", inputs, well_formed=False)
        right, suspected = (
            function(*map(_precise, inputs.values())) for function in (correct, suspect)
        )
        if _differ(right, suspected):
            return None
        margin = f", to within {MARGIN}" if isinstance(right, Tensor) else ""
        return Failure(
            f"Your input is fair, but the suspect gets it right{margin}.",
            {"correct output": right, "the suspect's output": suspected},
        )

    return Exercise(
        name=name,
        parts={"exposed": Part("a fair input that exposes the bug", points)},
        cases=lambda generator: [Case("exposed", "your input", {})],
        run=run,
        properties=[exposes_the_bug],
    )


def out_of_range(*tensors: Tensor) -> str | None:
    """The usual rule, which NaN breaks too."""
    if all(each.abs().max() <= LARGEST_ENTRY for each in tensors):
        return None
    return f"Every number should lie between -{LARGEST_ENTRY} and {LARGEST_ENTRY}."


def _precise(value: Any) -> Any:
    """Double precision, so that rounding alone cannot make the two differ."""
    if isinstance(value, Tensor):
        return value.double().clone() if value.is_floating_point() else value.clone()
    return value


def _differ(right: Any, suspected: Any) -> bool:
    if isinstance(right, Tensor) and right.shape == suspected.shape:
        return not bool(((suspected.double() - right.double()).abs() <= MARGIN).all())
    return not close(suspected, right, 1e-9)
