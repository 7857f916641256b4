"""What the hidden regions of a solution notebook use."""

from collections.abc import Iterable

from course_lib.checks.checking import PUBLIC_SEED, check_cases, drawn_cases
from course_lib.checks.engine.exercise import Case
from course_lib.checks.exercises import find_exercise

__all__ = ["Case", "HiddenTest"]


class HiddenTest:
    """An exercise's public cases, the same again with another seed, and the extra ones given."""

    def __init__(self, name: str, extra: Iterable[Case] = (), *, seed: int) -> None:
        self.exercise = find_exercise(name)
        self.public_cases = drawn_cases(self.exercise, PUBLIC_SEED)
        self.hidden_cases = [*drawn_cases(self.exercise, seed), *extra]
        self.cases = [*self.public_cases, *self.hidden_cases]

    def points(self, answer: object, *, out_of: float | None = None) -> float:
        """Print the verdict without any case's numbers, and return the points.

        End a test cell with this call: nbgrader reads a plain float as partial credit, and almost
        anything else as full marks.
        """
        result = check_cases(self.exercise, answer, self.cases, reveal=False)
        result = result if out_of is None else result.out_of(out_of)
        print(result.message)
        return float(result.points)
