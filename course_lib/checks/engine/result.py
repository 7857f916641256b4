"""The outcome of a check, as text for a terminal and as HTML for a notebook."""

import html
import os
import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

Status = Literal["passed", "failed", "not attempted", "refused", "stopped", "missing"]

# Text keeps the page's own colour and tints are translucent, so one style suits light and dark.
GREEN, ORANGE, GREY = "46, 160, 67", "219, 109, 40", "128, 128, 128"
COLOURS = {"passed": GREEN, "not attempted": GREY}


class Exhibit(NamedTuple):
    label: str
    text: str


class Feedback(NamedTuple):
    paragraphs: Sequence[str]
    parts: Sequence[tuple[str, float, bool]] = ()  # title, points, passed
    inputs: Sequence[Exhibit] = ()
    outcome: Sequence[Exhibit] = ()


@dataclass(frozen=True, repr=False)
class Result:
    """The verdict on one answer. It is true if the answer passed."""

    name: str
    status: Status
    points: float
    max_points: float
    mistake: str | None  # the name of the known mistake, if one was recognised
    feedback: Feedback

    @property
    def passed(self) -> bool:
        return self.status == "passed"

    @property
    def message(self) -> str:
        """All the feedback, as plain text."""
        paragraphs, parts, inputs, outcome = self.feedback
        ticks = [
            f"  [{'x' if passed else ' '}] {title} ({worth:g})" for title, worth, passed in parts
        ]
        exhibits = [
            f"{label}:\n{textwrap.indent(text, '    ')}" for label, text in [*inputs, *outcome]
        ]
        blocks = [
            "\n".join([f"{self.name}: {self._summary()}", *ticks]),
            *paragraphs,
            "\n".join(exhibits),
        ]
        return "\n\n".join(filter(None, blocks))

    def out_of(self, points: float) -> "Result":
        """The library knows only each part's share. A notebook says what the whole is worth."""

        def scaled(share: float) -> float:
            if share == self.max_points:
                return points
            return min(round(points * share / self.max_points, 2), points)

        parts = [(title, scaled(share), passed) for title, share, passed in self.feedback.parts]
        feedback = self.feedback._replace(parts=parts)
        return replace(self, points=scaled(self.points), max_points=points, feedback=feedback)

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        # nbgrader's Validate button takes any result that is not a number for full marks.
        return str(self.points) if "NBGRADER_EXECUTION" in os.environ else self.message

    def _summary(self) -> str:
        return f"{self.status}, {self.points:g} of {self.max_points:g} points"

    def _repr_html_(self) -> str:
        paragraphs, parts, inputs, outcome = self.feedback
        colour = COLOURS.get(self.status, ORANGE)
        ticks = "".join(
            f"<div>{'✓' if passed else '✗'} {html.escape(title)} ({worth:g})</div>"
            for title, worth, passed in parts
        )
        body = "".join(f'<p style="margin: 0.7em 0 0">{prose(text)}</p>' for text in paragraphs)
        return (
            # The classes stop MathJax from reading a student's dollar signs as mathematics.
            '<div class="tex2jax_ignore mathjax_ignore" style="max-width: 52em; line-height: 1.5; '
            f"padding: 0.6em 1em; border-left: 4px solid rgb({colour}); "
            f'background: rgba({colour}, 0.08)">'
            f"<div><strong>{html.escape(self.name)}: {self._summary()}</strong></div>"
            f"{ticks}{body}{_row(inputs)}{_row(outcome)}</div>"
        )


def prose(text: str) -> str:
    """Text as HTML, with what is between backticks set as code."""
    return re.sub(r"`([^`]+)`", r"<code>\1</code>", html.escape(text))


def _row(exhibits: Sequence[Exhibit]) -> str:
    boxes = "".join(
        '<div style="max-width: 100%; margin: 0.6em 1em 0 0">'
        f'<div style="font-size: 0.9em">{html.escape(label)}</div>'
        '<pre style="margin: 0; padding: 0.4em 0.6em; overflow-x: auto; white-space: pre-wrap; '
        f'font-family: monospace; color: inherit; background: rgba({GREY}, 0.15)">'
        f"{html.escape(text)}</pre></div>"
        for label, text in exhibits
    )
    return f'<div style="display: flex; flex-wrap: wrap">{boxes}</div>' if boxes else ""
