"""The `hierembed` command."""

import click

from hierembed.cli import check_gpu, compare, data, embed, explore, forecast, land_use, model, train
from hierembed.console import CommandGroup

_MODULES = (train, model, forecast, embed, land_use, compare, explore, data, check_gpu)


@click.group(cls=CommandGroup, commands=[command for module in _MODULES for command in module.COMMANDS])
@click.version_option(package_name="hierembed")
def main() -> None:
    """Learn embeddings of places from visits, predict where people go and classify land use."""
