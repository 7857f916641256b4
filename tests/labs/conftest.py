import sys
from types import SimpleNamespace

import pytest

from course_lib.labs import storage


@pytest.fixture
def drive(tmp_path, monkeypatch):
    """Colab, with a Drive that is an ordinary folder."""
    drive = SimpleNamespace(mount=lambda _: (storage.DRIVE / "MyDrive").mkdir(0o700, True, True))
    colab = SimpleNamespace(drive=drive)
    monkeypatch.setitem(sys.modules, "google", SimpleNamespace(colab=colab))
    monkeypatch.setitem(sys.modules, "google.colab", colab)
    monkeypatch.setattr(storage, "DRIVE", tmp_path / "drive")
    monkeypatch.chdir(tmp_path)
    return drive
