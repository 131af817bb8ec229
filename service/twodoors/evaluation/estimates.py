"""Weighted means, with intervals that allow for the rewards that a log was too short to show."""

import math
from dataclasses import dataclass

import numpy as np

from twodoors.evaluation.log import Log
from twodoors.policies import FloatArray

_Z = 1.959964


@dataclass(frozen=True, slots=True)
class Estimate:
    """A mean reward per decision, and its 95% interval."""

    value: float
    lower: float
    upper: float


def effective_size(weights: FloatArray) -> float:
    """How many unweighted rows hold as much information."""
    total = weights.sum()
    return float(total**2 / (weights @ weights)) if total else 0.0


class Estimator:
    """Makes estimates from one log."""

    def __init__(self, log: Log) -> None:
        self._rewards = log.rewards[log.rewarded]
        self._visitors = np.unique(log.visitors, return_inverse=True)[1]
        self._least = 0.0 if self._rewards.min() >= 0 else -math.inf
        self._most = 1.0 if log.binary else math.inf

    def ratio(
        self, terms: FloatArray, size: float, uncovered: float = 0.0, luck: float = 0.0, handicap: float = 0.0
    ) -> Estimate:
        """The sum of the first line of terms over that of the second, from `size` effective rows.

        Rewards for the `uncovered` share of the decisions may be anything within the log's range. `luck`
        is variance that the terms do not show, and `handicap` is how far they may understate the truth.
        """
        total, count = terms.sum(1).tolist()
        value = total / count
        errors = (terms[0] - value * terms[1]) / count
        by_visitor = np.bincount(self._visitors, errors)
        variance = luck + float(max(errors @ errors, by_visitor @ by_visitor))
        value = min(max(value, self._least), self._most)
        below, above = (
            _reach(variance, np.maximum(side * (self._rewards - value), 0), size, uncovered)
            for side in (-1, 1)
        )
        return Estimate(value, max(value - below, self._least), min(value + above + handicap, self._most))


def _reach(variance: float, gaps: FloatArray, size: float, uncovered: float) -> float:
    """How far the truth may lie to one side, where the log's rewards lie `gaps` beyond the estimate.

    If it lies h that way, the log lacks some such rewards, and the variance that they would have brought. So
    solve h² = z² (variance + h × one reward's pull). For clicks this is close to Wilson's interval.
    """
    squares = gaps @ gaps
    pull = _Z**2 * (gaps**3).sum() / squares / size if squares else 0.0
    return float(pull / 2 + math.sqrt(_Z**2 * variance + pull**2 / 4) + uncovered * gaps.max())
