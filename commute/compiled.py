"""The decorators for compiled loops, and a notice while they compile."""

import logging
from typing import Any, cast

import numba
from numba.core import event

from hierembed.io.compiled import Function, inner_loop

inner = inner_loop(forceinline=True)


def compiled(function: Function) -> Function:
    """Compile on first use and keep the result on disk. Sums keep their order, so results repeat exactly."""
    options: dict[str, Any] = {"no_cfunc_wrapper": True}
    return cast(Function, numba.njit(cache=True, error_model="numpy", **options)(function))


class _Notice(event.Listener):
    """Numba calls it only for code that is not on disk yet."""

    given = False

    def on_start(self, started: event.Event) -> None:
        if not self.given and started.data["dispatcher"].py_func.__module__.startswith("commute."):
            self.given = True
            logging.getLogger(__name__).info("Compiling the searches, once after installing: about 15 s ...")

    def on_end(self, _ended: event.Event) -> None:
        pass


event.register("numba:compile", _Notice())
