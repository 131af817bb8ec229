"""Put numbers of any size and unit on one scale, where no single value can outweigh the rest."""

import numpy as np

from twodoors.stats.arrays import BoolArray, FloatArray

# In spreads from the centre: straight up to the first, logarithmic up to the second, and missing beyond.
_STRAIGHT, _ABSURD = 4, 1000
# The spread may overstate the sample's by this factor before it is set again.
_TOO_WIDE = 16
_FIRST_SAMPLE, _SAMPLE = 6, 24
_FIELDS = 6


class Scales:
    """A centre and a spread for each numeric feature, from a sample that is spaced over the whole run."""

    def __init__(self, features: int) -> None:
        self.table = np.zeros((_FIELDS + _SAMPLE, features), "<f8")
        self._centre, self._spread, self._zeros, self._others, self._stride, self._held = self.table[:_FIELDS]
        self._sample = self.table[_FIELDS:]
        self._spread[:] = np.inf
        self._stride[:] = 1

    def apply(self, numbers: FloatArray) -> FloatArray:
        """Scale a row for each context. NaN, for missing, becomes 0: the centre."""
        scaled: FloatArray = (numbers - self._centre) / self._spread
        size = np.abs(scaled)
        far = ~(size <= _STRAIGHT)
        if far.any():
            bent = np.copysign(_STRAIGHT + np.log(size[far] - (_STRAIGHT - 1)) / 2, scaled[far])
            scaled[far] = np.where(size[far] <= _ABSURD, bent, 0)
        return scaled

    def meet(self, numbers: FloatArray) -> list[int]:
        """Take in new values, and name the features whose scale has changed."""
        # Zeros are only counted, or they would fill the sample of a feature that is seldom anything else.
        other: BoolArray = np.abs(numbers) > 0
        self._zeros += (numbers == 0).sum(0)
        before = self._others.copy()
        self._others += other.sum(0)
        due = np.flatnonzero(self._others >= (self._held + 1) * self._stride).tolist()
        return [at for at in due if self._sample_from(at, numbers[other[:, at], at], int(before[at]))]

    def _sample_from(self, at: int, values: FloatArray, before: int) -> bool:
        held, stride, sample = int(self._held[at]), int(self._stride[at]), self._sample[:, at]
        changed = False
        while (index := (held + 1) * stride - 1 - before) < len(values):
            sample[held] = values[index]
            held += 1
            if held in (_FIRST_SAMPLE, _SAMPLE // 2, _SAMPLE):
                changed |= self._check(at, sample[:held])
            if held == _SAMPLE:
                held, stride = _SAMPLE // 2, 2 * stride
                sample[:held] = sample[1::2]
        self._held[at], self._stride[at] = held, stride
        return changed

    def _check(self, at: int, sample: FloatArray) -> bool:
        """Set the scale if the sample is far from it. That costs what was learned of the feature."""
        centre = 0.0 if self._zeros[at] > self._others[at] else float(np.sort(sample)[len(sample) // 2])
        distances = np.sort(np.abs(sample[sample != centre] - centre))
        shift, before = abs(centre - self._centre[at]), self._spread[at]
        # One or two departures from a constant might both be absurd.
        if len(distances) < 3 and shift <= before < np.inf:
            return False
        spread = max(distances[3 * len(distances) // 5] if len(distances) >= 3 else abs(centre), 1e-100)
        if shift + spread <= before * _STRAIGHT and before <= spread * _TOO_WIDE:
            return False
        self._centre[at], self._spread[at] = centre, spread
        return True
