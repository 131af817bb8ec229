"""What the analysis is told about an experiment, beside its sums."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from twodoors.stats.arrays import BoolArray
from twodoors.stats.phrases import number


@dataclass(frozen=True)
class Design:
    arms: Sequence[str]
    """Names in the order of the logged vectors. The first is the control."""
    retired: Collection[str] = ()
    margin: float | None = None
    """The largest difference in mean reward that does not matter, in the reward's own units."""
    binary: bool = False
    """Whether rewards are conversions."""

    @property
    def live(self) -> BoolArray:
        retired = set(self.retired)
        return np.array([arm not in retired for arm in self.arms])

    def gap(self, difference: float) -> str:
        """A difference in mean reward, in words."""
        return f"{number(100 * difference)} points" if self.binary else number(difference)

    def named(self, chosen: BoolArray) -> list[str]:
        return [name for name, keep in zip(self.arms, chosen, strict=True) if keep]


@dataclass(frozen=True)
class Traffic:
    """Fresh numbers, pending decisions included. They shape warnings and the time left, never a proof."""

    decisions: int
    elapsed_seconds: float
    """Since the first counted decision."""
    window_seconds: float
    applied_rewards: int
    late_rewards: int = 0
    refused_rewards: int = 0
    probabilities: Sequence[float] | None = None
    """Each arm's chance now. Without them the run's average split stands in."""
    running: bool = True

    @property
    def seconds_to_first_close(self) -> float:
        return max(self.window_seconds - self.elapsed_seconds, 0.0)
