"""assignments-N.zip holds solution notebooks and a students' copy, in format N."""

import ast
import json
import zipfile
from pathlib import Path

import pytest

from course_lib.checks.notebooks.runner import check_notebook
from course_lib.grading.answer_key import marking_scheme, read_answer_key, read_solution
from course_lib.grading.authoring.derivation import derive

FIRST = "01-attention/01-attention.ipynb"
FOLDERS = ["assignments", "solutions"]


@pytest.fixture(scope="module")
def formats(tmp_path_factory):
    root = tmp_path_factory.mktemp("formats")
    for version in "12":
        with zipfile.ZipFile(Path(__file__).with_name(f"assignments-{version}.zip")) as archive:
            archive.extractall(root / version)
    return root


@pytest.mark.slow
def test_the_library_has_all_that_the_stored_notebooks_import(formats):
    solutions = sorted(formats.glob("*/solutions/*/*.ipynb"))
    assert len(solutions) == 11
    for path in solutions:
        key = read_answer_key(path)  # which builds every hidden test
        assert sum(key.points.values()) == 100
        code = "\n".join(cell.source for cell in key.notebook.cells if cell.kind == "code")
        for node in ast.walk(ast.parse(code)):
            if isinstance(node, ast.ImportFrom):
                exec(ast.unparse(node), {})


@pytest.mark.slow
def test_a_filled_in_notebook_of_format_1_has_the_librarys_points(formats):
    work, solved = (json.loads((formats / "1" / x / FIRST).read_bytes()) for x in FOLDERS)
    work["cells"] = [
        answer if cell["id"].startswith("answer-") else cell | {"metadata": {}}
        for cell, answer in zip(work["cells"], solved["cells"], strict=True)
    ]
    (formats / "work.ipynb").write_text(json.dumps(work))
    results = check_notebook(formats / "work.ipynb", 60).results
    assert all(results) and sum(each.points for each in results) == 88


def test_the_new_format_alone_asks_for_no_regrade(formats):
    assert len({marking_scheme(formats / version / "solutions" / FIRST) for version in "12"}) == 1


def test_a_solution_of_format_1_is_upgraded_with_its_tests_as_they_were(formats):
    old, new = (read_solution(formats / version / "solutions" / FIRST) for version in "12")
    derive(old, "01-attention")
    assert old.metadata == new.metadata
    assert [x for x in old.cells if x.metadata] == [x for x in new.cells if x.metadata]
