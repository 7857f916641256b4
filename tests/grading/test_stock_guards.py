"""nbgrader's own grading and feedback steps, called as formgrader's buttons call them."""

import json
import shutil
import zipfile

import pytest
from nbgrader.apps import NbGraderAPI
from traitlets.config import PyFileConfigLoader

from course_lib.grading.store.workspace import CONFIG, Workspace

NAME = "01-attention"


def api(root):
    config = PyFileConfigLoader(CONFIG, str(root)).load_config()
    config.CourseDirectory.root = str(root)
    config.Exchange.root = config.Exchange.cache = str(root / "no-exchange")
    return NbGraderAPI(config=config)


def assert_both_buttons_do_nothing(root):
    def contents():
        return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}

    before, course = contents(), api(root)
    for result in [
        course.autograde(NAME, "ada"),
        course.generate_feedback(NAME, "ada"),
        course.generate_feedback(NAME),
        course.generate_feedback("*"),
    ]:
        assert not result["success"] and f"course grade {NAME} " in result["log"]
    assert contents() == before


@pytest.fixture
def stored(tmp_path, pytestconfig):
    """An output folder from before there were guards."""
    with zipfile.ZipFile(pytestconfig.rootpath / "solutions/tests/formats/graded-1.zip") as archive:
        archive.extractall(tmp_path)
    return tmp_path / "graded"


def test_an_older_folder_gains_the_guards_once_and_keeps_the_instructors_settings(stored):
    theirs = (stored / CONFIG).read_bytes() + b"c.Execute.timeout = 7  # and no line end"
    (stored / CONFIG).write_bytes(theirs)
    assert Workspace(stored, NAME).notices
    updated, again = (stored / CONFIG).read_bytes(), Workspace(stored, NAME)
    assert updated.startswith(theirs) and (stored / CONFIG).read_bytes() == updated
    assert again.is_ours and again.config.Execute.timeout == 7 and not again.notices
    assert_both_buttons_do_nothing(stored)


def test_the_repository_is_guarded_before_anyone_is_graded(tmp_path, work, solution):
    shutil.copy(solution.parents[2] / CONFIG, tmp_path)
    shutil.copytree(solution.parent, tmp_path / "solutions" / NAME)
    notebook = work()
    notebook.notebook["metadata"] = {}
    for step in ["submitted", "autograded"]:
        notebook.save(tmp_path / step / "ada" / NAME / f"{NAME}.ipynb")
    assert_both_buttons_do_nothing(tmp_path)
    assert not Workspace(tmp_path, NAME).notices


def test_an_instructors_other_assignments_are_left_to_nbgrader(stored):
    Workspace(stored, NAME)
    cell = {"cell_type": "markdown", "id": "a", "metadata": {}, "source": "An essay."}
    kernel = {"name": "python3", "display_name": "Python", "language": "python"}
    essay = {"cells": [cell], "metadata": {"kernelspec": kernel}, "nbformat": 4}
    for folder in ["source/essay", "submitted/ada/essay"]:
        (stored / folder).mkdir()
        (stored / folder / "essay.ipynb").write_text(json.dumps(essay | {"nbformat_minor": 5}))
    course = api(stored)
    assert course.generate_assignment("essay")["success"]
    assert course.autograde("essay", "ada")["success"]
    assert course.generate_feedback("essay")["success"]
    assert "An essay." in (stored / "feedback/ada/essay/essay.html").read_text("utf-8")
