"""What a policy earned and lost over a simulation."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from twodoors.policies import FloatArray, IntArray
from twodoors.simulator.scenario import Scenario

_POINTS = 100


@dataclass(frozen=True, slots=True)
class Estimate:
    """A mean over runs with its standard error, which is 0 for a single run."""

    mean: FloatArray
    error: FloatArray

    @classmethod
    def over_runs(cls, values: FloatArray) -> Self:
        return cls(values.mean(0), values.std(0) / np.sqrt(max(len(values) - 1, 1)))

    @classmethod
    def series(cls, points: list[Self]) -> Self:
        return cls(np.array([point.mean for point in points]), np.array([point.error for point in points]))


@dataclass(frozen=True, slots=True)
class Outcome:
    """Totals for each run, and curves over the runs with a point at each of `visitors`."""

    regrets: FloatArray  # [runs], expected reward lost against always serving the best arm
    gains: FloatArray  # [runs], expected reward won against an even split
    rewards: FloatArray  # [runs], total earned
    served: FloatArray  # [runs, arms]
    visitors: list[int]
    regret: Estimate  # [points], so far
    best_share: Estimate  # [points], since the point before
    allocation: Estimate  # [points, arms], since the point before


class Tally:
    """Adds up traffic as it is served."""

    def __init__(self, scenario: Scenario, runs: int) -> None:
        self._total = scenario.visitors
        self._regrets, self._even_regrets, self._rewards = np.zeros((3, runs))
        self._served, self._recent = np.zeros((2, runs, len(scenario.arms)))
        self._recent_best = np.zeros(runs)
        self._means = self._gaps = np.zeros(0)
        self._visitors: list[int] = []
        self._curves: tuple[list[Estimate], list[Estimate], list[Estimate]] = ([], [], [])

    def add(self, visitors: int, counts: FloatArray, means: FloatArray, rewards: FloatArray) -> None:
        """Take decisions and true means by run and arm, which bring each run to this many visitors."""
        if not np.array_equal(means, self._means):
            self._means, self._gaps = means, means.max(1, keepdims=True) - means
        self._regrets += np.einsum("ra,ra->r", counts, self._gaps)
        self._even_regrets += np.einsum("ra->r", self._gaps) * counts[0].mean()
        self._recent_best += np.einsum("ra,ra->r", counts, self._gaps == 0)
        self._count(visitors, counts, rewards)

    def add_slates(
        self, visitors: int, arms: IntArray, means: FloatArray, slots: FloatArray, rewards: FloatArray
    ) -> None:
        """The same for arms by run, visitor and slot. Shares are those of the first slot."""
        ranked, served = -np.sort(-means)[..., : len(slots)], np.take_along_axis(means, arms, -1)
        best = (ranked * np.sort(slots)[::-1]).sum((1, 2))
        self._regrets += best - (served * slots).sum((1, 2))
        self._even_regrets += best - means.mean(2).sum(1) * slots.sum()
        self._recent_best += (served[..., 0] == ranked[..., 0]).sum(1)
        counts = [np.bincount(run[:, 0], minlength=means.shape[2]) for run in arms]
        self._count(visitors, np.array(counts, float), rewards)

    def _count(self, visitors: int, counts: FloatArray, rewards: FloatArray) -> None:
        self._recent += counts
        self._rewards += rewards
        previous = self._visitors[-1] if self._visitors else 0
        if visitors * _POINTS // self._total > previous * _POINTS // self._total:
            self._mark(visitors, visitors - previous)

    def outcome(self) -> Outcome:
        curves = map(Estimate.series, self._curves)
        gains = self._even_regrets - self._regrets
        return Outcome(self._regrets, gains, self._rewards, self._served, self._visitors, *curves)

    def _mark(self, visitors: int, since: int) -> None:
        self._visitors.append(visitors)
        values = (self._regrets, self._recent_best / since, self._recent / since)
        for curve, value in zip(self._curves, values, strict=True):
            curve.append(Estimate.over_runs(value))
        self._served += self._recent
        self._recent[:] = self._recent_best[:] = 0
