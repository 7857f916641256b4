import re
import shutil

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell

NOTEBOOK = "01-attention/01-attention.ipynb"


class Course:
    """A copy of the course, and an instructor's edits to its first solution."""

    def __init__(self, shipped, root, guide):
        self.root = shutil.copytree(shipped, root)
        self.path, self.release = (root / x / NOTEBOOK for x in ("solutions", "assignments"))
        self.solution = nbformat.read(self.path, as_version=4)
        self.guide = guide

    def __getitem__(self, name):
        return next(cell for cell in self.solution.cells if cell.id == name)

    def drop(self, name):
        for kind in ("task", "answer", "check"):
            self.solution.cells.remove(self[f"{kind}-{name}"])

    def replace(self, name, old, new):
        assert old in self[name].source
        self[name].source = self[name].source.replace(old, new)

    def add(self, *cells):
        place = self.solution.cells.index(self["find-the-bug"])
        self.solution.cells[place:place] = cells

    def add_the_guides_exercise(self):
        text, *code = re.findall(r"```(?:markdown|python)\n(.*?)\n```", self.guide, re.DOTALL)
        self.add(new_markdown_cell(text), *map(new_code_cell, code))

    def save(self):
        nbformat.write(self.solution, self.path)


@pytest.fixture(scope="session")
def make_course(shipped, pytestconfig):
    guide = (pytestconfig.rootpath / "book/trainers-guide/tailoring.md").read_text("utf-8")
    return lambda folder: Course(shipped, folder / "course", guide)


@pytest.fixture
def course(make_course, tmp_path):
    return make_course(tmp_path)
