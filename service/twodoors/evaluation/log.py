"""A log of decisions, held as columns in time order."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from twodoors.policies import BoolArray, Context, FloatArray, IntArray


@dataclass(frozen=True, slots=True)
class Vectors:
    """Every arm's logged chance. Row i's entries are the `sizes[i]` that begin at `starts[i]`."""

    starts: IntArray
    sizes: IntArray
    arms: IntArray
    chances: FloatArray

    def entries(self, row: int) -> slice:
        return slice(self.starts[row], self.starts[row] + self.sizes[row])

    def dense(self, rows: slice, width: int) -> FloatArray:
        sizes = self.sizes[rows]
        entries = np.repeat(self.starts[rows] - sizes.cumsum() + sizes, sizes) + np.arange(sizes.sum())
        table = np.zeros((len(sizes), width))
        table[np.repeat(np.arange(len(sizes)), sizes), self.arms[entries]] = self.chances[entries]
        return table


@dataclass(frozen=True, slots=True)
class Log:
    keys: Sequence[str]
    arms: IntArray
    # NaN where the log does not say.
    rewards: FloatArray
    chances: FloatArray
    # From 0.
    slots: IntArray
    # Equal for rows that came from one visitor, whose rewards are not independent.
    visitors: IntArray
    vectors: Vectors | None = None
    contexts: Sequence[Context] | None = None
    # Counts by reason.
    left_out: Mapping[str, int] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.arms)

    @property
    def rewarded(self) -> BoolArray:
        return ~np.isnan(self.rewards)

    @property
    def binary(self) -> bool:
        return bool(np.isin(self.rewards[self.rewarded], (0, 1)).all())

    def is_uniform(self) -> bool:
        """Whether each row's arm was drawn evenly from the arms on offer."""
        if self.vectors is None:
            return bool(self.chances.max() <= 1.001 * self.chances.min())
        return bool(np.allclose(self.chances * self.vectors.sizes, 1, atol=0.001))

    def take(self, rows: IntArray) -> Self:
        vectors = self.vectors
        return replace(
            self,
            arms=self.arms[rows],
            rewards=self.rewards[rows],
            chances=self.chances[rows],
            slots=self.slots[rows],
            visitors=self.visitors[rows],
            vectors=vectors and replace(vectors, starts=vectors.starts[rows], sizes=vectors.sizes[rows]),
            contexts=self.contexts and [self.contexts[row] for row in rows.tolist()],
        )
