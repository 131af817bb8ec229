"""The sums behind a contextual policy, and the bytes that store them."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

import numpy as np

from twodoors.policies.features import Columns, Context, Kind
from twodoors.policies.regression import Fit, pieces
from twodoors.stats.arrays import FloatArray, IntArray

_MADE_UP_VISITORS = 256


class Model:
    """For each arm, Σxr and then Σxx' side by side, where x is a context's row and r its reward."""

    def __init__(self, features: Mapping[str, Kind], n: FloatArray, totals: FloatArray) -> None:
        """Decisions from before the model count as having had no context."""
        self.columns = Columns(features, len(n))
        self.sums = np.zeros((len(n), len(self.columns), len(self.columns) + 1), "<f8")
        self.sums[:, 0, 0], self.sums[:, 0, 1] = totals, n
        self.fit: Fit | None = None
        self.fitted_at = (0.0, 0.0)

    def meet(self, contexts: Sequence[Context], time: float) -> bool:
        """Take in the contexts of new decisions, and say whether that changed every arm's sums."""
        rescaled = self.columns.meet(contexts, time)
        self._widen()
        for column in rescaled:
            self.sums[:, column] = self.sums[:, :, 1 + column] = 0
            self.fit = None
        return bool(rescaled)

    def add(self, arms: IntArray, rows: FloatArray, observed: FloatArray, change: FloatArray) -> None:
        order = arms.argsort(kind="stable")
        terms = np.column_stack([change, rows * observed[:, None]])[order]
        rows, start = rows[order], 0
        counts = np.bincount(arms)
        for arm in np.flatnonzero(counts).tolist():
            own = slice(start, start := start + counts.item(arm))
            for piece in pieces(*rows[own].shape):
                self.sums[arm] += rows[own][piece].T @ terms[own][piece]

    def made_up_rows(self, rng: np.random.Generator) -> FloatArray:
        """Visitors like those so far, feature by feature."""
        gram, features = self.sums[:, :, 1:].sum(0), self.columns.features
        means, squares = np.array([gram[0], gram.diagonal()]) / max(gram[0, 0], 1e-9)
        size = min(_MADE_UP_VISITORS, 16_000 // len(self.sums))
        rows = rng.normal(means, np.sqrt(np.abs(squares - means**2)), (size, len(means)))
        for feature in np.unique(features[self.columns.first_category :]):
            edges, points = means[features == feature].cumsum(), rng.random(size)
            rows[:, features == feature] = edges.searchsorted(points)[:, None] == np.arange(len(edges))
        rows[:, 0] = 1
        return rows

    def dump(self, arm: int) -> bytes:
        return self.sums[arm, :, :].take(_triangle(len(self.columns))).tobytes()

    def load(self, columns: bytes, arms: Iterable[tuple[int, bytes]]) -> None:
        """Overwrite the columns and these arms, which may have been stored when there were fewer columns."""
        times = self.columns.times()
        kept = self.columns.load(columns)
        if times != self.columns.times():
            self.fit = None
        self._widen()
        width = kept[-1] + 1
        triangle, above = _triangle(width), ~np.tri(width, dtype=bool)
        for arm, state in arms:
            stored = np.frombuffer(state, "<f8")[: len(triangle)]
            sums = np.zeros((width, width + 1))
            sums.put(triangle[: len(stored)], stored)
            np.copyto(sums[:, 1:], sums[:, 1:].T, where=above)
            self.sums[arm] = sums if len(kept) == width else sums[kept][:, np.append(0, kept + 1)]

    def _widen(self) -> None:
        if more := len(self.columns) - self.sums.shape[1]:
            self.sums = np.pad(self.sums, [(0, 0), (0, more), (0, more)])
            self.fit = None


@lru_cache(maxsize=128)
def _triangle(columns: int) -> IntArray:
    """The cells that are stored. Those of fewer columns come first, so a new column rewrites no arm."""
    return np.flatnonzero(np.tri(columns, columns + 1, 1))
