"""A binary search for kernels. numba's `np.searchsorted` takes most of a second to compile."""

import numpy as np
from jaxtyping import Shaped

from roadcast.jit import helper


@helper
def count_below(ascending: Shaped[np.ndarray, "n"], value: float) -> int:
    low, size = 0, len(ascending)
    while size > 1:
        half = size // 2
        low += half * (ascending[low + half - 1] < value)
        size -= half
    return low + (size > 0 and ascending[low] < value)
