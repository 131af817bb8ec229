"""Signs that an experiment's numbers may mislead, each with its cause and remedy."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from twodoors.stats.arrays import FloatArray, ratio
from twodoors.stats.forecast import information_per_decision
from twodoors.stats.intervals import MIN_INFORMATION, Intervals, information_of
from twodoors.stats.pairs import pairs
from twodoors.stats.phrases import are, names, number, percent
from twodoors.stats.ranking import open_pairs
from twodoors.stats.sample_ratio import mismatched
from twodoors.stats.setting import Design, Traffic
from twodoors.stats.sums import OverlapSums, Totals

_SILENT_DECISIONS, _SILENT_SETTLED, _SILENT_EXPECTED_REWARDS = 1000, 200, 30
_LOST_REWARDS, _LOST_SHARE = 5, 0.1
_OUTLIER_PEERS, _OUTLIER_TIMES_TYPICAL, _OUTLIER_SHARE = 10, 20, 0.2
_THIN_OVERLAP = 0.05
_DRIFT_DEVIATIONS = 4


@dataclass(frozen=True)
class DataWarning:
    code: str
    cause: str
    remedy: str

    @property
    def message(self) -> str:
        return f"{self.cause} {self.remedy}"


def sample_ratio_mismatch(sums: OverlapSums, design: Design) -> Iterator[DataWarning]:
    flagged = mismatched(sums)
    if flagged.any():
        deviation = ratio((sums.totals.decisions - sums.expected) ** 2, sums.expected_variance, np.inf)
        arm = int(np.argmax(np.where(flagged, deviation, -1)))
        yield DataWarning(
            "sample_ratio_mismatch",
            f'"{design.arms[arm]}" was counted {sums.totals.decisions[arm]:,.0f} times where its '
            f"probabilities add up to {sums.expected[arm]:,.0f}, which is too far off to be chance.",
            "Look for an arm that fails, redirects or loads slowly before its exposure is sent, or a caller "
            "that discards some answers. Fix that, then reset the experiment.",
        )


def no_rewards(totals: Totals, design: Design, traffic: Traffic) -> Iterator[DataWarning]:
    """Traffic without any reward, or one silent arm among others that earn."""
    settled, rewarded = totals.decisions.sum(), totals.nonzero.sum()
    if not rewarded:
        overdue = traffic.decisions >= _SILENT_DECISIONS or settled >= _SILENT_SETTLED
        if overdue and not traffic.applied_rewards:
            yield DataWarning(
                "no_rewards",
                f"None of {traffic.decisions:,} decisions has had a reward.",
                "Check that rewards are sent, and name the decision, or the same unit and goal, within the "
                "reward window.",
            )
        return
    due = ratio(totals.observed * rewarded, totals.observed.sum() - totals.observed)
    silent = design.live & (totals.nonzero == 0) & (due >= _SILENT_EXPECTED_REWARDS)
    if silent.any():
        yield DataWarning(
            "arm_without_rewards",
            f"{are(design.named(silent))} earning nothing at all, unlike the other arms.",
            "Check that the page works there and still sends its rewards.",
        )


def lost_rewards(traffic: Traffic) -> Iterator[DataWarning]:
    sent = traffic.applied_rewards + traffic.late_rewards + traffic.refused_rewards
    many = max(_LOST_REWARDS, _LOST_SHARE * sent)
    if traffic.late_rewards >= many:
        yield DataWarning(
            "late_rewards",
            f"{traffic.late_rewards:,} of {sent:,} rewards came after their window had closed and do not "
            "count, which favours arms that convert quickly.",
            "Send rewards sooner, or start a new run with a longer reward window.",
        )
    if traffic.refused_rewards >= many:
        yield DataWarning(
            "refused_rewards",
            f"{traffic.refused_rewards:,} of {sent:,} rewards were refused: without a key, a reward cannot "
            "be negative or exceed the experiment's maximum.",
            "Send them from your server with a key, or start a new run with a higher reward maximum.",
        )


def dominant_outlier(totals: Totals, design: Design) -> Iterator[DataWarning]:
    peers = totals.nonzero.sum() - 1
    if peers < _OUTLIER_PEERS:
        return
    typical = (totals.absolute.sum() - totals.largest) / peers
    share = ratio(totals.largest, totals.absolute) * (totals.largest >= _OUTLIER_TIMES_TYPICAL * typical)
    arm = int(np.argmax(share))
    if share[arm] >= _OUTLIER_SHARE:
        yield DataWarning(
            "dominant_outlier",
            f"One reward of size {number(totals.largest[arm])} makes up {percent(share[arm])} of the "
            f'total of "{design.arms[arm]}", which distorts its mean and widens its intervals.',
            "Check that it is real. To cap such rewards, start a new run with a reward maximum.",
        )


def low_overlap(
    sums: OverlapSums, intervals: Intervals, design: Design, traffic: Traffic
) -> Iterator[DataWarning]:
    """An open comparison gets a sliver of what it could: one arm is starved, or the two never coincide."""
    even_rate = 1 / (2 * max(design.live.sum(), 1))
    if_even = sums.totals.observed.sum() * even_rate
    # The present split tells a starved arm from one that has only just been added.
    starved = information_per_decision(sums, traffic) < _THIN_OVERLAP * even_rate
    possible = np.where(starved, if_even, _plain_information(sums))
    thin = (possible >= MIN_INFORMATION) & (intervals.information < _THIN_OVERLAP * possible)
    for pair in np.flatnonzero(thin & open_pairs(intervals, design.live))[:1]:
        yield DataWarning(
            "low_overlap",
            f"{names([design.arms[arm] for arm in pairs(sums.arms)[:, pair]])} have too rarely both had a "
            "real chance of being served, so comparing them will take very long.",
            "Explore more (raise epsilon, floor or prove, or use a fixed split), and keep both arms eligible "
            "for the same visitors.",
        )


def misleading_means(sums: OverlapSums, intervals: Intervals, design: Design) -> Iterator[DataWarning]:
    """Hausman's test: with steady rates, plain and weighted differences part only by the weights' noise."""
    means = ratio(sums.totals.total, sums.totals.observed, np.nan)
    plain = means[intervals.arm] - means[intervals.against]
    weighted_noise = ratio(intervals.variance, intervals.information, np.nan)
    extra_noise = weighted_noise - ratio(intervals.variance, _plain_information(sums), np.nan)
    tolerated = np.maximum(_DRIFT_DEVIATIONS**2 * extra_noise, weighted_noise)
    excess = ratio((plain - intervals.difference) ** 2, tolerated) * ~np.isnan(intervals.lower)
    if (excess > 1).any():
        pair = int(np.nanargmax(excess))
        arm, against = (design.arms[side] for side in pairs(sums.arms)[:, pair])
        yield DataWarning(
            "misleading_means",
            f'The raw Q of "{arm}" and "{against}" differ by {design.gap(plain[pair])}, but by '
            f"{design.gap(intervals.difference[pair])} when like is compared with like: the split changed "
            "while reward rates drifted, so one arm had more of its traffic in better times or from better "
            "visitors.",
            "Go by the comparisons and the verdict, which allow for this, and not by raw Q.",
        )


def _plain_information(sums: OverlapSums) -> FloatArray:
    return information_of(sums.totals.observed[pairs(sums.arms)])
