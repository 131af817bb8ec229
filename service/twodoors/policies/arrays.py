"""One arm, or all. The last axis is the arms; a simulation puts its runs on the axis before."""

from types import EllipsisType
from typing import TypeAlias

from twodoors.stats.arrays import FloatArray

# The service updates one arm with plain numbers, which is far cheaper than an array call.
# The simulator updates every arm of every run, `...`, with arrays. The arithmetic is the same.
At: TypeAlias = int | EllipsisType
Amount: TypeAlias = float | FloatArray
