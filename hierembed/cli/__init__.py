"""The `hierembed` command."""

import os

import click

from hierembed.cli import data, embed, model, places, train
from hierembed.console import CommandGroup


@click.group(
    cls=CommandGroup, commands=[*train.COMMANDS, *model.COMMANDS, *embed.COMMANDS, *places.COMMANDS, *data.COMMANDS]
)
@click.version_option(package_name="hierembed")
def main() -> None:
    """Learn embeddings of 125 m places from visits, predict next places and classify land use."""
    # Idle OpenMP threads otherwise spin for milliseconds, on the cores that the compiled code needs next.
    os.environ.setdefault("GOMP_SPINCOUNT", "10000")
