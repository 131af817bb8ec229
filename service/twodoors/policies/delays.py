"""How many decisions have not had their chance of a reward yet.

Time moves in ticks of 1/1024 of the reward window. A reward within one tick is prompt. Later ones fall in
ten age bins, where bin j spans 2^j to 2^(j+1) ticks. To know how many decisions have yet to live through
bin j, it is enough to count them in the three latest calendar periods of 2^j ticks, so the state is bounded.
"""

import numpy as np

from twodoors.policies.arrays import Amount, At
from twodoors.stats.arrays import FloatArray, IntArray

BINS = 10
TICKS = 2**BINS
# An arm's delay curve leans on that of all arms as much as on this many decisions of its own.
BORROWED = 20

_TICK, _LATEST, _FRESH, _ARRIVED = range(4)
_PERIODS = _ARRIVED + 1 + BINS
ROWS = _PERIODS + 3 * BINS
_WIDTHS = 2 ** np.arange(BINS)


class Delays:
    """Each arm's delay curve and recent decisions, kept in `ROWS` rows of the evidence table."""

    def __init__(self, rows: FloatArray, window: float) -> None:
        self._rows = rows
        self._fresh = rows[_FRESH]
        self._arrived = rows[_ARRIVED:_PERIODS]
        self._tick_seconds = window / TICKS
        self._tick = 0
        self._weights: FloatArray | None = None
        self.seen = False

    def advance(self, now: float) -> bool:
        """Move the clock, never backwards, and say whether it ticked."""
        return self._advance_to(int(now / self._tick_seconds))

    def enter(self, at: At, decisions: Amount) -> None:
        self._fresh[at] += decisions

    def age_bin(self, age: float) -> int:
        """0 for a prompt reward, then 1 to `BINS`."""
        return min(int(max(age, 0) / self._tick_seconds).bit_length(), BINS)

    def age_bins(self, ages: FloatArray) -> IntArray:
        """`age_bin` of many ages."""
        return np.asarray(np.searchsorted(_WIDTHS, ages / self._tick_seconds, "right"))

    def arrive(self, age_bin: int, at: At, size: Amount) -> None:
        """Note rewards, by absolute size, that came at this age."""
        self._arrived[age_bin, at] += size
        self.seen = self.seen or age_bin > 0
        # One more reward among many hardly bends the curve, so it can wait for the next tick.
        if at is ... or 50 * size > self._arrived[age_bin, at]:
            self._weights = None

    def restored(self, arms: IntArray) -> None:
        """Bring arms whose rows were overwritten to the same tick as the others."""
        stored = self._rows[:, arms]
        self._advance_to(int(stored[_TICK].max()))
        for tick in {int(tick) for tick in stored[_TICK].tolist()} - {self._tick}:
            behind = stored[_TICK] == tick
            columns = stored[:, behind]
            _age(columns, tick, self._tick)
            stored[:, behind] = columns
        self._rows[:, arms] = stored
        self.seen = self.seen or bool(stored[_ARRIVED + 1 : _PERIODS].any())
        self._weights = None

    def waiting(self, n: FloatArray) -> FloatArray:
        """Each arm's pending decisions, each weighted by the share of its reward that is still to come."""
        if self._weights is None:
            self._weights = self._weigh(n)
        waiting: FloatArray = self._weights[0] * self._fresh + self._weights[1]
        return waiting

    def _weigh(self, n: FloatArray) -> FloatArray:
        """The share of a new decision's reward that comes late, and what older decisions still await."""
        phase = (self._tick % _WIDTHS + 0.5) / _WIDTHS
        unlived_share = np.stack([np.ones(BINS), 1 - phase**2 / 2, (1 - phase) ** 2 / 2], axis=1)
        periods = self._rows[_PERIODS:].reshape(BINS, 3, *n.shape)
        unlived = np.einsum("jp,jp...->j...", unlived_share, periods)
        lived = np.concatenate([n[None], np.maximum(n - self._fresh - unlived, 0)])
        pooled = self._arrived.sum(-1, keepdims=True) / np.maximum(lived.sum(-1, keepdims=True), 1)
        curve = (self._arrived + BORROWED * pooled) / (lived + BORROWED)
        late = curve[1:] / np.maximum(curve.sum(0), np.finfo(float).tiny)
        return np.stack([late.sum(0), (late * unlived).sum(0)])

    def _advance_to(self, tick: int) -> bool:
        if tick <= self._tick:
            return False
        _age(self._rows, self._tick, tick)
        self._tick = tick
        self._weights = None
        return True


def _age(rows: FloatArray, old: int, new: int) -> None:
    rows[_LATEST, rows[_FRESH] > 0] = old
    rows[_PERIODS::3] += rows[_FRESH]
    rows[_FRESH] = 0
    rows[_TICK] = new
    for j in range(BINS):
        passed = min((new >> j) - (old >> j), 3)
        if not passed:
            break
        periods = rows[_PERIODS + 3 * j : _PERIODS + 3 * j + 3]
        periods[passed:] = periods[: 3 - passed]
        periods[:passed] = 0
    # The widest period outlasts the window, yet an arm whose windows have all closed awaits nothing.
    rows[_PERIODS:] *= new - rows[_LATEST] < TICKS
