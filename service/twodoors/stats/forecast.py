"""A rough idea of how long a verdict will take."""

import numpy as np

from twodoors.stats.arrays import FloatArray, ratio
from twodoors.stats.intervals import MIN_INFORMATION, Intervals, boundary
from twodoors.stats.pairs import pairs
from twodoors.stats.ranking import open_pairs
from twodoors.stats.setting import Design, Traffic
from twodoors.stats.sums import OverlapSums

_GROWTH = 2.0 ** np.arange(0, 30, 1 / 8)


def information_per_decision(sums: OverlapSums, traffic: Traffic) -> FloatArray:
    """`[P]`: what one more decision adds to each comparison under the present split."""
    split = sums.expected if traffic.probabilities is None else np.asarray(traffic.probabilities, dtype=float)
    chances = ratio(split, split.sum(keepdims=True))[pairs(sums.arms)]
    return ratio(chances.prod(axis=0), chances.sum(axis=0))


def seconds_left(sums: OverlapSums, intervals: Intervals, design: Design, traffic: Traffic) -> float | None:
    """The wait if traffic, the split and the differences stay as they are: infinite if that never ends.

    None when there is nothing to go by, or no traffic is coming.
    """
    waiting = open_pairs(intervals, design.live)
    variance = intervals.variance[waiting]
    if not (traffic.running and traffic.decisions and waiting.any() and (variance > 0).all()):
        return None
    gap, information = np.abs(intervals.difference[waiting]), intervals.information[waiting]
    if design.margin is not None:
        gap = np.maximum(gap, design.margin - gap)
    future = np.maximum(information, MIN_INFORMATION) * _GROWTH[:, None]
    decided = variance * boundary(future, sums.arms) / future < gap**2
    missing = np.where(decided, future, np.inf).min(axis=0) - information
    decisions = ratio(missing, information_per_decision(sums, traffic)[waiting], np.inf).max()
    pace = traffic.decisions / max(traffic.elapsed_seconds, 1.0)
    return float(decisions / pace)
