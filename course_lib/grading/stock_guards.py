"""Stop nbgrader's own `autograde` and `generate_feedback`, and so formgrader's buttons for them.

The first runs students' code unconfined and copies the hidden tests into their notebooks, which
the second then prints. The guards are exporters because nbgrader makes its exporter before it
deletes the earlier results. Its hooks run after that, and their errors are ignored.
"""

import json
from pathlib import Path
from typing import Any

from nbconvert.exporters import HTMLExporter, NotebookExporter
from nbgrader.converters.base import BaseConverter, NbGraderException
from traitlets import Bool


class AutogradeGuard(NotebookExporter):
    unconfined = Bool(False, help="Run students' code with your permissions.").tag(config=True)

    def __init__(self, parent: BaseConverter, **options: Any) -> None:
        super().__init__(parent=parent, **options)
        if not self.unconfined:
            _refuse(
                parent,
                "nbgrader's Autograde would run students' code with your permissions (if you trust "
                "it, give the command --AutogradeGuard.unconfined=True).",
            )


class FeedbackGuard(HTMLExporter):
    def __init__(self, parent: BaseConverter, **options: Any) -> None:
        super().__init__(parent=parent, **options)
        _refuse(parent, "nbgrader's Generate Feedback could show students the hidden tests.")


def _refuse(converter: BaseConverter, reason: str) -> None:
    """An nbgrader course may have other assignments, which are left to nbgrader."""
    notebooks = [path for paths in converter.assignments.values() for path in paths]
    about = map(converter.init_single_notebook_resources, notebooks)
    for name in sorted({each["nbgrader"]["assignment"] for each in about}):
        if _is_of_this_course(converter, name):
            message = (
                f"{reason} Nothing was changed. To grade and to write the feedback, run: "
                f"course grade {name} SUBMISSIONS --out {converter.coursedir.root}"
            )
            converter.log.error(message)
            raise NbGraderException(message)


def _is_of_this_course(converter: BaseConverter, name: str) -> bool:
    """It goes by the instructor's files, since a student can edit a notebook's metadata."""
    course = converter.coursedir
    sources = Path(course.format_path(course.source_directory, ".", name)).glob("*.ipynb")
    return Path(course.root, "records", name).is_dir() or any(
        "assignment" in json.loads(source.read_bytes())["metadata"].get("course", {})
        for source in sources
    )
