"""The `commute` command. Each sub-command imports what it needs when it runs, so that `--help` is quick."""

import logging

import click

from commute.cli import analyse, publish, run
from hierembed.console import CommandGroup


class _Echo(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        click.echo(record.getMessage(), err=True)


_ECHO = _Echo()


@click.group(cls=CommandGroup, commands=[*run.COMMANDS, *publish.COMMANDS, *analyse.COMMANDS])
@click.version_option(package_name="hierembed")
def main() -> None:
    """Recover people's usual routes from home to work from cell-tower records.

    Try `commute demo -o demo` first. With your own files, `commute check` them and then `commute recover`.
    """
    logging.getLogger("commute").setLevel(logging.INFO)
    logging.getLogger("commute").addHandler(_ECHO)
