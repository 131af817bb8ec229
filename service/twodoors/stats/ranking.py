"""What the intervals prove about the arms. `live`, of shape `[K]`, is false for a retired arm."""

import numpy as np

from twodoors.stats.arrays import BoolArray, FloatArray, IntArray
from twodoors.stats.intervals import Intervals
from twodoors.stats.pairs import ALL_PAIRS_LIMIT, CONTROL

NOBODY = -1


def beaten(intervals: Intervals, live: BoolArray | None = None) -> BoolArray:
    """`[..., K]`: the arms proven worse than some live arm."""
    live = _or_all(live, intervals)
    arm_lost = (intervals.upper < 0) & live[intervals.against]
    baseline_lost = (intervals.lower > 0) & live[intervals.arm]
    return _count(intervals, arm_lost, baseline_lost) > 0


def winner(intervals: Intervals, live: BoolArray | None = None) -> IntArray:
    """`[...]`: the live arm proven better than every other live arm, or `NOBODY`."""
    live = _or_all(live, intervals)
    # Retiring all the other arms proves nothing, so the last one standing must still beat them.
    rivals = live if live.sum() > 1 else np.ones_like(live)
    arm_won = (intervals.lower > 0) & rivals[intervals.against]
    baseline_won = (intervals.upper < 0) & rivals[intervals.arm]
    wins = _count(intervals, arm_won, baseline_won)
    if intervals.arms > ALL_PAIRS_LIMIT:
        # Whoever beats the control also beats the arms that the control beats.
        wins[..., 1:] += (intervals.lower > 0) * wins[..., :1]
    best = live & (wins == rivals.sum() - 1) & (wins > 0)
    return np.where(best.any(axis=-1), best.argmax(axis=-1), NOBODY)


def equivalent(intervals: Intervals, live: BoolArray, margin: float) -> BoolArray:
    """`[..., K]`: the unbeaten live arms, if there are several, all within the margin of each other."""
    contenders = live & ~beaten(intervals, live)
    matters = contenders[..., intervals.arm] & contenders[..., intervals.against]
    if intervals.arms > ALL_PAIRS_LIMIT:
        # Two arms can be no further apart than the ends of their intervals against the control.
        ends = [np.insert(end, CONTROL, 0.0, axis=-1) for end in (intervals.lower, intervals.upper)]
        lowest = np.min(ends[0], axis=-1, where=contenders, initial=np.inf)
        close = np.max(ends[1], axis=-1, where=contenders, initial=-np.inf) - lowest < margin
    else:
        close = ((intervals.lower > -margin) & (intervals.upper < margin) | ~matters).all(axis=-1)
    return np.asarray(contenders & (close & (contenders.sum(axis=-1) > 1))[..., None])


def open_pairs(intervals: Intervals, live: BoolArray) -> BoolArray:
    """`[P]`, for one run: the comparisons that the arm now in the lead has yet to win."""
    contested = live[intervals.arm] & live[intervals.against]
    lead = np.where(contested, intervals.difference, np.nan)
    worst: FloatArray = np.full(intervals.arms, np.nan)
    np.fmin.at(worst, intervals.arm, lead)
    np.fmin.at(worst, intervals.against, -lead)
    leader = np.argmax(np.where(live, np.nan_to_num(worst, nan=np.finfo(float).min), -np.inf))
    as_arm = (intervals.arm == leader) & ~(intervals.lower > 0)
    as_baseline = (intervals.against == leader) & ~(intervals.upper < 0)
    return np.asarray(contested & (as_arm | as_baseline))


def _or_all(live: BoolArray | None, intervals: Intervals) -> BoolArray:
    return np.ones(intervals.arms, dtype=bool) if live is None else live


def _count(intervals: Intervals, for_arm: BoolArray, for_baseline: BoolArray) -> IntArray:
    """How many of its comparisons are flagged for each arm."""
    counts = np.zeros((*for_arm.shape[:-1], intervals.arms), dtype=np.intp)
    for flags, owner in ((for_arm, intervals.arm), (for_baseline, intervals.against)):
        *run, pair = np.nonzero(flags)
        np.add.at(counts, (*run, owner[pair]), 1)
    return counts
