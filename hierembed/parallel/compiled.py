"""For the Numba code of both packages: the decorators, and a notice while code compiles."""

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
    """Compile a function on first use and keep the result on disk. `options` go to Numba, such as `nogil`."""
    options |= {"no_cfunc_wrapper": True}

    def decorate(function: Any) -> Any:
        dispatcher = njit(error_model="numpy", **options)(function)
        if is_jitted(dispatcher):  # not so under NUMBA_DISABLE_JIT
            _caches.waiting.append(dispatcher)
        return dispatcher

    return decorate if function is None else decorate(function)


def inner_loop(**options: Any) -> Callable[[Function], Function]:
    """For code that only compiled code calls. It gets no wrapper for Python, and so compiles sooner.

    `options` go to Numba, such as `fastmath` or `forceinline`.
    """
    options |= {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Callable[[Function], Function], njit(error_model="numpy", **options))


inner = inner_loop(forceinline=True)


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
    """Numba calls it only for code that is not on disk yet."""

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
