"""Array types. The last axis is the arms; a simulation puts its runs on the axis before."""

from types import EllipsisType
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

FloatArray: TypeAlias = NDArray[np.float64]
IntArray: TypeAlias = NDArray[np.intp]
BoolArray: TypeAlias = NDArray[np.bool_]

# The service updates one arm with plain numbers, which is far cheaper than an array call.
# The simulator updates every arm of every run, `...`, with arrays. The arithmetic is the same.
At: TypeAlias = int | EllipsisType
Amount: TypeAlias = float | FloatArray
