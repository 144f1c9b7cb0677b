"""For the Numba code of both packages: the decorators, and a notice while code compiles.

Three names here are not in Numba's manual, which is one reason why its version is bounded. `no_cfunc_wrapper` and
`no_cpython_wrapper` leave out entry points that nothing calls, and save a sixth of the time spent compiling.
`enable_caching` does what `cache=True` does, but late enough for `code_cache.digest` to choose the folder.
"""

import functools
import inspect
import logging
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast, overload

from numba import config, njit
from numba.core import event
from numba.extending import is_jitted

from hierembed.parallel.code_cache import digest, private_folder

Function = TypeVar("Function", bound=Callable[..., Any])


@overload
def compiled(function: Function, /) -> Function: ...
@overload
def compiled(**options: Any) -> Callable[[Function], Function]: ...
def compiled(function: Any = None, /, **options: Any) -> Any:
    """Compile a function with Numba on its first use, and keep the result on disk for later processes.

    Args:
        function: The function, when this is used as a bare `@compiled`.
        **options: Numba's options, such as `nogil`. Division by zero always gives infinity, as in NumPy.

    Returns:
        The compiled function, or a decorator if only options were given.
    """

    def decorate(function: Any) -> Any:
        dispatcher = _jit(function, **options)
        if is_jitted(dispatcher):  # not so under NUMBA_DISABLE_JIT
            _caches.waiting.append(dispatcher)
        return dispatcher

    return decorate if function is None else decorate(function)


def inner_loop(**options: Any) -> Callable[[Function], Function]:
    """Return a decorator for a function that only compiled code calls. `options` go to Numba, such as `fastmath`."""
    return cast(Callable[[Function], Function], functools.partial(_jit, no_cpython_wrapper=True, **options))


def _jit(function: Any, **options: Any) -> Any:
    function.numba_options = options  # for `digest`
    always: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}
    return njit(**always, **options)(function)


inner = inner_loop(forceinline=True)
"""As `inner_loop`, for a small function that is to be built into its callers."""


class _Caches(event.Listener):
    """Gives new functions their cache folders just before Numba next compiles or loads anything.

    A decorator runs too early for that: the function's callees and constants may be defined further down its file.
    """

    def __init__(self) -> None:
        self.waiting: list[Any] = []
        self.lock = threading.Lock()

    def on_start(self, _started: event.Event) -> None:
        with self.lock:
            settings: Any = config
            chosen = settings.CACHE_DIR
            while self.waiting:
                dispatcher = self.waiting.pop()
                if folder := private_folder(Path(inspect.getfile(dispatcher.py_func)), chosen):
                    settings.CACHE_DIR = str(folder / digest(dispatcher))
                    try:
                        Path(settings.CACHE_DIR).mkdir(exist_ok=True)
                        dispatcher.enable_caching()
                    except OSError:  # a full disk, say: the function is then compiled in every process
                        pass
                    finally:
                        settings.CACHE_DIR = chosen

    def on_end(self, _ended: event.Event) -> None:
        pass


class _Notice(event.Listener):
    """Tells the user, once, why the first run is slow. Numba calls it only for code that is not on disk yet."""

    given = False

    def on_start(self, started: event.Event) -> None:
        if not self.given and started.data["dispatcher"].py_func.__module__.startswith(("hierembed.", "commute.")):
            self.given = True
            logging.getLogger(__name__).info("Compiling, once after installing; this can take half a minute")

    def on_end(self, _ended: event.Event) -> None:
        pass


_caches = _Caches()
event.register("numba:compiler_lock", _caches)
event.register("numba:compile", _Notice())
