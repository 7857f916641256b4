"""Every assignment, through stock nbgrader, in a copy of the course."""

import ast
import importlib
import inspect
import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from nbgrader.api import Gradebook

from course_lib.checks.exercises import ASSIGNMENTS
from course_lib.checks.notebooks.reading import FORMAT

ROOT = Path(__file__).parents[2]
REGION = re.compile(r"### BEGIN (SOLUTION|HIDDEN TESTS)\n(.*?)### END \1", re.DOTALL)
STUB = ["raise NotImplementedError()"]

each_assignment = pytest.mark.parametrize("name", ASSIGNMENTS)


def path_of(folder, name, root=ROOT):
    return root / folder / name / f"{name}.ipynb"


def read(path):
    notebook = json.loads(path.read_bytes())
    for cell in notebook["cells"]:
        cell["source"] = "".join(cell["source"])
    return notebook


def graded_cells(name):
    cells = read(path_of("solutions", name))["cells"]
    return [cell for cell in cells if cell["metadata"].get("nbgrader", {}).get("grade")]


def nbgrader(root, *arguments):
    command = [sys.executable, "-m", "nbgrader", *arguments]
    # nbgrader runs `alembic`, so it needs the PATH of an activated environment.
    path = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    environment = os.environ | {"PATH": path}
    result = subprocess.run(command, cwd=root, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("course")
    shutil.copy(ROOT / "nbgrader_config.py", root)
    for name in ASSIGNMENTS:
        for folder in ["solutions", "assignments"]:
            shutil.copytree(ROOT / folder / name, root / folder / name)
        path_of("assignments", name, root).write_text("out of date")
    nbgrader(root, "generate_assignment", "*")
    return root


@each_assignment
def test_the_release_is_up_to_date(name, root):
    advice = f"Run: nbgrader generate_assignment {name} --no-db"
    assert read(path_of("assignments", name)) == read(path_of("assignments", name, root)), advice


@each_assignment
def test_the_solution_earns_every_automatic_point_and_the_blank_release_none(name, root):
    # The student has the solution's answers but not its hidden tests, which nbgrader restores.
    solved = read(path_of("assignments", name))
    for cell, original in zip(
        solved["cells"], read(path_of("solutions", name))["cells"], strict=True
    ):
        if cell["metadata"].get("nbgrader", {}).get("solution"):
            cell["source"] = original["source"]
    for student, notebook in {
        "solved": solved,
        "blank": read(path_of("assignments", name)),
    }.items():
        path = path_of(f"submitted/{student}", name, root)
        path.parent.mkdir(parents=True)
        path.write_text(json.dumps(notebook))
    nbgrader(root, "autograde", name, "--AutogradeGuard.unconfined=True")

    with Gradebook(f"sqlite:///{root}/gradebook.db") as gradebook:
        automatic = sum(exercise.points for exercise in ASSIGNMENTS[name])
        assert gradebook.find_submission(name, "solved").score == automatic
        assert gradebook.find_submission(name, "blank").score == 0
    for student, verdict in {"solved": ": passed", "blank": ": not attempted"}.items():
        cells = read(path_of(f"autograded/{student}", name, root))["cells"]
        outputs = [output for cell in cells for output in cell.get("outputs", [])]
        printed = "".join("".join(output.get("text", "")) for output in outputs)
        assert printed.count(verdict) == len(ASSIGNMENTS[name])  # every hidden test really ran
        assert [output for output in outputs if output["output_type"] == "error"] == []


def test_the_folders_hold_one_notebook_for_each_assignment_and_nothing_else():
    for folder, pattern in {"assignments": "**/*", "solutions": "[0-9]*/**/*"}.items():
        files = {path for path in (ROOT / folder).glob(pattern) if path.is_file()}
        files = {path for path in files if ".ipynb_checkpoints" not in path.parts}
        assert files == {path_of(folder, name) for name in ASSIGNMENTS}


@each_assignment
def test_the_release_holds_no_answer_and_no_hidden_test(name):
    release = {cell["id"]: cell["source"] for cell in read(path_of("assignments", name))["cells"]}
    assert not re.search("BEGIN|HiddenTest|Model answer", "".join(release.values()))
    for exercise in ASSIGNMENTS[name]:
        answer = ast.parse(release[f"answer-{exercise.name}"])
        functions = [node for node in ast.walk(answer) if isinstance(node, ast.FunctionDef)]
        assert functions
        for function in functions:
            body = function.body[1:] if ast.get_docstring(function) else function.body
            lines = [ast.unparse(line) for line in body]
            assert lines in (STUB, ["super().__init__()", *STUB]), function.name
        assert release[f"check-{exercise.name}"] == f'check("{exercise.name}", {exercise.name})'
    for cell in graded_cells(name):
        assert cell["cell_type"] == "code" or release[cell["id"]] == "YOUR ANSWER HERE"


@each_assignment
def test_extend_tasks_are_worth_enough_and_their_answers_are_not_published(name):
    cells = read(path_of("solutions", name))["cells"]
    ids = [cell["id"] for cell in cells]
    extend = cells[ids.index("extend") : ids.index("find-the-bug")]
    assert sum(cell["metadata"].get("nbgrader", {}).get("points", 0) for cell in extend) >= 35
    answers = [
        "".join(body for _, body in REGION.findall(cell["source"]))
        for cell in extend
        if cell["id"].startswith("answer-")
    ]
    pages = [*ROOT.glob("course_lib/**/*.py"), *ROOT.glob("book/**/*.md")]
    published = "".join(page.read_text(encoding="utf-8") for page in pages)
    for answer in answers:
        lines = [line.split("#")[0].strip() for line in answer.splitlines()]
        lines = [line for line in lines if line]
        assert sum(line in published for line in lines) < len(lines) / 2, answer


@each_assignment
def test_points_agree_between_the_checker_the_gradebook_and_the_text(name):
    cells = {cell["id"]: cell for cell in read(path_of("solutions", name))["cells"]}
    points = {cell["id"]: cell["metadata"]["nbgrader"]["points"] for cell in graded_cells(name)}
    automatic = {f"check-{exercise.name}": exercise.points for exercise in ASSIGNMENTS[name]}
    assert {key: value for key, value in points.items() if key.startswith("check-")} == automatic
    assert sum(points.values()) == 100 and sum(automatic.values()) >= 85
    for key, value in points.items():
        assert cells[key]["metadata"]["nbgrader"]["grade_id"] == key
        assert f"*{value} points." in cells[f"task-{key.removeprefix('check-')}"]["source"]


@each_assignment
def test_the_solution_is_stored_clean_and_starts_with_the_install_cell(name):
    notebook = read(path_of("solutions", name))
    code = [cell for cell in notebook["cells"] if cell["cell_type"] == "code"]
    assert notebook["metadata"]["course"] == {"assignment": name, "format": FORMAT}
    assert not any(cell["outputs"] or cell["execution_count"] for cell in code)
    install = (ROOT / "book/_ext/install_cell.py").read_text(encoding="utf-8")
    assert code[0]["source"] == install.strip()


@each_assignment
def test_students_see_the_suspects_that_the_checks_run(name):
    """A suspect's cell is called "suspect-NAME", after the function or class that it defines."""
    package = f"course_lib.checks.exercises.{name[3:].replace('-', '_')}"
    module = importlib.import_module(f"{package}.counterexamples")
    cells = read(path_of("solutions", name))["cells"]
    suspects = [cell for cell in cells if cell["id"].startswith("suspect-")]
    assert suspects
    for cell in suspects:
        suspect = cell["id"].removeprefix("suspect-")
        sources = [cell["source"], inspect.getsource(getattr(module, suspect))]
        shown, run = (without_annotations(source, suspect) for source in sources)
        assert shown == run


def without_annotations(source, name):
    [definition] = [node for node in ast.parse(source).body if getattr(node, "name", "") == name]
    for node in list(ast.walk(definition)):
        if isinstance(node, ast.FunctionDef):
            node.returns = None
        elif isinstance(node, ast.arg):
            node.annotation = None
    return re.sub(r": [\w\[\], |]+ = ", " = ", ast.unparse(definition))


@each_assignment
def test_it_has_every_part_and_every_exercise_has_a_hint(name):
    cells = {cell["id"]: cell["source"] for cell in read(path_of("solutions", name))["cells"]}
    parts = ["rebuild", "extend", "find-the-bug", "explain", "see-it-work", "submit"]
    assert [key for key in cells if key in parts] == parts
    checked = [key.removeprefix("check-") for key in cells if key.startswith("check-")]
    assert checked == [exercise.name for exercise in ASSIGNMENTS[name]]
    assert all("<summary>" in cells[f"task-{exercise}"] for exercise in checked)
    rubrics = [source for key, source in cells.items() if key.startswith("explain-")]
    assert 1 <= len(rubrics) <= 2
    assert all("**Model answer.**" in each and "| Points |" in each for each in rubrics)
