"""For the Numba code of both packages: the decorators, and a notice while code compiles."""

import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast, overload

from numba import njit
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])


@overload
def compiled(function: Function, /) -> Function: ...
@overload
def compiled(**options: Any) -> Callable[[Function], Function]: ...
def compiled(function: Any = None, /, **options: Any) -> Any:
    """Compile a function on first use and keep the result on disk. `options` go to Numba, such as `nogil`."""
    options |= {"no_cfunc_wrapper": True}
    decorate = njit(cache=True, error_model="numpy", **options)
    return decorate if function is None else decorate(function)


def inner_loop(**options: Any) -> Callable[[Function], Function]:
    """For code that only compiled code calls. It may not make arrays, and so counts no references to those it gets.

    `options` go to Numba, such as `fastmath` or `forceinline`.
    """
    options |= {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
    return cast(Callable[[Function], Function], njit(error_model="numpy", **options))


inner = inner_loop(forceinline=True)


class _Notice(event.Listener):
    """Numba calls it only for code that is not on disk yet."""

    given = False

    def on_start(self, started: event.Event) -> None:
        if not self.given and started.data["dispatcher"].py_func.__module__.startswith(("hierembed.", "commute.")):
            self.given = True
            logging.getLogger(__name__).info("Compiling, once after installing; this can take half a minute")

    def on_end(self, _ended: event.Event) -> None:
        pass


event.register("numba:compile", _Notice())
