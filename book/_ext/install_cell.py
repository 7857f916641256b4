# Run this cell first. It installs the course library if it is missing.
import importlib.util
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

WHEEL_URL = ""  # filled in when the course is published

if "google.colab" in sys.modules:
    print("Colab keeps your edits only in a copy of your own: File > Save a copy in Drive.")

if importlib.util.find_spec("course_lib") is None:
    if sys.version_info < (3, 11):  # noqa: UP036
        raise RuntimeError(f"The course needs Python 3.11 or later, not {sys.version.split()[0]}.")
    needs_torch = importlib.util.find_spec("torch") is None
    if needs_torch and (platform.system(), platform.machine()) == ("Darwin", "x86_64"):
        raise RuntimeError(
            "PyTorch has no recent build for Intel Macs. Use Colab or, if this Mac has Apple "
            "silicon, a Python that was built for it."
        )
    uploads = sorted(Path().glob("build_the_transformer-*-any*.whl"), key=os.path.getmtime)
    if not uploads and not WHEEL_URL:
        raise ModuleNotFoundError(
            "The course library is not installed. Download its wheel (the .whl file) from the "
            "book's start page, put it beside this notebook (on Colab, upload it in the Files "
            "panel) and run this cell again."
        )
    scratch, wheel = Path(tempfile.mkdtemp()), WHEEL_URL
    if uploads:  # a second copy is called "... (1).whl", and pip refuses such a name
        name = uploads[-1].name.partition("-any")[0] + "-any.whl"
        wheel = str(shutil.copy(uploads[-1], scratch / name))
    pip, pins = [sys.executable, "-m", "pip"], scratch / "pins.txt"

    def pip_install(*arguments: str) -> None:
        command, pipe, merged = [*pip, "install", *arguments], subprocess.PIPE, subprocess.STDOUT
        with subprocess.Popen(command, stdout=pipe, stderr=merged, errors="replace") as process:
            for line in process.stdout or []:
                if not line.startswith("Requirement already"):
                    print(line, end="", flush=True)
        if process.returncode:
            raise RuntimeError(
                "The library could not be installed. If pip reports a conflict above, run "
                f'`%pip install "{wheel}"` in a new cell, which may replace packages, and then '
                "restart the notebook."
            )

    if needs_torch:  # with no pins, or pip would download build after build to find one that fits
        print("Installing PyTorch, which is a large download: up to 3 GB.", flush=True)
        pip_install("torch>=2.9,<3")
    # Hold every installed package at its version, so that no restart is needed.
    pins.write_bytes(subprocess.check_output([*pip, "list", "--format=freeze"]))
    pip_install("-c", str(pins), wheel)
    importlib.invalidate_caches()
