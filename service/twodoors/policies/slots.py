"""How much attention each slot of a slate gets, so that an arm is not judged by where it was shown.

An arm's mean reward in a slot is taken to be its own worth times the slot's attention. Attention is
estimated within arms, from the same arm in different slots: better arms are put higher, so a comparison
of whole slots would overstate it.
"""

from collections.abc import Sequence

import numpy as np

from twodoors.stats.arrays import FloatArray, IntArray

# The first slot of each band, from 0. Far down a slate, neighbouring slots share one.
_BANDS = np.array([*range(11), 12, 15, 20, 30, 50])
_LOWER = len(_BANDS) - 1
ROWS = 2 * _LOWER
# Neighbouring bands are taken to be alike, as firmly as by this many rewards.
_ALIKE = 2.0
_NEWTON_STEPS = 6
# The estimate is kept until the evidence has grown by this share.
_STALE = 0.02


class Slots:
    """Each arm's observations and rewards in every band but the first, in `ROWS` rows of the evidence."""

    def __init__(self, rows: FloatArray, n: FloatArray, q: FloatArray, squares: FloatArray) -> None:
        self._observed, self._totals = rows[:_LOWER], rows[_LOWER:]
        self._n, self._q, self._squares = n, q, squares
        self._attention = np.ones(len(_BANDS))
        self._estimated_at = (0.0, 0.0)
        self.seen = False

    def add(
        self, arms: Sequence[int], slots: Sequence[int], observed: FloatArray, change: FloatArray
    ) -> None:
        bands = _band(slots)
        lower = bands > 0
        cells = (bands[lower] - 1, np.asarray(arms)[lower])
        np.add.at(self._observed, cells, observed[lower])
        np.add.at(self._totals, cells, change[lower])
        self.seen = True

    def restored(self, arms: IntArray) -> None:
        self.seen = self.seen or bool(self._observed[:, arms].any())

    def attention(self, slots: Sequence[int]) -> FloatArray:
        """What these slots get, where the first gets 1."""
        return self._current()[_band(slots)]

    def usual_attention(self) -> FloatArray:
        """What each arm has had, on average."""
        missed = np.einsum("b,ba->a", 1 - self._current()[1:], self._observed)
        usual: FloatArray = 1 - missed / np.maximum(self._n, 1)
        return usual

    def _current(self) -> FloatArray:
        now = (float(self._n.sum()), float(self._squares.sum()))
        if any(abs(new - old) > _STALE * old for new, old in zip(now, self._estimated_at, strict=True)):
            self._estimated_at = now
            observed = np.vstack([self._n - self._observed.sum(0), self._observed])
            sizes = np.abs(np.vstack([self._n * self._q - self._totals.sum(0), self._totals]))
            # Amounts are turned into the number of conversions that would be as telling.
            per_amount = sizes.sum() / now[1] if now[1] > 1e-100 else 0
            self._attention = _estimate(observed, sizes * min(per_amount, now[0] / (sizes.sum() + 1e-100)))
        return self._attention


def _band(slots: Sequence[int]) -> IntArray:
    return np.asarray(_BANDS.searchsorted(slots, "right") - 1)


def _estimate(observed: FloatArray, rewards: FloatArray) -> FloatArray:
    """The most likely attention by band, given how each arm's rewards fell among its observations."""
    paid = rewards.any(0) & observed.any(0)
    observed, by_arm, by_band = observed[:, paid], rewards[:, paid].sum(0), rewards[:, paid].sum(1)
    steps = np.diff(np.eye(len(_BANDS)), axis=0)
    prior, logs = _ALIKE * steps.T @ steps, np.zeros(len(_BANDS))
    for _ in range(_NEWTON_STEPS):
        shares = np.exp(logs)[:, None] * observed
        shares /= shares.sum(0)
        expected = shares * by_arm
        curvature = np.diag(expected.sum(1)) - np.einsum("ba,ca->bc", expected, shares) + prior
        slope = by_band - expected.sum(1) - prior @ logs
        step = np.linalg.solve(curvature[1:, 1:], slope[1:])
        longest = np.abs(step).max()
        logs[1:] += step / max(longest / 1.5, 1)
        if longest < 0.01:
            break
    return np.exp(logs)
