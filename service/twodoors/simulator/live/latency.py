"""Response times, in bounded memory."""

import math
from collections import Counter

_STEP = math.log(1.01)


class Latencies:
    """Counts in bins 1% wide."""

    def __init__(self) -> None:
        self._bins: Counter[int] = Counter()

    def __len__(self) -> int:
        return self._bins.total()

    def add(self, seconds: float) -> None:
        self._bins[round(math.log(max(seconds, 1e-6)) / _STEP)] += 1

    def milliseconds(self, quantile: float) -> float | None:
        left = quantile * len(self)
        for step, count in sorted(self._bins.items()):
            left -= count
            if left <= 0:
                return 1000 * math.exp(step * _STEP)
        return None
