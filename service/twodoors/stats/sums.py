"""Everything that the verdict knows of settled decisions, as small sums that can be added."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from twodoors.stats.arrays import FloatArray, IntArray, ratio
from twodoors.stats.pairs import ALL_PAIRS_LIMIT, CONTROL, pairs

_STORED_FLOAT = np.dtype("<f8")


class Totals(NamedTuple):
    """Plain totals of the rewards r of some decisions."""

    decisions: FloatArray
    observed: FloatArray
    total: FloatArray
    squares: FloatArray
    absolute: FloatArray
    nonzero: FloatArray
    largest: FloatArray

    @classmethod
    def of(cls, groups: IntArray, rewards: FloatArray, size: int) -> Self:
        """Add each reward to its group. NaN is a decision without an observation."""
        decisions = np.bincount(groups, minlength=size).astype(float)
        observed = decisions - np.bincount(groups[np.isnan(rewards)], minlength=size)
        paid = np.flatnonzero(np.abs(rewards) > 0)
        groups, r = groups[paid], rewards[paid]
        largest = np.zeros(size)
        np.maximum.at(largest, groups, np.abs(r))
        sums = (np.bincount(groups, term, size).astype(float) for term in (r, r * r, np.abs(r), None))
        return cls._make([decisions, observed, *sums, largest])

    @classmethod
    def by_run(cls, arms: IntArray, rewards: FloatArray, size: int) -> Self:
        """`[runs, size]`, from a row of decisions for each run."""
        runs = len(arms)
        flat = cls.of((arms + size * np.arange(runs)[:, None]).ravel(), rewards.ravel(), runs * size)
        return cls._make(part.reshape(runs, size) for part in flat)


class Moments(NamedTuple):
    """Overlap-weighted sums over one arm's decisions, where u is the other arm's share of the pair."""

    u: FloatArray
    u_r: FloatArray
    uu: FloatArray
    uu_r: FloatArray
    uu_rr: FloatArray
    uu_absolute: FloatArray
    uu_nonzero: FloatArray


@dataclass(frozen=True, eq=False)
class OverlapSums:
    """The sums of one goal in one run. `...` stands for leading axes, such as simulated runs."""

    totals: Totals
    """Each `[..., K]`."""
    expected: FloatArray
    """The sum of each arm's logged probabilities p, `[..., K]`."""
    expected_variance: FloatArray
    """The sum of p (1 − p), `[..., K]`."""
    moments: Moments
    """Each `[..., 2, P]`, laid out like `pairs(K)`."""

    @property
    def arms(self) -> int:
        return int(self.expected.shape[-1])

    @classmethod
    def empty(cls, arms: int, leading: tuple[int, ...] = ()) -> Self:
        by_arm = np.zeros((len(Totals._fields) + 2, *leading, arms))
        return cls._unstack(by_arm, np.zeros((len(Moments._fields), *leading, *pairs(arms).shape)))

    @classmethod
    def fold(
        cls, arms: ArrayLike, rewards: ArrayLike, vectors: Sequence[ArrayLike] | FloatArray, index: ArrayLike
    ) -> Self:
        """Sum settled decisions: the i-th drew `arms[i]` from `vectors[index[i]]` and earned `rewards[i]`.

        Vectors logged before an arm was added may be shorter than the others. A reward of NaN or None
        is no observation: the decision counts as settled, and enters no comparison.
        """
        table = _padded(vectors)
        size = table.shape[1]
        row = np.asarray(index, dtype=np.intp)
        if row.size == 0:
            return cls.empty(size)
        arm, reward = np.asarray(arms, dtype=np.intp), np.asarray(rewards, dtype=float)
        # Decisions with the same vector and arm have the same weights, so each such cell is weighed once.
        cells, cell_of = np.unique(np.ravel_multi_index((row, arm), table.shape), return_inverse=True)
        cell_row, cell_arm = np.divmod(cells, size)
        cell, slot = _slots_of(cell_arm, size)
        other = table[cell_row[cell], pairs(size)[::-1].ravel()[slot]]
        terms = _weigh(table[cell_row, cell_arm][cell], other, Totals.of(cell_of, reward, len(cells)), cell)
        moments = (np.bincount(slot, term, pairs(size).size).reshape(2, -1).astype(float) for term in terms)
        uses = np.bincount(row, minlength=len(table))
        return cls(
            Totals.of(arm, reward, size), uses @ table, uses @ (table * (1 - table)), Moments._make(moments)
        )

    @classmethod
    def of_batch(cls, vector: FloatArray, totals: Totals) -> Self:
        """Sum decisions that were all drawn from one vector `[..., K]`, given their totals by arm."""
        sides = pairs(vector.shape[-1])
        expected = totals.decisions.sum(axis=-1, keepdims=True) * vector
        moments = Moments._make(_weigh(vector[..., sides], vector[..., sides[::-1]], totals, sides))
        return cls(totals, expected, expected * (1 - vector), moments)

    def grown(self, arms: int) -> Self:
        """The same sums with room for at least this many arms."""
        if arms <= self.arms:
            return self
        moments = np.stack(self.moments)
        if arms > ALL_PAIRS_LIMIT:
            moments = moments[..., pairs(self.arms)[1] == CONTROL]
        return self._unstack(_widened(self._by_arm(), arms), _widened(moments, pairs(arms).shape[1]))

    def __add__(self, other: Self) -> Self:
        one, two = self.grown(other.arms), other.grown(self.arms)
        totals = Totals._make(map(np.add, one.totals, two.totals))
        return type(self)(
            totals._replace(largest=np.maximum(one.totals.largest, two.totals.largest)),
            one.expected + two.expected,
            one.expected_variance + two.expected_variance,
            Moments._make(map(np.add, one.moments, two.moments)),
        )

    def to_bytes(self) -> bytes:
        """Little-endian doubles: the number of axes, the shape `[..., K]`, then the sums."""
        shape = self.expected.shape
        parts = ([len(shape), *shape], self._by_arm().ravel(), np.ravel(self.moments))
        return np.concatenate(parts).astype(_STORED_FLOAT).tobytes()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        values = np.frombuffer(data, dtype=_STORED_FLOAT)
        start = 1 + int(values[0])
        *leading, arms = map(int, values[1:start])
        by_arm_shape = (len(Totals._fields) + 2, *leading, arms)
        by_arm, moments = np.split(values[start:], [np.prod(by_arm_shape)])
        return cls._unstack(
            by_arm.reshape(by_arm_shape), moments.reshape(len(Moments._fields), *leading, *pairs(arms).shape)
        )

    def _by_arm(self) -> FloatArray:
        return np.stack([*self.totals, self.expected, self.expected_variance])

    @classmethod
    def _unstack(cls, by_arm: FloatArray, moments: FloatArray) -> Self:
        return cls(Totals._make(by_arm[:-2]), by_arm[-2], by_arm[-1], Moments._make(moments))


def _weigh(own: FloatArray, other: FloatArray, totals: Totals, at: IntArray) -> Iterator[FloatArray]:
    """The terms of `Moments` for the totals `at`, given the chances of their own arm and of the other."""
    u = ratio(other, own + other)
    for plain in (totals.observed, totals.total):
        yield u * plain[..., at]
    uu = u * u
    for plain in (totals.observed, totals.total, totals.squares, totals.absolute, totals.nonzero):
        yield uu * plain[..., at]


def _slots_of(cell_arm: IntArray, arms: int) -> tuple[IntArray, IntArray]:
    """Join cells to the places in the flattened `pairs(arms)` at which their arm stands."""
    owner = pairs(arms).ravel()
    degree = np.bincount(owner, minlength=arms)
    repeats = degree[cell_arm]
    cell = np.repeat(np.arange(len(cell_arm)), repeats)
    nth = np.arange(len(cell)) - (np.cumsum(repeats) - repeats)[cell]
    return cell, np.argsort(owner)[(np.cumsum(degree) - degree)[cell_arm[cell]] + nth]


def _padded(vectors: Sequence[ArrayLike] | FloatArray) -> FloatArray:
    if isinstance(vectors, np.ndarray):
        return vectors
    rows = [np.asarray(vector, dtype=float) for vector in vectors]
    table = np.zeros((len(rows), max(map(len, rows), default=0)))
    for padded, row in zip(table, rows, strict=True):
        padded[: len(row)] = row
    return table


def _widened(values: FloatArray, size: int) -> FloatArray:
    return np.pad(values, [(0, 0)] * (values.ndim - 1) + [(0, size - values.shape[-1])])
