"""The arms of a run, each set against the control."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from twodoors.dashboard import figures
from twodoors.dashboard.figures import RewardFormat
from twodoors.dashboard.interval_plot import IntervalPlot, Range, interval_plot
from twodoors.dashboard.paging import PAGE_SIZE
from twodoors.engine.analysis.reports import Report, design_of
from twodoors.stats import Comparison, beaten, compare
from twodoors.stats.pairs import CONTROL


class ArmRow(NamedTuple):
    arm: int
    mean: float | None
    difference: Range | None
    lift: Range | None


@dataclass(frozen=True)
class ArmTable:
    rows: list[ArmRow]
    format: RewardFormat
    plot: IntervalPlot | None
    plots_lift: bool


def listed_arms(report: Report, search: str) -> list[int]:
    """As declared while they fit on a page. Beyond that, the control and then the most promising."""
    arms = [arm for arm, key in enumerate(report.run.arm_keys) if search.casefold() in key.casefold()]
    if len(arms) <= PAGE_SIZE:
        return arms
    against = _against_control(report, report.analysis.comparisons)

    def rank(arm: int) -> tuple[bool, bool, float, int]:
        each = report.arms[arm]
        proven_lead = max(against[each.key].lower or 0, 0) if each.key in against else 0
        return arm != CONTROL, each.retired, -proven_lead, -each.n

    return sorted(arms, key=rank)


def beaten_arms(report: Report) -> list[bool]:
    return [bool(lost) for lost in beaten(compare(report.sums), design_of(report.run).live)]


def reward_table(report: Report, arms: Sequence[int]) -> ArmTable:
    means = [arm.q if arm.n else None for arm in report.arms]
    return _table(report, arms, means, report.analysis.comparisons, report.run.spec.margin)


def goal_table(report: Report, goal: str, arms: Sequence[int]) -> ArmTable:
    totals = report.goals[goal].totals
    means = [total / n if n else None for total, n in zip(totals.total, totals.observed, strict=True)]
    return _table(report, arms, means, report.analysis.goals[goal], None)


def _table(
    report: Report,
    arms: Sequence[int],
    means: Sequence[float | None],
    comparisons: list[Comparison],
    margin: float | None,
) -> ArmTable:
    against, rows = _against_control(report, comparisons), []
    for arm in arms:
        each = against.get(report.arms[arm].key)
        difference = Range.of(each.difference, each.lower, each.upper) if each else None
        lift = Range.of(each.lift, each.lift_lower, each.lift_upper) if each else None
        rows.append(ArmRow(arm, means[arm], difference, lift))
    binary = report.run.spec.reward.type == "binary"
    spelling = RewardFormat.fitting((row.mean or 0 for row in rows), binary=binary)
    # A lift is easier to weigh, but it has no bounds while the control may earn nothing, and no margin.
    if margin is None and all(row.lift for row in rows if row.difference):
        return ArmTable(rows, spelling, interval_plot((row.lift for row in rows), figures.lift_tick), True)
    plot = interval_plot((row.difference for row in rows), spelling.difference_tick, margin)
    return ArmTable(rows, spelling, plot, False)


def _against_control(report: Report, comparisons: list[Comparison]) -> dict[str, Comparison]:
    return {each.arm: each for each in comparisons if each.against == report.arms[CONTROL].key}
