"""Where compiled code is kept on disk, and when it is out of date.

Numba builds a function's callees and constants into its machine code, but looks only at the function's own file to tell
whether that code is still good. So each function gets a cache folder named after a digest of all that it uses.
"""

import hashlib
import inspect
import os
import pickle
import stat
import tempfile
from collections.abc import Iterator
from enum import Enum
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

_CONSTANTS = (int, float, complex, str, bytes, type(None), np.generic, np.dtype, Enum)
_WRITABLE_BY_OTHERS = stat.S_IWGRP | stat.S_IWOTH


def digest(function: Any) -> str:
    """Return a short name that changes with a compiled function's code, callees, constants and named tuples."""
    package = function.__module__.partition(".")[0]
    parts = _describe(function, {package, "hierembed", "commute"}, set(), ())
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()[:16]


def _describe(value: Any, packages: set[str], seen: set[Any], names: tuple[str, ...]) -> Iterator[str]:
    """Yield text for all that Numba would build in from `value`. `names` are those that the calling code mentions."""
    inside: list[Any] = []
    if isinstance(value, _CONSTANTS):
        yield repr(value)
    elif isinstance(value, np.ndarray):
        yield hashlib.sha256(pickle.dumps((value.dtype.str, value.shape, value.tobytes()))).hexdigest()
    elif isinstance(value, tuple | frozenset):
        inside = [len(value), type(value), *(value if isinstance(value, tuple) else sorted(value, key=repr))]
    elif isinstance(value, CodeType):
        inside = [value.co_code, value.co_names, value.co_consts]
    elif isinstance(value, ModuleType):
        yield value.__name__
        if value.__name__.partition(".")[0] in packages and (value, names) not in seen:
            seen.add((value, names))
            inside = [vars(value)[name] for name in names if name in vars(value)]
    elif callable(value):
        yield getattr(value, "__name__", type(value).__name__)
        if str(getattr(value, "__module__", "")).partition(".")[0] in packages and id(value) not in seen:
            seen.add(id(value))
            inside, names = _used_by(value)
    for part in inside:
        yield from _describe(part, packages, seen, names)


def _used_by(value: Any) -> tuple[list[Any], tuple[str, ...]]:
    """Return the values that a function or class refers to, and the names in its code."""
    if isinstance(value, type):
        members = tuple(member.value for member in value) if issubclass(value, Enum) else ()
        defaults = tuple(getattr(value, "_field_defaults", {}).items())
        return [getattr(value, "_fields", ()), defaults, members, *inspect.get_annotations(value).values()], ()
    function = inspect.unwrap(value)
    if not isinstance(function, FunctionType):
        return [], ()
    code, scope = function.__code__, function.__globals__
    # An argument's named tuple is read by position, so the order of its fields is built in as well.
    hints = list(function.__annotations__.values())
    names = (*_names(code), *(hint for hint in hints if isinstance(hint, str)))
    options = sorted(getattr(function, "numba_options", {}).items())
    return [
        str([(key, sorted(option) if isinstance(option, set) else option) for key, option in options]),
        code.co_code,
        code.co_names,
        tuple(item for item in code.co_consts if item is None or item is not function.__doc__),
        function.__defaults__,
        *hints,
        *(cell.cell_contents for cell in function.__closure__ or ()),
        *(scope[name] for name in names if name in scope),
    ], names


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def private_folder(source: Path, chosen: str = "") -> Path | None:
    """Return a cache folder that only this user can write, since loading cached code runs it.

    Args:
        source: The Python file whose functions are to be cached.
        chosen: The folder named by `NUMBA_CACHE_DIR`, if any. It is tried first, then the source's `__pycache__`, the
            user's cache and the temporary folder.

    Returns:
        The folder, or None if there is none, in which case every process compiles for itself.
    """
    beside = source.parent / "__pycache__"
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111  (never raises)
    user = os.getuid() if os.name == "posix" else 0
    for choice in (chosen and Path(chosen).absolute(), beside, user_cache, None):
        try:
            base = Path(tempfile.gettempdir() if choice is None else choice)
            if not base.is_absolute():
                continue
            folder = base.resolve() / f"hierembed-numba-{user}"
            base.mkdir(parents=True, exist_ok=True)
            folder.mkdir(mode=0o700, exist_ok=True)
            # Whoever can write beside the source can change the source too, so those parents need no check.
            if os.name != "posix" or _is_private(folder, user, () if base == beside else tuple(folder.parents)):
                return folder
        except OSError:
            continue
    return None


def _is_private(folder: Path, user: int, parents: tuple[Path, ...]) -> bool:
    own = folder.lstat()
    if own.st_uid != user or not stat.S_ISDIR(own.st_mode) or own.st_mode & _WRITABLE_BY_OTHERS:
        return False
    # In a sticky folder, such as /tmp, others can add entries but cannot swap ours.
    return os.access(folder, os.W_OK) and all(
        above.st_uid in (0, user) and (above.st_mode & stat.S_ISVTX or not above.st_mode & _WRITABLE_BY_OTHERS)
        for above in map(Path.stat, parents)
    )
