"""Single-precision log and exp that Numba can vectorise. Its own call the C library, one number at a time."""

import numpy as np

from hierembed.parallel.compiled import compiled

_ONE, _LN_2, _LOG2_E = np.float32(1), np.float32(np.log(2)), np.float32(np.log2(np.e))
_ROOT_HALF_BITS = int(np.float32(np.sqrt(0.5)).view(np.int32))
_MANTISSA_BITS = 23
_ATANH_TERMS = tuple(np.float32(2 / power) for power in (7, 5, 3, 1))
_EXP_TERMS = tuple(np.float32(1 / factorial) for factorial in (720, 120, 24, 6, 2, 1, 1))
_LIMIT = np.float32(70)  # keeps exp well clear of overflow, and of denormal numbers, which are slow
LARGEST_POWER = np.exp(_LIMIT)


@compiled(fastmath=True, inline="always")
def log32(value: np.float32) -> np.float32:
    """Take a logarithm: the exponent, plus the series of 2 atanh for a mantissa near one.

    Args:
        value: A positive number.

    Returns:
        Its natural logarithm.
    """
    bits = np.float32(value).view(np.int32)
    exponent = np.int32(np.int32(bits - _ROOT_HALF_BITS) >> _MANTISSA_BITS)
    mantissa = np.int32(bits - (exponent << _MANTISSA_BITS)).view(np.float32)
    ratio, series = (mantissa - _ONE) / (mantissa + _ONE), np.float32(0)
    for term in _ATANH_TERMS:
        series = series * ratio * ratio + term
    return np.float32(np.float32(exponent) * _LN_2 + series * ratio)


@compiled(fastmath=True, inline="always")
def exp32(value: np.float32) -> np.float32:
    """Take a power of e: a power of two, times Taylor's series for the rest.

    Args:
        value: The exponent.

    Returns:
        The power. It is zero below e^-70, and never above `LARGEST_POWER`.
    """
    clipped = min(max(value, -_LIMIT), _LIMIT)
    exponent = np.rint(clipped * _LOG2_E)
    rest, series = clipped - exponent * _LN_2, np.float32(0)
    for term in _EXP_TERMS:
        series = series * rest + term
    bits = np.float32(series).view(np.int32) + (np.int32(exponent) << _MANTISSA_BITS)
    return np.int32(bits).view(np.float32) if value > -_LIMIT else np.float32(0)
