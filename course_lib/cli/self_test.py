"""`course self-test`"""

import click

from course_lib import training
from course_lib.cli import options


@click.command("self-test")
@options.device
@options.precision
def self_test(device: str, precision: str) -> None:
    """Check in about a minute that training works on the GPU, if there is one."""
    result = training.self_test(device, precision)
    click.echo(result.message)
    if not result.passed:
        raise SystemExit(1)
