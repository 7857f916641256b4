"""The map in CONTRIBUTING.md is true."""

import re
from pathlib import Path

ROOT = Path(__file__).parent.parent
LIBRARY = ROOT / "course_lib"
GUIDE = (ROOT / "CONTRIBUTING.md").read_text(encoding="utf-8")


def mapped_paths():
    lines = re.search(r"## The map\n\n```text\n(.*?)```", GUIDE, re.DOTALL)[1]
    parts = []
    for indent, name in re.findall(r"^( *)(\S+)", lines, re.MULTILINE):
        parts[len(indent) // 2 :] = [name]
        yield ROOT.joinpath(*parts)


def test_every_path_in_the_map_exists():
    assert [path for path in mapped_paths() if not path.exists()] == []


def test_every_package_and_top_level_module_is_in_the_map():
    packages = {init.parent for init in LIBRARY.rglob("__init__.py")}
    assignments = set((LIBRARY / "checks/exercises").iterdir())
    assert (packages - assignments | set(LIBRARY.glob("[!_]*.py"))) - set(mapped_paths()) == set()


def test_the_files_of_each_reading_order_exist():
    orders = re.findall(r"\| in `([\w/]+)`: (.*)", GUIDE)
    files = [LIBRARY / folder / x for folder, text in orders for x in re.findall("`(.*?)`", text)]
    assert files and [file for file in files if not file.is_file()] == []
