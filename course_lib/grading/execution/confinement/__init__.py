"""Run students' code where it can do no harm, as far as this computer allows."""

from course_lib.grading.execution.confinement.sandbox import Limits, Sandbox, why_unconfined

__all__ = ["Limits", "Sandbox", "why_unconfined"]
