"""Array types, and division that tolerates empty sums."""

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.float64]
IntArray = NDArray[np.intp]
BoolArray = NDArray[np.bool_]


def ratio(top: FloatArray, bottom: FloatArray, otherwise: float = 0.0) -> FloatArray:
    """Divide wherever the bottom is positive."""
    out = np.full(np.broadcast_shapes(top.shape, bottom.shape), otherwise)
    np.divide(top, bottom, out=out, where=bottom > 0)
    return out
