"""Compiled loops over every pair of trajectory point and diagnostic point.

Points go into the inner loops as tuples, and `columns` is a tuple of the diagnostic points'
coordinates, one array each. A tuple's length is known when compiling and its values stay in
registers, so those loops vectorise: seven times faster than indexing an array.
"""

from functools import partial
from typing import Any

import numpy as np
from numba import njit
from numba.np.unsafe import ndarray

from trajad_core.computing import compiled

Columns = tuple[np.ndarray, ...]
kernel = partial(compiled, fastmath={"nnan", "ninf", "nsz", "reassoc", "contract"})
to_fixed_tuple: Any = ndarray.to_fixed_tuple  # its declared type counts an argument that numba supplies
LOWEST_EXPONENT = -80.0  # exp() of less underflows in float32, which is slow and changes nothing


@njit(inline="always")
def _gap2(point: tuple[float, ...], columns: Columns, i: int) -> float:
    total = 0.0
    for axis in range(len(columns)):
        gap = columns[axis][i] - point[axis]
        total += gap * gap
    return total


@kernel
def least_gaps(values: np.ndarray, offsets: np.ndarray, columns: Columns, out: np.ndarray) -> None:
    least = np.empty(out.shape[1])
    for row in range(len(offsets) - 1):
        least[:] = 1e300
        last = offsets[row + 1] - 1
        for at in range(offsets[row], last + 1, 2):  # two points a pass halve the loads and stores
            one = to_fixed_tuple(values[at], len(columns))
            other = to_fixed_tuple(values[min(at + 1, last)], len(columns))
            for i in range(len(least)):
                least[i] = min(least[i], min(_gap2(one, columns, i), _gap2(other, columns, i)))
        for i in range(len(least)):
            out[row, i] = np.sqrt(least[i])


@kernel
def mark_nearest(values: np.ndarray, offsets: np.ndarray, columns: Columns, out: np.ndarray) -> None:
    gaps = np.empty(out.shape[1])
    bits = gaps.view(np.int64)  # ordered like the gaps, and an integer minimum vectorises
    for row in range(len(offsets) - 1):
        for at in range(offsets[row], offsets[row + 1]):
            point = to_fixed_tuple(values[at], len(columns))
            for i in range(len(gaps)):
                gaps[i] = _gap2(point, columns, i)
            least = bits[0]
            for i in range(len(gaps)):
                least = min(least, bits[i])
            for i in range(len(gaps)):
                out[row, i] = max(out[row, i], np.float32(bits[i] == least))


@kernel
def exponents(values: np.ndarray, columns: Columns, factor: float, out: np.ndarray) -> None:
    for at in range(len(values)):
        point = to_fixed_tuple(values[at], len(columns))
        for i in range(out.shape[1]):
            out[at, i] = max(_gap2(point, columns, i) * factor, LOWEST_EXPONENT)
