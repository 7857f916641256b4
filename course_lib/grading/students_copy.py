"""Make the students' copy of a solution notebook, once the solution has passed its own tests."""

from collections import defaultdict
from copy import deepcopy
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import nbformat
from nbformat import NotebookNode
from nbgrader.converters import GenerateAssignment
from nbgrader.coursedir import CourseDirectory
from nbgrader.preprocessors import ClearOutput, SaveCells
from traitlets.config import Config, PyFileConfigLoader

from course_lib.checks.notebooks.reading import read_notebook
from course_lib.checks.notebooks.session import plain_session
from course_lib.errors import CourseError
from course_lib.files import write_atomically
from course_lib.grading.answer_key import AnswerKey, answer_key_of, as_bytes, read_solution
from course_lib.grading.authoring.derivation import derive
from course_lib.grading.authoring.hidden_regions import guard_hidden_regions
from course_lib.grading.execution.verdicts import failure_of_solution, run_notebook

SECONDS = 120  # for each statement and each test


def assign(path: Path) -> tuple[AnswerKey, Path, list[str]]:
    """Rewrite the solution and its students' copy. Return the key, the copy's path and notes."""
    name, solution = read_notebook(path).assignment, read_solution(path)
    root = path.resolve().parent.parent.parent
    config = _config(root)
    try:
        notes = derive(solution, name)
        ClearOutput().preprocess(solution, {})
        release = students_copy(solution, root)
        key = answer_key_of(solution, path)
        with TemporaryDirectory() as empty:
            start = partial(plain_session, Path(empty))
            runs = run_notebook(key.plan_of_solution(), key, start, SECONDS)
        if failure := failure_of_solution(runs, key):
            raise CourseError("The solution itself fails {}. {}".format(*failure))
    except CourseError as error:
        raise CourseError(f"{error}\nNothing was changed in {name}.") from error
    folder = CourseDirectory(config=config).release_directory
    destination = root / folder / name / f"{name}.ipynb"
    write_atomically(path, as_bytes(solution))
    write_atomically(destination, as_bytes(release))
    return key, destination, notes


def students_copy(solution: NotebookNode, root: Path) -> NotebookNode:
    """nbgrader's own steps with the course's settings, but for the one that fills a gradebook."""
    notebook, config = deepcopy(solution), _config(root)
    guard_hidden_regions(notebook.cells)
    resources: dict[str, Any] = defaultdict(dict)
    for step in GenerateAssignment.class_traits()["preprocessors"].default():
        if step is not SaveCells:
            try:
                notebook, resources = step(config=config).preprocess(notebook, resources)
            except (RuntimeError, nbformat.ValidationError) as error:
                raise CourseError(f"nbgrader cannot use the solution: {error}") from error
    return notebook


def _config(root: Path) -> Config:
    if not (root / "nbgrader_config.py").is_file():
        raise CourseError(f"{root} has no nbgrader_config.py. Keep the notebook in its course.")
    return PyFileConfigLoader("nbgrader_config.py", str(root)).load_config()
