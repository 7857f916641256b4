"""feedback.zip, with each student's page as a file that the platform hands back to them."""

import io
import re
import zipfile
from pathlib import PurePosixPath

from nbformat import v4

from course_lib.grading.store.records import Record


def returned_file(record: Record, page: bytes) -> tuple[str, bytes] | None:
    """Canvas gives the file the name of the student's upload, so it has to be of the same kind."""
    prefix = record.arrival.prefix
    if record.student.platform != "canvas":
        return f"{prefix}feedback.html", page
    suffix = PurePosixPath(record.arrival.file).suffix.lower()
    if suffix == ".zip":
        return f"{prefix}feedback.zip", zipped({"feedback.html": page})
    if suffix == ".ipynb":
        return f"{prefix}feedback.ipynb", _as_notebook(page)
    return None


def zipped(files: dict[str, bytes]) -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, each in files.items():
            archive.writestr(name, each)
    return content.getvalue()


def _as_notebook(page: bytes) -> bytes:
    """As an output, since a text cell would read the student's own words as Markdown."""
    body = re.sub(r"(?s)^.*?<main>|</main>.*$", "", page.decode())
    shown = {"text/html": body, "text/plain": "Open this notebook in Jupyter or Colab."}
    cell = v4.new_code_cell("# Your feedback is below. Do not run this cell.", id="feedback")
    cell.outputs = [v4.new_output("display_data", shown)]
    cell.metadata.scrolled = False
    kernel = {"name": "python3", "display_name": "Python 3"}  # or Jupyter would ask for one
    return str(v4.writes(v4.new_notebook(cells=[cell], metadata={"kernelspec": kernel}))).encode()
