"""What the two command-line tools share: one-line errors and the reading and sharding options."""

import atexit
import errno
import functools
import gc
import logging
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from hierembed.io.errors import InputError
from hierembed.io.options import DATE_ORDERS, DATUMS, LAYOUTS, ROLES, USER_SOURCES, ReadOptions, ShardOptions

Callback = Callable[..., Any]


class CommandGroup(click.Group):
    """A click group that reports bad input and system errors in one line, with exit status 1."""

    def __init__(self, *args: Any, **settings: Any) -> None:
        super().__init__(*args, **settings)
        defaults = {"help_option_names": ["-h", "--help"], "show_default": True, "max_content_width": 110}
        self.context_settings = defaults | dict(self.context_settings)

    def __call__(self, *args: Any, **settings: Any) -> Any:
        """Run as a program. Full garbage collections, during imports and at exit, would add a fifth to a short run."""
        atexit.register(gc.freeze)
        gc.set_threshold(*gc.get_threshold()[:2], 1_000)
        return super().__call__(*args, **settings)

    def invoke(self, ctx: click.Context) -> Any:
        """Run the chosen command, with this package's notices going to standard error."""
        log, handler = logging.getLogger("hierembed"), logging.StreamHandler()
        log.addHandler(handler)
        log.setLevel(logging.INFO)
        log.propagate = False
        try:
            return super().invoke(ctx)
        except (InputError, OSError, MemoryError) as error:
            if isinstance(error, OSError) and error.errno == errno.EPIPE:
                raise  # click ends quietly when the reader of a pipe has gone
            raise click.ClickException(one_line(error)) from None
        finally:
            log.removeHandler(handler)
            log.propagate = True


def one_line(error: BaseException) -> str:
    """An error as one line of printable text."""
    text = str(error)
    if isinstance(error, MemoryError):
        text = "out of memory; use fewer jobs or a smaller input"
    elif isinstance(error, OSError) and error.strerror:
        text = f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return "".join(letter if letter.isprintable() else " " for letter in text)


def _column_names(_context: click.Context, _option: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    if malformed := [pair for pair in pairs if "=" not in pair]:
        raise InputError(f"--column {malformed[0]}: write ROLE=NAME, as in --column user_id=phone")
    return dict(pair.split("=", 1) for pair in pairs)


_READING = (
    click.option(
        "--timezone",
        metavar="ZONE",
        show_default="none: times are taken as local",
        help="The local time zone, such as Asia/Tokyo. Needed if times are in UTC, carry an offset or count from 1970.",
    ),
    click.option(
        "--source-timezone",
        metavar="ZONE",
        show_default="the local zone",
        help="The zone in which the times were written, such as UTC, if they are not local and do not say so.",
    ),
    click.option(
        "--column",
        "columns",
        metavar="ROLE=NAME",
        multiple=True,
        callback=_column_names,
        show_default="usual names",
        help="Say which column holds what, as in user_id=phone; repeat as needed. An empty NAME ignores a column, and"
        f" towers.ROLE applies to the tower table alone. Roles: {', '.join(ROLES)}.",
    ),
    click.option(
        "--encoding", metavar="NAME", show_default="utf-8", help="The encoding of text files, such as cp932 or utf-16."
    ),
    click.option(
        "--date-order",
        type=click.Choice(DATE_ORDERS),
        show_default="what the dates themselves show",
        help="The order of day, month and year in dates such as 03/04/2024.",
    ),
    click.option(
        "--layout",
        type=click.Choice(LAYOUTS),
        show_default="recognised, except for humob",
        help="The public data set whose file format the input has.",
    ),
    click.option(
        "--datum",
        type=click.Choice(DATUMS),
        show_default="wgs84",
        help="For coordinates from Chinese web maps: bd09 for Baidu's, gcj02 for others.",
    ),
    click.option(
        "--crs",
        metavar="CRS",
        show_default="degrees",
        help="The coordinate system of positions that are not in degrees, such as EPSG:3857.",
    ),
    click.option(
        "--user-from",
        type=click.Choice(USER_SOURCES),
        show_default="a column",
        help="Each file, or each folder, holds one person, and its name is their id.",
    ),
)
_SHARDING = (
    click.option("--jobs", "-j", type=int, metavar="N", show_default="all cores", help="How many cores to use."),
    click.option(
        "--scheduler",
        metavar="ADDRESS",
        show_default="local cores",
        help="Run on the Dask cluster with this scheduler. Its workers must see the work folder.",
    ),
    click.option(
        "--work-dir",
        type=click.Path(path_type=Path),
        metavar="DIR",
        show_default="beside the output",
        help="The work folder, which holds the parts of a large input. An interrupted run resumes from it.",
    ),
    click.option(
        "--rows-in-memory",
        type=int,
        metavar="ROWS",
        default=ShardOptions.rows_in_memory,
        help="An input with more rows than this is split by person, on disk.",
    ),
)

accuracy_option = click.option(
    "--max-accuracy-m",
    type=float,
    metavar="METRES",
    default=ReadOptions.max_accuracy_m,
    help="Drop GPS fixes that report a larger error.",
)


def reading_options(command: Callback) -> Callback:
    """Add the reading options to a command, which receives them as `read_options: ReadOptions`."""
    return bundle_options(command, _READING, ReadOptions, "read_options")


def sharding_options(command: Callback) -> Callback:
    """Add `--jobs`, `--scheduler`, `--work-dir` and `--rows-in-memory`, received as `shard_options: ShardOptions`."""
    return bundle_options(command, _SHARDING, ShardOptions, "shard_options")


def bundle_options(command: Callback, options: tuple[Callback, ...], bundle: type[Any], argument: str) -> Callback:
    """Add options to a command, and hand their values to it as one object.

    Args:
        command: The command's function.
        options: Click options that are named after fields of `bundle`.
        bundle: The dataclass that collects them.
        argument: The name under which the command receives it.

    Returns:
        The function with the options added.
    """

    @functools.wraps(command)
    def bundled(*args: Any, **values: Any) -> Any:
        settings = {item.name: values.pop(item.name) for item in fields(bundle) if item.name in values}
        return command(*args, **values, **{argument: bundle(**settings)})

    decorated: Callback = bundled
    for option in reversed(options):
        decorated = option(decorated)
    return decorated
