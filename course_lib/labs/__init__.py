"""What the labs' notebooks stand on: a time budget, runs that survive a disconnect, live curves."""

from course_lib.labs.lab import Lab
from course_lib.labs.live import LiveFigure
from course_lib.labs.storage import own_number

__all__ = ["Lab", "LiveFigure", "own_number"]
