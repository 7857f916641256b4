"""The library as a student gets it: installed by the real pip, far from the checkout, offline."""

import os
import shutil
import subprocess
import sysconfig
import venv
from pathlib import Path

import pytest
from _ext.export import install_cell, with_wheel_url
from _ext.paths import ROOT
from _ext.wheel import wheel_name

pytestmark = pytest.mark.slow

LEFT_OUT = ["build_the_transformer", "course_lib", "nbgrader"]  # a student has no grader
USE = """
import sys
import course_lib
from course_lib.cli.main import main

assert course_lib.__file__.startswith(sys.prefix), course_lib.__file__
main(["translate", "Two dogs are playing in the snow."], standalone_mode=False)
train = "train --corpus builtin --preset tiny --max-minutes 0.01 --out run"
main(train.split(), standalone_mode=False)

with open("text.txt", "w") as text, open("examples.csv", "w") as examples:
    text.write("The cat sat on the mat.\\n" * 300)
    examples.write("prompt,completion\\nWho sat?,The cat.\\n")
for line in [
    "generate --max-tokens 5 ROMEO:",
    "pretrain text.txt --set steps=2 --out gpt",
    "evaluate --model gpt --text text.txt",
    "finetune --model gpt --data examples.csv --set steps=2 --out tuned",
    "chat --model tuned --max-tokens 5 Who?",
]:
    main(line.split(), standalone_mode=False)
"""


@pytest.fixture
def run(tmp_path):
    """Run a program of a new environment, which has our packages but no library or nbgrader."""
    borrowed, home, folder = tmp_path / "borrowed", tmp_path / "env", tmp_path / "work"
    borrowed.mkdir()
    folder.mkdir()
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        if not any(name in entry.name for name in LEFT_OUT):
            (borrowed / entry.name).symlink_to(entry)
    venv.create(home, symlinks=True)
    places = sysconfig.get_paths("venv", {"base": str(home), "platbase": str(home)})
    Path(places["purelib"], "borrowed.pth").write_text(str(borrowed))
    variables = os.environ | {"PYTHONPATH": "", "PIP_NO_INDEX": "1", "PIP_NO_CACHE_DIR": "1"}

    def run(program, *arguments):
        command = [Path(places["scripts"], program), *arguments]
        finished = subprocess.run(
            command, cwd=folder, env=variables, capture_output=True, text=True
        )
        assert finished.returncode == 0, finished.stdout + finished.stderr
        return finished.stdout

    run.folder = folder
    return run


def assert_it_works(run, first=""):
    assert "Zwei Hunde spielen im Schnee." in run("python", "-c", first + USE)
    assert (run.folder / "run" / "model.safetensors").is_file()
    assert (run.folder / "tuned" / "adapter_model.safetensors").is_file()
    notebook = shutil.copy(ROOT / "solutions/04-feed-forward/04-feed-forward.ipynb", run.folder)
    assert "gelu" in run("course", "check", notebook)  # it exits with 0 only if every check passes


def test_from_the_sites_wheel_by_the_install_cell_with_no_upload_or_restart(run, address):
    assert_it_works(run, with_wheel_url(install_cell(), f"{address}downloads/{wheel_name()}"))


def test_from_a_git_url(run, tmp_path):
    source = tmp_path / "source"
    shutil.copytree(
        ROOT / "course_lib", source / "course_lib", ignore=shutil.ignore_patterns("__pycache__")
    )
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, source)
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.org"]
    for step in ("init -q", "add --all", "commit -q --no-gpg-sign -m Test"):
        subprocess.run([*git, *step.split()], cwd=source, check=True)
    run("python", "-m", "pip", "install", "--no-build-isolation", f"git+{source.as_uri()}")
    assert_it_works(run)
