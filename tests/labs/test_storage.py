"""Where a lab saves, and the number that is its own. Colab is mocked."""

import random

import pytest

from course_lib import CourseError
from course_lib.labs import own_number, storage
from course_lib.labs.storage import lab_folder


def test_on_colab_it_is_on_drive(drive, tmp_path, capsys):
    assert lab_folder("test", True) == tmp_path / "drive/MyDrive/build-the-transformer/test"
    assert (tmp_path / "drive/MyDrive").is_dir() and "deletes" not in capsys.readouterr().out


def test_a_drive_that_will_not_connect_does_not_stop_the_lab(drive, tmp_path, capsys):
    def refuse(_):
        raise ValueError("mount failed")

    drive.mount = refuse
    assert lab_folder("test", True) == tmp_path / "runs/test"
    said = capsys.readouterr().out
    assert "mount failed" in said and "Colab deletes that folder" in said


def test_without_drive_it_says_how_to_keep_the_runs(drive, tmp_path, capsys):
    assert lab_folder("test", False) == tmp_path / "runs/test"
    assert "USE_DRIVE = True" in capsys.readouterr().out and not (tmp_path / "drive").exists()


def test_away_from_colab_it_is_beside_the_notebook(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert lab_folder("test", True) == tmp_path / "runs/test"
    assert "Drive" not in capsys.readouterr().out


def test_each_folder_draws_its_own_number_and_keeps_it(tmp_path):
    def drawn(student):
        random.seed(0)
        return own_number(tmp_path / student)

    numbers = [drawn(student) for student in "abc"]
    assert len(set(numbers)) > 1 and [drawn(student) for student in "abc"] == numbers


def test_a_damaged_number_is_named_and_not_drawn_again(tmp_path):
    (tmp_path / storage.NUMBER).write_text("{")
    with pytest.raises(CourseError, match=r"number\.json is damaged"):
        own_number(tmp_path)
