"""The decorator for the small parts of the route methods' innermost loops. Such a part must make no new array.

Numba would count references to every array of a named tuple at each call, which makes the sampler take half as long
again. Its private option `_nrt` turns that off. Sums may be reordered, but infinity and NaN keep their meaning.
"""

from hierembed.parallel.compiled import inner_loop

inlined = inner_loop(fastmath={"reassoc", "contract", "arcp", "nsz"}, forceinline=True, _nrt=False)
