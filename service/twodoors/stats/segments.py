"""Which arm leads in each segment, and what serving each segment its own arm would gain."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from twodoors.stats.arrays import BoolArray, FloatArray, IntArray, ratio
from twodoors.stats.intervals import boundary, compare
from twodoors.stats.pairs import CONTROL, pairs
from twodoors.stats.ranking import NOBODY, winner
from twodoors.stats.sums import OverlapSums

# The picking copy is as sure as four fifths of the data would be, and the scoring copy as one fifth.
_THINNING = 0.5
_SPLITS, _LEAST_SPLITS, _CELLS = 400, 20, 200_000


@dataclass(frozen=True)
class Gain:
    """In mean reward a decision, over all the segments."""

    single_arm: int
    estimate: float
    lower: float
    upper: float


@dataclass(frozen=True)
class Lead:
    """How far the leading arm is ahead of its nearest rival."""

    arm: int
    rival: int
    proven: bool
    """Whether it is better than every other live arm."""
    estimate: float
    lower: float
    upper: float


def segment_lead(sums: OverlapSums, live: BoolArray, segments: int) -> Lead | None:
    """One segment's leader, with intervals wide enough to hold in all the segments at once."""
    intervals = compare(sums)
    ready = np.isfinite(intervals.lower) & live[intervals.arm] & live[intervals.against]
    if not ready.any():
        return None
    information = np.where(ready, intervals.information, np.nan)
    reach = intervals.variance * boundary(information, (sums.arms - 1) * segments + 1)
    radius, difference = np.sqrt(reach / information), intervals.difference
    proven = int(winner(replace(intervals, lower=difference - radius, upper=difference + radius), live))
    # Each comparison is listed once from either side.
    arm, rival = pairs(sums.arms)[:, ready].ravel(), pairs(sums.arms)[::-1, ready].ravel()
    ahead, radius = np.append(difference[ready], -difference[ready]), np.tile(radius[ready], 2)
    narrowest = np.full(sums.arms, np.nan)
    np.fmin.at(narrowest, arm, ahead)
    leader = int(np.nanargmax(narrowest)) if proven == NOBODY else proven
    pair = np.where(arm == leader, ahead, np.inf).argmin()
    estimate, doubt = float(ahead[pair]), float(radius[pair])
    return Lead(leader, int(rival[pair]), proven != NOBODY, estimate, estimate - doubt, estimate + doubt)


def segment_gain(segments: Sequence[OverlapSums], live: BoolArray) -> Gain | None:
    """The gain over the best single arm, or None until two segments can each compare two live arms.

    Picking winners and scoring them on the same numbers finds a gain in pure noise. So each estimate is split
    into two independent ones, by adding noise to one copy and taking it from the other (data thinning). One
    copy picks, the other scores, and the result is averaged over many splits.
    """
    if len(segments) < 2 or live.sum() < 2:
        return None
    lead, own_error, shared_error, information = np.stack(
        [_against_control(sums.grown(len(live))) for sums in segments], axis=1
    )
    usable = (information > 0) & live
    if (usable.sum(axis=1) > 1).sum() < 2:
        return None
    sizes = np.array([sums.totals.observed.sum() for sums in segments])
    weights = sizes / sizes.sum()

    # Seeded, so that the same data always gives the same answer.
    rng = np.random.default_rng(0)
    splits = int(np.clip(_CELLS // lead.size, _LEAST_SPLITS, _SPLITS)) // 2
    noise = own_error * rng.normal(size=(splits, *lead.shape))
    noise += shared_error * rng.normal(size=(splits, len(lead), 1))
    noise = np.concatenate([noise, -noise])
    picking, scoring = lead + _THINNING * noise, lead - noise / _THINNING

    single = _best_single(picking, usable, weights)[:, None, None]
    best = np.where(usable, picking, -np.inf).argmax(axis=-1, keepdims=True)
    arms = np.arange(len(live))
    switch = (arms == best).astype(float) - (arms == single)
    # A segment keeps the single arm unless that arm was measured there.
    switch *= (usable & (arms == single)).any(axis=-1, keepdims=True) * weights[:, None]
    gains = (switch * scoring).sum(axis=(1, 2))

    if_fixed = (
        ((switch * own_error) ** 2).sum(axis=(1, 2)) + ((switch * shared_error).sum(axis=2) ** 2).sum(axis=1)
    ).mean()
    # One split's error is the average's error plus the scatter of the splits.
    variance = max((1 + _THINNING**-2) * if_fixed - gains.var(), if_fixed)
    radius = np.sqrt(variance * boundary(information[:, CONTROL].sum(), 2))
    estimate = float(gains.mean())
    return Gain(int(_best_single(lead, usable, weights)), estimate, estimate - radius, estimate + radius)


def _against_control(sums: OverlapSums) -> FloatArray:
    """`[4, K]`: each arm's lead, the errors that it and the control bring to that, and its information."""
    intervals = compare(sums)
    errors = np.sqrt(ratio(intervals.variance * sums.moments.uu, sums.moments.u**2))
    ready = (intervals.against == CONTROL) & np.isfinite(intervals.lower)
    table = np.zeros((4, sums.arms))
    table[:, intervals.arm[ready]] = np.stack([intervals.difference, *errors, intervals.information])[
        :, ready
    ]
    table[3, CONTROL] = table[3].max()
    return table


def _best_single(lead: FloatArray, usable: BoolArray, weights: FloatArray) -> IntArray:
    counted = usable * weights[:, None]
    overall = ratio((lead * counted).sum(axis=-2), counted.sum(axis=0))
    return np.asarray(np.where(usable.any(axis=0), overall, -np.inf).argmax(axis=-1))
