"""The notebooks that people download. None of these tests needs the site."""

import re
import subprocess
import sys

import nbformat
import pytest
import yaml
from _ext.export import export_page, install_cell
from _ext.paths import BOOK, ROOT, notebook_pages

each_page = pytest.mark.parametrize("page", notebook_pages(), ids=lambda page: page.stem)


def exported(page):
    return export_page(page, glued=lambda name: "0")


def run_module(*arguments, folder):
    command = [sys.executable, "-m", *map(str, arguments)]
    finished = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    return finished.stdout


def test_the_contents_list_exactly_the_pages_that_are_exported_and_run():
    contents = yaml.safe_load((BOOK / "_toc.yml").read_text(encoding="utf-8"))
    entries = [entry.get("file", "") for part in contents["parts"] for entry in part["chapters"]]
    listed = [contents["root"], *(name for name in entries if name.startswith("book/chapters/"))]
    assert [ROOT / f"{name}.md" for name in listed] == notebook_pages()
    on_disk = {file for file in (BOOK / "chapters").rglob("*") if file.suffix in {".md", ".ipynb"}}
    assert on_disk <= set(notebook_pages())


@each_page
@pytest.mark.slow
def test_nbval_runs_every_cell_in_an_empty_folder(page, tmp_path):
    notebook = exported(page)
    nbformat.write(notebook, tmp_path / "page.ipynb")
    only_nbval = ["--disable-plugin-autoload", "-p", "nbval.plugin"]
    report = run_module(
        "pytest", *only_nbval, "--nbval-lax", "--nbval-current-env", folder=tmp_path
    )
    code_cells = sum(cell.cell_type == "code" for cell in notebook.cells)
    assert code_cells > 1
    assert f" {code_cells} passed" in report


@each_page
@pytest.mark.slow
def test_code_passes_ruff(page, tmp_path):
    nbformat.write(exported(page), tmp_path / "page.ipynb")
    for command in (["check"], ["format", "--diff"]):
        run_module("ruff", *command, "--no-cache", tmp_path / "page.ipynb", folder=ROOT)


@each_page
def test_nothing_of_the_books_machinery_is_left(page):
    notebook = exported(page)
    nbformat.validate(notebook)
    leftovers = r"\{[\w:-]+\}`|```\{|:::|^\(.*\)=$|myst_nb|glue\(|\]\((?!https:)[\w./#-]+\)"
    for cell in notebook.cells:
        assert not re.search(leftovers, cell.source, re.MULTILINE), cell.source


@each_page
def test_page_starts_with_the_install_cell(page):
    assert exported(page).cells[0].source == install_cell()


@pytest.mark.parametrize("folder", ["solutions", "assignments"])
def test_an_assignments_first_code_is_the_install_cell(folder):
    files = list(ROOT.glob(f"{folder}/[0-9][0-9]-*/*.ipynb"))
    assert files
    for file in files:
        cells = nbformat.read(file, as_version=4).cells
        first = next(cell for cell in cells if cell.cell_type == "code")
        assert first.source.strip() == install_cell(), file
