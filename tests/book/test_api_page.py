"""The API page is a promise, so it lists what readers are shown and nothing else."""

import ast
import pkgutil
import re
from types import ModuleType

import nbformat
import pytest
from _ext import myst
from _ext.paths import BOOK, ROOT, assignments, labs
from IPython.core.inputtransformer2 import TransformerManager

API = BOOK / "reference/api.md"
# An assignment's ready-made cells import its own props. Those come and go with its exercises.
PROPS = "course_lib.checks.exercises."


@pytest.fixture(scope="module")
def listed():
    """The full name of each entry on the page, such as course_lib.data.Vocabulary.encode."""
    names = []
    for block in myst.directives(API.read_text(encoding="utf-8"), "eval-rst"):
        for line in filter(None, block.body.splitlines()):
            kind, _, rest = line.strip().partition(": ")
            if kind == ".. currentmodule:":
                module = rest
            elif kind.startswith(".."):
                names.append(f"{module}.{rest}")
            elif kind == ":members":
                names += [f"{names[-1]}.{member}" for member in rest.split(", ")]
    return names


@pytest.fixture(scope="module")
def documents():
    """The prose and the Python of each page and notebook."""
    found = []
    for page in {ROOT / "README.md", *BOOK.rglob("*.md")} - {API}:
        text = page.read_text(encoding="utf-8")
        cells = [cell.body for cell in myst.directives(text, "code-cell")]
        found.append((text, [*cells, *myst.python_blocks(text)]))
    for notebook in [*labs(), *assignments()]:
        cells = nbformat.read(notebook, as_version=4).cells
        prose = "\n\n".join(cell.source for cell in cells if cell.cell_type == "markdown")
        found.append((prose, [cell.source for cell in cells if cell.cell_type == "code"]))
    return found


def words_shown(prose, code):
    quoted = [node.content for node in myst.nodes(prose, "code_inline")]
    printed = [
        each.options.get("pyobject", "") for each in myst.directives(prose, "literalinclude")
    ]
    return re.findall(r"\w+", " ".join([*quoted, *printed, *code]))


def names_used(code):
    """What the code imports from the library, and what it takes from a module that it imports."""
    trees = [ast.parse(TransformerManager().transform_cell(cell)) for cell in code]
    nodes = [node for tree in trees for node in ast.walk(tree)]
    imported = {"course_lib": "course_lib"} | {
        alias.asname or alias.name: f"{node.module}.{alias.name}"
        for node in nodes
        if isinstance(node, ast.ImportFrom) and node.module.startswith("course_lib")
        for alias in node.names
    }

    def full_name(node):
        if isinstance(node, ast.Attribute) and is_module(owner := full_name(node.value)):
            return f"{owner}.{node.attr}"
        return imported.get(node.id) if isinstance(node, ast.Name) else None

    names = {*imported.values(), *map(full_name, nodes)}
    return {name for name in names if name and not is_module(name)}


def is_module(name):
    return bool(name) and isinstance(pkgutil.resolve_name(name), ModuleType)


def identity(name):
    """The same for course_lib.Encoder as for course_lib.model.Encoder."""
    return name.rpartition(".")[2], id(pkgutil.resolve_name(name))


def test_every_name_on_the_page_is_shown_somewhere(listed, documents):
    shown = {word for document in documents for word in words_shown(*document)}
    assert len(listed) > 100
    assert [name for name in listed if name.rpartition(".")[2] not in shown] == []


def test_whatever_is_imported_is_on_the_page(listed, documents):
    used = {name for _, code in documents for name in names_used(code)}
    assert {"course_lib.Translator", "course_lib.viz.plot_model"} <= used
    promised = set(map(identity, listed))
    missing = [
        name for name in used if not name.startswith(PROPS) and identity(name) not in promised
    ]
    assert sorted(missing) == []
