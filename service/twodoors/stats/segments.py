"""Which arm leads in each segment, and what serving each segment its own arm would gain."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from twodoors.stats.arrays import BoolArray, FloatArray, ratio
from twodoors.stats.intervals import Intervals, boundary, compare
from twodoors.stats.pairs import CONTROL, pairs
from twodoors.stats.ranking import NOBODY, winner
from twodoors.stats.sums import Moments, OverlapSums, Totals

# The picking copy is as sure as four fifths of the data would be, and the scoring copy as one fifth.
_THINNING = 0.5
_MOST_SPLITS, _LEAST_SPLITS, _CELLS = 400, 10, 60_000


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


@dataclass(frozen=True)
class Gain:
    """Over serving everyone the best single arm, in mean reward a decision."""

    single_arm: int
    estimate: float
    lower: float
    upper: float


class Tailoring(NamedTuple):
    leads: list[Lead | None]
    """None for a segment in which no two live arms can be compared yet."""
    gain: Gain | None
    """None until two segments can each compare two live arms."""


def tailoring(segments: Sequence[OverlapSums], live: BoolArray) -> Tailoring:
    if not segments:
        return Tailoring([], None)
    sums = OverlapSums(
        Totals._make(map(np.stack, zip(*(each.totals for each in segments), strict=True))),
        np.stack([each.expected for each in segments]),
        np.stack([each.expected_variance for each in segments]),
        Moments._make(map(np.stack, zip(*(each.moments for each in segments), strict=True))),
    )
    intervals = compare(sums)
    return Tailoring(list(_leads(intervals, live)), _gain(sums, intervals, live))


def _leads(intervals: Intervals, live: BoolArray) -> Iterator[Lead | None]:
    """Each segment's leader, with intervals wide enough to hold in all the segments at once."""
    ready = np.isfinite(intervals.lower) & live[intervals.arm] & live[intervals.against]
    information, difference = np.where(ready, intervals.information, np.nan), intervals.difference
    reach = intervals.variance * boundary(information, (intervals.arms - 1) * len(ready) + 1)
    radius = np.sqrt(reach / information)
    winners = winner(replace(intervals, lower=difference - radius, upper=difference + radius), live)
    # Each comparison is listed once from either side.
    arm, rival = pairs(intervals.arms).ravel(), pairs(intervals.arms)[::-1].ravel()
    margins = np.where(np.tile(ready, 2), np.hstack([difference, -difference]), np.nan)
    for ahead, doubt, proven in zip(margins, np.tile(radius, 2), winners.tolist(), strict=True):
        if np.isnan(ahead).all():
            yield None
            continue
        narrowest = np.full(intervals.arms, np.nan)
        np.fmin.at(narrowest, arm, ahead)
        leader = int(np.nanargmax(narrowest)) if proven == NOBODY else proven
        pair = np.nanargmin(np.where(arm == leader, ahead, np.nan))
        yield Lead(leader, int(rival[pair]), proven != NOBODY, *_range(ahead[pair], doubt[pair]))


def _gain(sums: OverlapSums, intervals: Intervals, live: BoolArray) -> Gain | None:
    """Picking winners and scoring them on the same numbers finds a gain in pure noise.

    So each estimate is split into two independent ones, by adding noise to one copy and taking it from the
    other (data thinning). One copy picks, the other scores, and the result is averaged over many splits. The
    single arm is picked with hindsight, which can only lower the gain.
    """
    lead, own_error, shared_error, information = _against_control(sums, intervals)
    usable = (information > 0) & live
    if (usable.sum(axis=1) > 1).sum() < 2:
        return None
    sizes = sums.totals.observed.sum(axis=1, keepdims=True)
    overall = ratio((lead * usable * sizes).sum(axis=0), (usable * sizes).sum(axis=0), -np.inf)
    single = int(overall.argmax())
    # A segment keeps the single arm unless that arm was measured there.
    weights = sizes[:, 0] / sizes.sum() * usable[:, single]

    # Seeded, so that the same data always gives the same answer.
    rng = np.random.default_rng(0)
    splits = int(np.clip(_CELLS // lead.size, _LEAST_SPLITS, _MOST_SPLITS)) // 2
    noise = own_error * rng.normal(size=(splits, *lead.shape))
    noise += shared_error * rng.normal(size=(splits, len(lead), 1))
    noise = np.concatenate([noise, -noise])
    picks = np.where(usable, lead + _THINNING * noise, -np.inf).argmax(axis=-1)
    scoring = lead - noise / _THINNING
    gains = (np.take_along_axis(scoring, picks[..., None], -1)[..., 0] - scoring[..., single]) @ weights

    own = own_error**2 + own_error[:, [single]] ** 2
    switching = own + (shared_error - shared_error[:, [single]]) ** 2
    if_fixed = ((switching[np.arange(len(lead)), picks] * (picks != single)) @ weights**2).mean()
    # One split's error is the average's error plus the scatter of the splits.
    variance = max((1 + _THINNING**-2) * if_fixed - gains.var(), if_fixed)
    return Gain(single, *_range(gains.mean(), np.sqrt(variance * boundary(information[:, CONTROL].sum(), 2))))


def _against_control(sums: OverlapSums, intervals: Intervals) -> FloatArray:
    """`[4, segment, arm]`: its lead, the errors that it and the control bring to it, and the information."""
    errors = np.sqrt(ratio(intervals.variance[:, None] * sums.moments.uu, sums.moments.u**2))
    by_pair = np.stack([intervals.difference, errors[:, 0], errors[:, 1], intervals.information])
    by_arm = np.where(np.isfinite(intervals.lower), by_pair, 0)[..., intervals.against == CONTROL]
    table = np.insert(by_arm, CONTROL, 0, axis=-1)
    table[3, :, CONTROL] = table[3].max(axis=-1)
    return table


def _range(estimate: float, radius: float) -> tuple[float, float, float]:
    return float(estimate), float(estimate - radius), float(estimate + radius)
