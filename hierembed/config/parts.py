"""A part is a piece of config whose `_target_` names a class, and whose other keys are that class's arguments."""

import ast
import functools
import hashlib
import importlib.util
import pkgutil
import sys
import sysconfig
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from hierembed.config.checked import checked_arguments
from hierembed.io.errors import InputError

Part = dict[str, Any]
TARGET = "_target_"
_PACKAGE = Path(__file__).parents[1]
_INSTALLED = tuple({sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")})


def maker_of(part: Mapping[str, Any], group: str) -> Callable[..., Any]:
    """Import a part's class and check its settings.

    Args:
        part: The config, with its `_target_`.
        group: Where it lies in the whole config, such as `encoder`, for messages.

    Returns:
        A function that takes any further arguments and builds the part.

    Raises:
        InputError: The class cannot be imported, or a setting is unknown or of a wrong type.
    """
    from hydra.utils import instantiate

    if not isinstance(part, Mapping) or not isinstance(part.get(TARGET), str):
        raise InputError(f"{group} needs a _target_ that names its class")
    try:
        target = pkgutil.resolve_name(part[TARGET])
    except (ImportError, AttributeError, ValueError) as error:
        cause = f"{group}: cannot import {part[TARGET]} ({error})"
        raise InputError(f"{cause}; put its module in the current folder or on PYTHONPATH") from error
    arguments = {name: value for name, value in part.items() if not name.startswith("_")}
    checked = {**part, **checked_arguments(target, arguments, group), "_partial_": True}
    return instantiate(checked, _convert_="all")  # type: ignore[no-any-return]


def built(value: Any, group: str) -> Any:
    """Build every part in some config. Anything else, such as an object from Python, stays as it is.

    Args:
        value: A part, a list, a mapping or any other value.
        group: Where it lies in the whole config, for messages.

    Returns:
        The same shape, with objects in place of parts.
    """
    if isinstance(value, Mapping) and TARGET in value:
        return maker_of(value, group)()
    if isinstance(value, Mapping):
        return {name: built(each, f"{group}.{name}") for name, each in value.items()}
    return [built(each, group) for each in value] if isinstance(value, list | tuple) else value


def targets_in(value: Any) -> Iterator[str]:
    """Find the classes that a config names.

    Args:
        value: Any config.

    Yields:
        Every `_target_`, at any depth.
    """
    if isinstance(value, Mapping):
        if TARGET in value:
            yield str(value[TARGET])
        value = list(value.values())
    if isinstance(value, list | tuple):
        for each in value:
            yield from targets_in(each)


def allow_imports_from(*folders: Path | None) -> None:
    """Let a `_target_` name a module in some folders. They come last, so they shadow no installed module.

    Args:
        folders: The folders. `None` is skipped.
    """
    sys.path += [name for folder in folders if folder and (name := str(folder.resolve())) not in sys.path]
    importlib.invalidate_caches()


def code_digest(targets: Iterable[str] = ()) -> str:
    """Sum up the code that a run depends on, so that an edit makes it train again.

    Args:
        targets: The classes that the config names.

    Returns:
        A digest of this package's source, of those classes' modules, and of the user's own modules that they import.
    """
    files: set[Path] = set()
    waiting = {file for target in targets for file in _module_files(target) if not target.startswith("hierembed.")}
    while waiting := waiting - files:
        files |= waiting
        own = [file for file in waiting if not str(file).startswith(_INSTALLED)]
        waiting = {found for file in own for found in _imported_by(file) if not str(found).startswith(_INSTALLED)}
    return _package_digest() + _digest(files)


@functools.cache
def _package_digest() -> str:
    """Taken once: an edit during a sweep does not reach the code that this process has loaded."""
    return _digest(_PACKAGE.rglob("*.py"))


def _digest(files: Iterable[Path]) -> str:
    return hashlib.sha256(b"".join(sorted(hashlib.sha256(file.read_bytes()).digest() for file in files))).hexdigest()


def _module_files(dotted: str) -> Iterator[Path]:
    """The source files along a dotted name, found without importing them."""
    top, *rest = dotted.split(".")
    try:
        spec = importlib.util.find_spec(top)
    except (ImportError, ValueError):
        return
    if spec and spec.origin and spec.origin.endswith(".py"):
        yield Path(spec.origin)
    for folder in (spec and spec.submodule_search_locations) or ():
        yield from _files_below(Path(folder), rest)


def _files_below(folder: Path, names: list[str]) -> Iterator[Path]:
    for name in names:
        yield from filter(Path.is_file, [folder / f"{name}.py", folder / name / "__init__.py"])
        folder /= name


def _imported_by(file: Path) -> Iterator[Path]:
    for node in ast.walk(ast.parse(file.read_bytes())):
        for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
            dotted = ".".join(filter(None, [getattr(node, "module", None), alias.name]))
            if dots := getattr(node, "level", 0):
                yield from _files_below(file.parents[dots - 1], dotted.split("."))
            else:
                yield from _module_files(dotted)
