"""Check an answer to an exercise, and say which mistake it makes.

A check has three stages. *Cases* are seeded inputs. The *probe* runs the answer on them and
records what happened. The *judge* turns those records into points and a diagnosis.
"""

from course_lib.checks.checking import check
from course_lib.checks.engine.result import Result

__all__ = ["Result", "check"]
