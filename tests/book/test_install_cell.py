"""What the first cell of a notebook asks of pip. test_installed.py has it install the library."""

import importlib.util
import os
import platform
import subprocess
import sys
import sysconfig
import tempfile
import tomllib
import venv
import zipfile
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import pytest
from _ext.export import install_cell, with_wheel_url
from _ext.paths import ROOT
from _ext.wheel import wheel_name

ADDRESS = f"https://example.org/{wheel_name()}"
PUBLISHED_CELL = with_wheel_url(install_cell(), ADDRESS)
INSTALLED = "numpy==2.1.3\ntorch==2.11.0+cu128\n"


@pytest.fixture
def pip(monkeypatch, tmp_path):
    """A stand-in, which notes what it is asked to install and under which constraints."""
    pip = SimpleNamespace(asked=[], pins=None, returncode=0, stdout=[])

    def install(command, **_):
        pip.asked.append(command[-1])
        if "-c" in command:
            pip.pins = Path(command[command.index("-c") + 1]).read_text()
        return nullcontext(pip)

    platform.uname()  # it may start a process, and it remembers the answer
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(subprocess, "Popen", install)
    monkeypatch.setattr(subprocess, "check_output", lambda command: INSTALLED.encode())
    return pip


@pytest.fixture
def missing(monkeypatch):
    """The modules that can't be found."""
    missing = {"course_lib"}
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None if name in missing else name)
    return missing


def test_does_nothing_when_the_library_is_there(pip, tmp_path, capsys):
    (tmp_path / wheel_name()).touch()
    exec(PUBLISHED_CELL, {})
    assert pip.asked == [] and capsys.readouterr().out == ""


def test_on_colab_it_says_how_to_keep_edits(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "google.colab", SimpleNamespace())
    exec(PUBLISHED_CELL, {})
    assert "Save a copy in Drive" in capsys.readouterr().out


@pytest.mark.parametrize("ending", [".whl", " (1).whl", "(2).whl", "-2.whl"])
def test_prefers_the_latest_upload_under_a_name_that_pip_accepts(pip, missing, tmp_path, ending):
    earlier = tmp_path / wheel_name().replace(".whl", " (9).whl")
    earlier.write_text("earlier")
    os.utime(earlier, (0, 0))
    (tmp_path / wheel_name().replace(".whl", ending)).write_text("latest")
    exec(PUBLISHED_CELL, {})
    [wheel] = map(Path, pip.asked)
    assert (wheel.name, wheel.read_text()) == (wheel_name(), "latest")


def test_falls_back_on_the_published_wheel_and_pins_what_is_installed(pip, missing):
    exec(PUBLISHED_CELL, {})
    assert (pip.asked, pip.pins) == ([ADDRESS], INSTALLED)


def test_otherwise_asks_for_the_wheel(pip, missing):
    missing.add("torch")
    with pytest.raises(ModuleNotFoundError, match="Download its wheel"):
        exec(install_cell(), {})
    assert pip.asked == []


def test_asks_for_the_versions_of_torch_that_the_library_takes(pip, missing):
    missing.add("torch")
    exec(PUBLISHED_CELL, {})
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    assert pip.asked[0] in project["dependencies"] and pip.asked[1:] == [ADDRESS]


def test_a_failure_shows_what_pip_said_and_a_way_on(pip, missing, capsys):
    pip.returncode, pip.stdout = 1, ["ERROR: conflicting dependencies\n"]
    with pytest.raises(RuntimeError, match=f'%pip install "{ADDRESS}"'):
        exec(PUBLISHED_CELL, {})
    assert "conflicting dependencies" in capsys.readouterr().out


def test_an_old_python_is_named_before_pip_starts(pip, missing, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(RuntimeError, match=r"Python 3\.11 or"):
        patch.setattr(sys, "version_info", (3, 9, 6))
        exec(PUBLISHED_CELL, {})
    assert pip.asked == []


def test_an_intel_mac_is_named_before_pip_starts(pip, missing, monkeypatch):
    missing.add("torch")
    monkeypatch.setattr(platform, "system", lambda: "Darwin")
    monkeypatch.setattr(platform, "machine", lambda: "x86_64")
    with pytest.raises(RuntimeError, match="Intel Mac"):
        exec(PUBLISHED_CELL, {})
    assert pip.asked == []


def write_empty_wheel(folder, name, version, needs=()):
    file, about = folder / f"{name}-{version}-py3-none-any.whl", f"{name}-{version}.dist-info"
    fields = [f"Name: {name}", f"Version: {version}", *(f"Requires-Dist: {each}" for each in needs)]
    with zipfile.ZipFile(file, "w") as wheel:
        wheel.writestr(f"{about}/METADATA", "\n".join(["Metadata-Version: 2.1", *fields]))
        wheel.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        wheel.writestr(f"{about}/RECORD", f"{about}/METADATA,,\n{about}/WHEEL,,\n{about}/RECORD,,")
    return file


@pytest.mark.slow
def test_the_real_pip_fetches_one_torch_and_replaces_only_what_torch_needs(tmp_path):
    index, home = tmp_path / "index", tmp_path / "env"
    index.mkdir()
    venv.create(home, symlinks=True)
    places = sysconfig.get_paths("venv", {"base": str(home), "platbase": str(home)})
    packages = Path(places["purelib"])
    (packages / "pip").symlink_to(Path(sysconfig.get_path("purelib"), "pip"))
    for name, old, new in [("setuptools", "65.5.0", "80.0.0"), ("numpy", "2.1.3", "2.4.0")]:
        zipfile.ZipFile(write_empty_wheel(index, name, old)).extractall(packages)
        write_empty_wheel(index, name, new)
    for version in ("2.11.0", "2.12.0", "2.13.0"):
        write_empty_wheel(index, "torch", version, ["setuptools>=77"])
    write_empty_wheel(tmp_path, "build_the_transformer", "1", ["torch", "numpy"])
    only_this_index = {"PIP_CONFIG_FILE": os.devnull, "PIP_NO_INDEX": "1", "PIP_FIND_LINKS": index}
    finished = subprocess.run(
        [Path(places["scripts"], "python"), "-c", install_cell()],
        cwd=tmp_path,
        env=os.environ | only_this_index | {"PYTHONPATH": ""},
        capture_output=True,
        text=True,
    )
    assert finished.returncode == 0, finished.stdout + finished.stderr
    assert finished.stdout.count("index/torch-") == 1
    assert {about.stem for about in packages.glob("*.dist-info")} == {
        "build_the_transformer-1",
        "numpy-2.1.3",
        "setuptools-80.0.0",
        "torch-2.13.0",
    }
