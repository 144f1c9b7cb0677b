"""The decorators for compiled loops."""

from typing import Any, cast

import numba

from hierembed.io.compiled import Function, inner_loop

inner = inner_loop(forceinline=True)


def compiled(function: Function) -> Function:
    """Compile on first use and keep the result on disk. Sums keep their order, so results repeat exactly."""
    options: dict[str, Any] = {"no_cfunc_wrapper": True}
    return cast(Function, numba.njit(cache=True, error_model="numpy", **options)(function))
