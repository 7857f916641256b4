"""The book's drawings of data flow and shapes, in one module for each chapter."""

from importlib import import_module
from pkgutil import iter_modules

from matplotlib.figure import Figure

from course_lib.validation import require_choice
from course_lib.viz.canvas import Canvas, Diagram
from course_lib.viz.style import house_figure

DIAGRAMS: dict[str, Diagram] = {}
for module in iter_modules(__path__):
    DIAGRAMS |= import_module(f"{__name__}.{module.name}").DIAGRAMS


def plot_diagram(name: str) -> Figure:
    """Draw one of the book's diagrams, such as "soft-lookup". A wrong name lists them all."""
    require_choice("The diagram's name", name, DIAGRAMS)
    draw, size = DIAGRAMS[name]
    with house_figure(*size) as figure:
        draw(Canvas(figure))
    return figure
