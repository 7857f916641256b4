import subprocess
from pathlib import Path

import pytest

from course_lib.shell import command_line


def test_a_real_shell_reads_back_the_words():
    words = ["My Class/week 1", "Tom's $HOME & more", Path("(draft)/*.zip"), ""]
    line = command_line("printf", r"%s\n", *words)
    printed = subprocess.check_output(["sh", "-c", line], text=True)
    assert printed.splitlines() == list(map(str, words))


@pytest.mark.parametrize(
    ("path", "typed"),
    [
        (r"runs\demo\submissions.zip", r"runs\demo\submissions.zip"),
        (r"C:\Users\Ann Lee\demo", r'"C:\Users\Ann Lee\demo"'),
        (r"R&D\demo(1)", r'"R&D\demo(1)"'),
    ],
)
def test_windows_gets_double_quotes_where_it_needs_any(monkeypatch, path, typed):
    with monkeypatch.context() as patch:
        patch.setattr("sys.platform", "win32")
        line = command_line("course", "--out", path)
    assert line == f"course --out {typed}"
