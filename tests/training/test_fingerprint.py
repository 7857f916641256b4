"""What counts as a change to a function."""

import os
import random
import subprocess
import sys
from functools import partial

import pytest

from course_lib.data import Vocabulary
from course_lib.training.fingerprint import fingerprint

NOTEBOOK = """
import torch
SCALE = 2
calls = []
def stretch(x, by=1):
    calls.append(x)
    return x * SCALE * by if "a" in {"a", "b", "c"} else stretch(x)
class Block(torch.nn.Identity):
    def forward(self, x):
        return super().forward(stretch(x)) + 0
swap = lambda model: (model, Block)
"""


def swap_in(source):
    names = {"__name__": "__main__"}
    exec(source, names)
    return fingerprint(names["swap"])


def test_an_edit_to_any_code_that_a_swap_names_is_noticed():
    assert swap_in(NOTEBOOK) == swap_in(f"\n\nunused = 1{NOTEBOOK}")
    edits = [("SCALE = 2", "SCALE = 3"), ("by=1", "by=2"), ("x *", "x /"), ("+ 0", "+ 1")]
    for old, new in [*edits, ("Identity", "ReLU")]:
        assert swap_in(NOTEBOOK) != swap_in(NOTEBOOK.replace(old, new))
    assert fingerprint(partial(swap_in, source="a")) != fingerprint(partial(swap_in, source="b"))


@pytest.mark.parametrize(
    "source",
    [
        "class B:\n @staticmethod\n def f(): return 2\nswap = lambda model: B",
        "class B:\n @property\n def f(self): return 2\nswap = lambda model: B",
        "import functools\n@functools.cache\ndef f(): return 2\nswap = lambda model: f",
        "class S:\n def __call__(self, model): return 2\nswap = S()",
        "class S:\n def go(self, model): return 2\nswap = S().go",
        "def swap(model): return swap.scale\nswap.scale = 2",
        "import torch\nswap = torch.nn.Identity()\nswap._scale = 2",
        "import dataclasses\n@dataclasses.dataclass\nclass S: x = 1\nswap = S()\nswap.y = 2",
    ],
)
def test_an_edit_behind_a_method_or_a_decorator_is_noticed(source):
    assert swap_in(source) == swap_in(source) != swap_in(source.replace("2", "3"))


@pytest.mark.parametrize(
    "value",
    [
        "[1, [2]]",
        "{'scale': 2}",
        "{2, 'b'}",
        "torch.tensor([1.0, 2.0])",
        "numpy.arange(2)",
        "types.SimpleNamespace(scale=2)",
        "collections.Counter(a=2)",
        "random.Random(2)",
        "functools.partial(max, 2)",
        "torch.nn.Dropout(0.2)",
        "course_lib.preset('tiny').changed(heads=2 + 0 * 0, d_model=60)",
        "course_lib.data.Vocabulary.of_words({'a2'})",
        "{'scale': 2}.values()",
    ],
)
def test_a_change_in_any_value_that_it_reads_is_noticed(value):
    imports = "import collections, course_lib, functools, numpy, random, torch, types"
    source = f"{imports}\nVALUE = {value}\nswap = lambda model: VALUE"
    assert swap_in(source) == swap_in(source) != swap_in(source.replace("2", "3"))


@pytest.mark.parametrize("use", ["import mine\nswap = lambda: mine.f()", "from mine import swap"])
def test_an_edit_to_an_imported_file_is_noticed(tmp_path, monkeypatch, use):
    monkeypatch.syspath_prepend(tmp_path)

    def with_file(number):
        (tmp_path / "mine.py").write_text(f"def f(): return {number}\ndef swap(): return f()")
        try:
            return swap_in(use)
        finally:
            del sys.modules["mine"]

    assert with_file(1) == with_file(1) != with_file(22)


@pytest.mark.slow
def test_it_is_the_same_in_another_process():
    script = f"{NOTEBOOK}from {fingerprint.__module__} import fingerprint\nprint(fingerprint(swap))"
    environment = os.environ | {"PYTHONHASHSEED": "1"}
    printed = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert printed.strip() == swap_in(NOTEBOOK)


@pytest.mark.parametrize(
    "making",
    [
        "from tqdm.auto import tqdm\nVALUE = tqdm(total=9, leave=False)",
        "from matplotlib.figure import Figure\nVALUE = Figure().add_subplot().plot([1])",
        "from random import choice as VALUE",
    ],
)
def test_a_bar_a_figure_or_the_shared_generator_changes_nothing(making):
    first = swap_in(f"{making}\nswap = lambda: VALUE")
    random.random()
    assert swap_in(f"{making}\nswap = lambda: VALUE") == first


def test_using_a_vocabulary_does_not_change_it():
    vocabulary = Vocabulary.of_words({"a"})
    before = fingerprint(vocabulary)
    for name in vars(Vocabulary):
        getattr(vocabulary, name)
    assert fingerprint(vocabulary) == before
