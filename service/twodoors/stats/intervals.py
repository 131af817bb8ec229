"""Confidence sequences for the difference and the lift between two arms. docs/statistics.md derives them."""

from dataclasses import dataclass

import numpy as np

from twodoors.stats.arrays import FloatArray, IntArray, ratio
from twodoors.stats.pairs import pairs
from twodoors.stats.sums import Moments, OverlapSums

ALPHA = 0.05
MIN_INFORMATION = 100
_MIXTURE = 500
_SKEW_ALLOWANCE = 20
# A variance this small beside the squared mean is what rounding leaves of constant rewards.
_ROUNDING = 1e-12


@dataclass(frozen=True, eq=False)
class Intervals:
    """Each of `pairs(arms)` compared, `[..., P]`. NaN stands for "not enough data"."""

    arms: int
    difference: FloatArray
    lower: FloatArray
    upper: FloatArray
    lift: FloatArray
    """The difference as a share of the size of the baseline's mean."""
    lift_lower: FloatArray
    lift_upper: FloatArray
    information: FloatArray
    """An even split of n decisions between two arms gives n / 4."""
    variance: FloatArray
    """Of one reward, erring on the high side."""

    @property
    def arm(self) -> IntArray:
        return np.asarray(pairs(self.arms)[0])

    @property
    def against(self) -> IntArray:
        return np.asarray(pairs(self.arms)[1])


def information_of(counts: FloatArray) -> FloatArray:
    """`[..., P]`: 1 / (1/a + 1/b), from the observations on each side of the pairs, `[..., 2, P]`."""
    return ratio(counts.prod(axis=-2), counts.sum(axis=-2))


def boundary(information: FloatArray, arms: int) -> FloatArray:
    """The square of how many standard errors an interval must span to hold at every look at once."""
    alpha = ALPHA / max(arms - 1, 1)
    return (1 + _MIXTURE / information) * np.log((1 + information / _MIXTURE) / alpha**2)


def compare(sums: OverlapSums) -> Intervals:
    """Compare arms over the times and contexts in which both could be served."""
    moments = sums.moments
    mean = ratio(moments.u_r, moments.u, np.nan)
    effective = ratio(moments.u**2, moments.uu)
    information = information_of(effective)
    variance = _variance(moments, mean)
    ready = (information >= MIN_INFORMATION) & (variance > _ROUNDING * (mean**2).max(axis=-2))
    usable = np.where(ready, information, np.nan)
    reach = variance * boundary(usable, sums.arms)
    difference = mean[..., 0, :] - mean[..., 1, :]
    radius = np.sqrt(reach / usable)
    lift_lower, lift_upper = _lift_bounds(moments, mean, ratio(reach[..., None, :], effective, np.nan))
    return Intervals(
        arms=sums.arms,
        difference=difference,
        lower=difference - radius,
        upper=difference + radius,
        lift=ratio(difference, np.abs(mean[..., 1, :]), np.nan),
        lift_lower=lift_lower,
        lift_upper=lift_upper,
        information=information,
        variance=variance,
    )


def _variance(moments: Moments, mean: FloatArray) -> FloatArray:
    """The most that a reward could plausibly vary if the two arms were equal.

    An arm that has been unlucky looks both worse and steadier than it is, so its own variance is never
    trusted alone.
    """
    first, second, absolute = (
        ratio(total, moments.uu) for total in (moments.uu_r, moments.uu_rr, moments.uu_absolute)
    )
    own = second - 2 * mean * first + mean**2
    # Without this, an arm that always pays could never beat one that never does.
    pooled = own.mean(axis=-2) + (mean[..., 0, :] - mean[..., 1, :]) ** 2 / 4
    size = ratio(second, absolute)
    lumpiest = size.max(axis=-2) * absolute.max(axis=-2) - (first**2).max(axis=-2)
    largest = np.maximum(own.max(axis=-2), np.maximum(pooled, lumpiest))
    return np.asarray(largest * _skew_allowance(moments))


def _skew_allowance(moments: Moments) -> FloatArray:
    """A factor for the tail that a few rewards have probably missed. It fades as they accumulate."""
    evenness = ratio(moments.uu_absolute**2, moments.uu_rr * moments.uu_nonzero)
    # An arm without rewards could pay in any size, unless the rewards are plainly conversions.
    conversions = (moments.uu_rr == moments.uu_nonzero).all(axis=-2)
    unevenness = np.where(conversions, 0, 1 - evenness.min(axis=-2))
    rewards_seen = ratio((moments.u * moments.uu_absolute) ** 2, moments.uu**2 * moments.uu_rr)
    return np.asarray(1 + _SKEW_ALLOWANCE * unevenness / (1 + rewards_seen.min(axis=-2)))


def _lift_bounds(moments: Moments, mean: FloatArray, slack: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Fieller's interval: each x for which `arm − x · baseline` could be 0.

    At x = 1 that is the test of the difference, so the two intervals never disagree about the sign. It is
    unbounded, and left out, while the baseline itself could be 0.
    """
    arm, baseline = mean[..., 0, :], mean[..., 1, :]
    arm_slack, baseline_slack = slack[..., 0, :], slack[..., 1, :]
    scale = np.where(baseline**2 > baseline_slack, baseline**2 - baseline_slack, np.nan)
    spread = np.sqrt(arm_slack * scale + arm**2 * baseline_slack)
    low, high = (arm * baseline - spread) / scale, (arm * baseline + spread) / scale
    never_negative = (moments.uu_r >= moments.uu_absolute * (1 - _ROUNDING)).all(axis=-2)
    low = np.where(never_negative, np.maximum(low, 0), low)
    return np.where(baseline > 0, low - 1, 1 - high), np.where(baseline > 0, high - 1, 1 - low)
