"""`make install`: which Pythons it takes, which .venv it keeps, and what the pinned list holds."""

import runpy
import shutil
import subprocess
import tomllib
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parent.parent
obstacle = runpy.run_path(str(ROOT / ".ci/check_python.py"))["obstacle"]
SYSTEMS = {
    "linux": {"platform_system": "Linux", "os_name": "posix", "platform_machine": "x86_64"},
    "darwin": {"platform_system": "Darwin", "os_name": "posix", "platform_machine": "arm64"},
    "win32": {"platform_system": "Windows", "os_name": "nt", "platform_machine": "AMD64"},
}


@pytest.mark.parametrize(
    ("python", "macos", "machine", "words"),
    [
        ((3, 9), "15.1", "arm64", "Python 3.11 to 3.13, and this is 3.9"),
        ((3, 14), "", "x86_64", "PYTHON=python3.13"),
        ((3, 12), "13.6.1", "arm64", "macOS 14 or later, and this is 13.6.1"),
        ((3, 12), "15.1", "x86_64", "Intel Macs"),
    ],
)
def test_the_cause_is_named(python, macos, machine, words):
    assert words in obstacle(python, macos, machine)


def test_supported_computers_pass():
    assert obstacle((3, 11), "", "x86_64") is obstacle((3, 13), "14.0", "arm64") is None


@pytest.fixture
def make(tmp_path):
    """Run the Makefile with scripts for Pythons. Return its exit code, and what they were asked."""
    for name in ("Makefile", "requirements.txt", "pyproject.toml"):
        shutil.copy(ROOT / name, tmp_path)
    for name, check in {"good": 0, "bad": 1}.items():
        script = tmp_path / name
        script.write_text(
            f'#!/bin/sh\necho "{name} $*" >> asked\ncase "$*" in\n'
            f"*check_python*) exit {check};;\n"
            f"*venv*) rm -rf .venv; mkdir -p .venv/bin; ln -s {script} .venv/bin/python;;\nesac\n"
        )
        script.chmod(0o755)

    def make(python, venv=None):
        if venv:
            (tmp_path / ".venv/bin").mkdir(parents=True)
            (tmp_path / ".venv/bin/python").symlink_to(tmp_path / venv)
        command = ["make", "install", f"PYTHON=./{python}"]
        code = subprocess.run(command, cwd=tmp_path, capture_output=True).returncode
        return code, (tmp_path / "asked").read_text()

    return make


def test_an_unusable_python_stops_it_before_anything_is_made(make):
    code, asked = make("bad")
    assert code and asked == "bad .ci/check_python.py\n"


@pytest.mark.parametrize(("venv", "made_again"), [("good", False), ("bad", True), ("gone", True)])
def test_only_a_usable_venv_is_kept(make, venv, made_again):
    code, asked = make("good", venv)
    assert code == 0 and ("-m venv" in asked) == made_again
    assert "good -m pip install" in asked and "bad -m pip" not in asked


def for_system(lines, system):
    environment = {"sys_platform": system, "extra": "", **SYSTEMS[system]}
    wanted = (Requirement(line) for line in lines if line and not line.startswith("#"))
    return {
        canonicalize_name(each.name): each
        for each in wanted
        if not each.marker or each.marker.evaluate(environment)
    }


def pins(system):
    return for_system((ROOT / "requirements.txt").read_text().splitlines(), system)


@pytest.mark.parametrize("system", SYSTEMS)
def test_the_pinned_list_is_complete_since_pip_adds_nothing_to_it(system):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    pinned = pins(system).keys()
    needed = [*project["dependencies"]]
    for extra in project["optional-dependencies"].values():
        needed += extra
    for package in metadata.distributions():
        if canonicalize_name(package.name) in pinned - {"torch"}:
            needed += package.requires or []
    assert for_system(needed, system).keys() - pinned == set()


def test_windows_does_not_get_the_torch_whose_paths_are_too_long_for_it():
    assert "2.13.0" not in pins("win32")["torch"].specifier
