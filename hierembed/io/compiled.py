"""The decorator for the steps of compiled loops, in both packages."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])


def inner_loop(**options: Any) -> Callable[[Function], Function]:
    """For code that only compiled code calls. It may not make arrays, and so counts no references to those it gets.

    `options` go to Numba, such as `fastmath` or `forceinline`.
    """
    options |= {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
    return cast(Callable[[Function], Function], njit(error_model="numpy", **options))
