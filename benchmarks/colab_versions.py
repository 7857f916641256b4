"""Run a lab and an assignment under Colab's package versions, each from an otherwise empty folder.

    python benchmarks/colab_versions.py --python python3.13

Each notebook installs the library with its own first cell. The run fails if a cell fails, or if any
package that was there has changed. The first run downloads about 3 GB into a folder of 5 GB, which
later runs reuse. This is not Colab: there is no Drive, and no GPU unless this computer has one.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import click
import nbformat
from jupyter_client import AsyncKernelManager
from jupyter_client.kernelspec import KernelSpecManager
from nbclient import NotebookClient
from records import record

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "book"))  # the book's extension is not an installed package

from _ext.wheel import build_wheel, wheel_name  # noqa: E402

PYTHON = "3.13"
# From Colab's own list, https://github.com/googlecolab/backend-info
PACKAGES = {
    "torch": "2.11.0",
    "numpy": "2.1.3",
    "ipython": "7.34.0",
    "ipykernel": "6.17.1",
    "sentencepiece": "0.2.2",
    "matplotlib": "3.10.0",
    "pillow": "11.3.0",
    "safetensors": "0.8.0",
    "click": "8.5.0",
    "tqdm": "4.67.3",
    "pooch": "1.9.0",
    "chardet": "5.2.0",
    "traitlets": "5.7.1",
}
LAB_BUDGET = "0.005"
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command(help=__doc__)
@click.option("--python", default=f"python{PYTHON}", help="Needed to create the environment.")
@click.option("--env", type=click.Path(path_type=Path), default=ROOT / "runs" / "colab")
@click.option("--lab", type=FILE, default=ROOT / "book/labs/01-train.ipynb")
@click.option("--assignment", type=FILE, default=ROOT / "solutions/01-attention/01-attention.ipynb")
def main(python: str, env: Path, lab: Path, assignment: Path) -> None:
    for name in ("PYTHONPATH", "MPLBACKEND"):
        os.environ.pop(name, None)
    os.environ["COURSE_LAB_BUDGET"] = LAB_BUDGET
    base = prepare(env.resolve(), python)
    figures = {
        "environment": {"python": evaluate(base, "platform.python_version()"), **PACKAGES},
        "lab": {"budget": float(LAB_BUDGET), **run_alone(lab, base)},
        "assignment": run_alone(assignment, base),
    }
    if not figures["assignment"]["checks_passed"]:
        raise click.ClickException(f"{assignment.name} ran no check.")
    record("colab_versions", "python benchmarks/colab_versions.py", figures)
    click.echo(json.dumps(figures, indent=2))


def prepare(env: Path, python: str) -> Path:
    if not interpreter(env).exists():
        if not shutil.which(python):
            raise click.ClickException(f"There is no {python}. Give Python {PYTHON} as --python.")
        require_version(Path(python))
        subprocess.run([python, "-m", "venv", env], check=True)
    require_version(interpreter(env))
    pins = [f"{name}=={version}" for name, version in PACKAGES.items()]
    subprocess.run([interpreter(env), "-m", "pip", "install", "--quiet", *pins], check=True)
    return interpreter(env)


def require_version(python: Path) -> None:
    if (version := evaluate(python, "sysconfig.get_python_version()")) != PYTHON:
        raise click.ClickException(f"{python} is Python {version}, and Colab has {PYTHON}.")


def run_alone(file: Path, base: Path) -> dict[str, Any]:
    """Run a notebook as a new runtime would: with Colab's packages, and an uploaded wheel."""
    with tempfile.TemporaryDirectory() as scratch:
        runtime, folder = Path(scratch, "runtime"), Path(scratch, "content")
        # A thin environment on top of the large one. What pip adds or replaces lands in this one.
        subprocess.run([base, "-m", "venv", "--without-pip", runtime], check=True)
        python, purelib = interpreter(runtime), "sysconfig.get_path('purelib')"
        Path(evaluate(python, purelib), "colab.pth").write_text(evaluate(base, purelib))
        folder.mkdir()
        build_wheel(folder)
        (folder / wheel_name()).rename(folder / wheel_name().replace(".whl", " (1).whl"))
        before = installed(python)
        notebook = execute(file, python, folder)
        after = installed(python)
    if changed := [name for name in before if after.get(name) != before[name]]:
        raise click.ClickException(f"{file.name} changed {', '.join(changed)}.")
    added = {name: version for name, version in after.items() if name not in before}
    if "build-the-transformer" not in added:
        raise click.ClickException(f"{file.name} did not install the library.")
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    printed = "\n".join(output.get("text", "") for cell in code for output in cell.outputs)
    verdicts = re.findall(r"^(\w+): (.+), \d+ of \d+ points", printed, re.MULTILINE)
    if failed := [name for name, status in verdicts if status != "passed"]:
        raise click.ClickException(f"{file.name} fails its checks of {', '.join(failed)}.")
    counts = {"cells": len(code), "checks_passed": len(verdicts), "packages_kept": len(before)}
    return {"name": file.stem, **counts, "packages_added": added}


def execute(file: Path, python: Path, folder: Path) -> nbformat.NotebookNode:
    kernels = folder.parent / "kernels"
    (kernels / "colab").mkdir(parents=True)
    argv = [
        str(python),
        "-Xfrozen_modules=off",
        "-m",
        "ipykernel_launcher",
        "-f",
        "{connection_file}",
    ]
    (kernels / "colab" / "kernel.json").write_text(json.dumps({"argv": argv}))
    specs = KernelSpecManager(kernel_dirs=[str(kernels)])
    manager = AsyncKernelManager(kernel_name="colab", kernel_spec_manager=specs)
    client = NotebookClient(nbformat.read(file, as_version=4), manager, startup_timeout=300)
    return client.execute(cwd=str(folder), cleanup_kc=True)


def installed(python: Path) -> dict[str, str]:
    listed = json.loads(subprocess.check_output([python, "-m", "pip", "list", "--format=json"]))
    return {each["name"].lower().replace("_", "-"): each["version"] for each in listed}


def evaluate(python: Path, expression: str) -> str:
    script = f"import platform, sysconfig; print({expression})"
    return subprocess.check_output([python, "-c", script], text=True).strip()


def interpreter(env: Path) -> Path:
    return env / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")


if __name__ == "__main__":
    main()
