"""Turn the overrides that people type into ones that Hydra parses."""

import os
import re
from collections.abc import Sequence

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException

from hierembed.io.errors import InputError

_INPUTS, _FOLDERS = ("city.visits", "city.labels"), ("hydra.run.dir", "hydra.sweep.dir")
_FILES = ("places.file", "init_from")
_OPEN_GROUPS = ("trainer.", "city.", "callbacks.", "encoder.", "head.", "optimizer.", "scheduler.", "places.")
_OUR_EXPERIMENTS = (None, "paper", "untrained", "next_venue", "forecast")  # none of which names a city
_RANGE = re.compile(r"(-?\d+)\.\.(-?\d+)")


def key_of(override: str) -> str:
    """Tell which setting an override changes.

    Args:
        override: For example `+seed=3`.

    Returns:
        The setting's dotted name.
    """
    return override.partition("=")[0].lstrip("+~")


def for_hydra(overrides: Sequence[str], sweep: bool = False) -> list[str]:
    """Rewrite overrides as Hydra needs them.

    Users may write `a..b`, which includes both ends. Their paths and names need no quotes, and most new keys need no
    plus sign.

    Args:
        overrides: Hydra's overrides, as typed.
        sweep: Whether commas may separate the runs of a sweep.

    Returns:
        The overrides, with any that they imply.

    Raises:
        InputError: An override cannot be read.
    """
    given = {key_of(override): override.partition("=")[2] for override in overrides}
    implied = []
    if "city.visits" in given and "city" not in given and given.get("experiment") in _OUR_EXPERIMENTS:
        implied.append("city=custom")  # not the default city, whose name and time zone would be wrong
    for folder, other in (_FOLDERS, _FOLDERS[::-1]):
        if folder in given and other not in given:
            implied.append(f"{other}={given[folder]}")
    return [_override(override, sweep) for override in (*implied, *overrides)]


def _override(override: str, sweep: bool) -> str:
    key, equals, value = override.partition("=")
    if key.startswith("~"):
        return override
    if not equals or (not value and key_of(key) in _INPUTS + _FOLDERS):
        raise InputError(f"{override!r} is not a setting; write NAME=VALUE, in quotes if it holds a space")
    if key.startswith(_OPEN_GROUPS):
        key = f"++{key}"
    if key_of(key) in _INPUTS + _FILES:
        return f"{key}={_inputs(value, sweep)}"
    if key_of(key) in _FOLDERS:
        return f"{key}={_path(value)}"
    if ends := _RANGE.fullmatch(value):
        if int(ends[1]) > int(ends[2]):
            raise InputError(f"{override} is an empty range; put the smaller end first")
        return f"{key}=range({ends[1]},{int(ends[2]) + 1})"
    if not _parses(value) and value.startswith(("[", "{")):
        raise InputError(f"cannot read {override}; check its brackets, and put the whole setting in quotes")
    return f"{key}={value if _parses(value) else _quoted(value)}"


def _inputs(value: str, sweep: bool) -> str:
    """What exists is one path. Otherwise `[a,b]` is a list to read together, and `a,b` a sweep."""
    if os.path.lexists(value):
        return _quoted(value.replace("${", r"\${"))
    if value.startswith("[") and value.endswith("]"):
        return value if value[1] in "'\"" else f"[{','.join(_path(part.strip()) for part in value[1:-1].split(','))}]"
    if sweep and all(os.path.lexists(os.path.expanduser(part)) for part in value.split(",")):  # noqa: PTH111
        return ",".join(map(_path, value.split(",")))
    return value if value == "null" else _path(value)


def _path(value: str) -> str:
    is_quoted = value.startswith(("'", '"')) and value.endswith(value[0])
    return value if is_quoted else _quoted(os.path.expanduser(value))  # noqa: PTH111  Path would rewrite globs


def _quoted(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


def _parses(value: str) -> bool:
    try:
        OverridesParser.create().parse_overrides([f"key={value}"])
    except HydraException:
        return False
    return True
