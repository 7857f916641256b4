import errno

import click
import pytest
from click.testing import CliRunner

from course_lib.cli.main import main


@pytest.mark.parametrize(
    ("error", "said"),
    [
        (OSError(errno.ENOSPC, "The disk is full", "out"), "Error: The disk is full: out\n"),
        (OSError(errno.ENOSPC, "The disk is full"), "Error: The disk is full\n"),
        (BrokenPipeError(errno.EPIPE, "Broken pipe"), ""),
    ],
)
def test_a_refusal_by_the_system_is_one_line_at_most(monkeypatch, error, said):
    def fail():
        raise error

    monkeypatch.setitem(main.commands, "fail", click.Command("fail", callback=fail))
    result = CliRunner().invoke(main, ["fail"], catch_exceptions=False)
    assert (result.exit_code, result.output) == (1, said)
