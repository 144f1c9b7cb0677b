"""How the route methods' innermost loops are compiled."""

from hierembed.parallel.compiled import compiled, inner_loop

REORDERED = {"reassoc", "contract", "arcp", "nsz"}  # sums may be reordered, but infinity and NaN keep their meaning

kernel = compiled(fastmath=REORDERED)
"""For a loop that Python calls."""

subroutine = inner_loop(fastmath=REORDERED)
"""For one that only other compiled code calls, which compiles sooner."""

inlined = inner_loop(fastmath=REORDERED, forceinline=True, _nrt=False)
"""For a small part of a loop, which makes no new array.

Numba's private `_nrt` stops it counting references to every array of a named tuple at each call.
"""
