"""What more data would show if the present differences held. Nothing here is a proof."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from twodoors.stats.arrays import BoolArray, FloatArray, ratio
from twodoors.stats.intervals import MIN_INFORMATION, Intervals, boundary, compare, information_of
from twodoors.stats.pairs import pairs
from twodoors.stats.ranking import beaten, open_pairs
from twodoors.stats.setting import Design, Traffic
from twodoors.stats.sums import OverlapSums

_GROWTH = 2.0 ** np.arange(0, 30, 1 / 8)


def beaten_soon(sums: OverlapSums, served: ArrayLike, live: BoolArray | None = None) -> BoolArray:
    """`[..., K]`, for Thompson's `prove`: arms beaten, or due to be once pending decisions settle.

    `served` is each arm's counted decisions, settled or not. Waiting for the proof itself would go on
    spending traffic on a lost arm for one whole reward window.
    """
    counted = np.asarray(served, dtype=float)
    sums = sums.grown(counted.shape[-1])
    totals, now = sums.totals, compare(sums)
    coming = np.maximum(counted - totals.decisions, 0) * ratio(totals.observed, totals.decisions)
    information = np.where(np.isnan(now.lower), np.nan, now.information)
    information += information_of(coming[..., pairs(sums.arms)])
    radius = np.sqrt(now.variance * boundary(information, sums.arms) / information)
    return beaten(replace(now, lower=now.difference - radius, upper=now.difference + radius), live)


def information_per_decision(sums: OverlapSums, traffic: Traffic) -> FloatArray:
    """`[P]`: what one more decision adds to each comparison under the present split."""
    split = sums.expected if traffic.probabilities is None else np.asarray(traffic.probabilities, dtype=float)
    return information_of(ratio(split, split.sum(keepdims=True))[pairs(sums.arms)])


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
