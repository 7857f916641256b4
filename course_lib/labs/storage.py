"""Where a lab keeps its work: beside the notebook, or on Google Drive, which outlives a runtime."""

import json
import random
import sys
from pathlib import Path

from course_lib.files import reading, require_format, write_json

LOCAL = Path("runs")
DRIVE = Path("/content/drive")
NUMBER = "number.json"
NUMBER_FORMAT_VERSION = 1


def on_colab() -> bool:
    return "google.colab" in sys.modules


def lab_folder(name: str, use_drive: bool) -> Path:
    """Choose the folder, and tell the student where it is and whether it will last."""
    on_drive = on_colab() and use_drive and _connect_drive()
    folder = (DRIVE / "MyDrive" / "build-the-transformer" if on_drive else LOCAL.resolve()) / name
    print(f"Saving in {folder}.")
    if on_colab() and not on_drive:
        remedy = "run this cell again and allow access" if use_drive else "set USE_DRIVE = True"
        print(f"Colab deletes that folder when it takes the runtime back. To use Drive, {remedy}.")
    return folder


def _connect_drive() -> bool:
    from google.colab import drive

    print("Connecting to Google Drive, so that your runs outlive this runtime.", flush=True)
    try:
        drive.mount(str(DRIVE))
    except Exception as error:  # Colab has several exceptions of its own for this
        print(f"Going on without Drive, which did not connect: {error}")
        return False
    return True


def own_number(folder: Path) -> int:
    """A number of six digits, drawn once for a lab's folder, so that its runs are found again."""
    if not (folder / NUMBER).exists():
        # Not random.randrange, since a notebook may have seeded that alike for everyone.
        keep_number(folder, random.SystemRandom().randrange(100_000, 1_000_000))
    with reading(folder / NUMBER) as file:
        content = json.loads(file.read_bytes())
        number = int(content["number"])
    require_format(file, content, NUMBER_FORMAT_VERSION)
    return number


def keep_number(folder: Path, number: int) -> None:
    write_json(folder / NUMBER, {"format_version": NUMBER_FORMAT_VERSION, "number": number})
