"""The whole analysis of one run, in plain Python values."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from twodoors.stats import warnings
from twodoors.stats.intervals import Intervals, compare
from twodoors.stats.pairs import CONTROL
from twodoors.stats.phrases import names
from twodoors.stats.setting import Design, Traffic
from twodoors.stats.sums import OverlapSums
from twodoors.stats.verdict import Verdict, judge
from twodoors.stats.warnings import DataWarning


@dataclass(frozen=True)
class Comparison:
    """One arm set against an earlier one. None stands for "not enough data"; a lift of 0.2 is +20%."""

    arm: str
    against: str
    difference: float | None
    lower: float | None
    upper: float | None
    lift: float | None
    lift_lower: float | None
    lift_upper: float | None


@dataclass(frozen=True)
class Analysis:
    settled: list[int]
    """Decisions by arm."""
    comparisons: list[Comparison]
    goals: dict[str, list[Comparison]]
    verdict: Verdict
    warnings: list[DataWarning]


def analyse(
    sums: OverlapSums, design: Design, traffic: Traffic, goals: Mapping[str, OverlapSums] | None = None
) -> Analysis:
    """Judge a run by the sums of its reward, and of its secondary goals. They may lack the newest arms."""
    sums = sums.grown(len(design.arms))
    intervals = compare(sums)
    by_goal = {goal: compare(part.grown(sums.arms)) for goal, part in (goals or {}).items()}
    verdict = judge(sums, intervals, by_goal, design, traffic)
    found = [
        *warnings.sample_ratio_mismatch(sums, design),
        *warnings.no_rewards(sums.totals, design, traffic),
        *warnings.lost_rewards(traffic),
        *warnings.dominant_outlier(sums.totals, design),
        *warnings.misleading_means(sums, intervals, design),
    ]
    if verdict.status == "wait":
        found += warnings.low_overlap(sums, intervals, design, traffic)
    if verdict.harmed_goals:
        cause = f'"{verdict.winner}" wins, but is worse than the control on {names(verdict.harmed_goals)}.'
        found.append(DataWarning("secondary_goal_harmed", cause, "Weigh that loss before you ship it."))
    return Analysis(
        settled=sums.totals.decisions.astype(int).tolist(),
        comparisons=comparisons(intervals, design),
        goals={goal: comparisons(compared, design) for goal, compared in by_goal.items()},
        verdict=verdict,
        warnings=found,
    )


def comparisons(intervals: Intervals, design: Design) -> list[Comparison]:
    """One row a pair, those against the control first."""
    columns = (intervals.difference, intervals.lower, intervals.upper)
    lifts = (intervals.lift, intervals.lift_lower, intervals.lift_upper)
    order = np.argsort(intervals.against != CONTROL, kind="stable")
    rows = np.column_stack([*columns, *lifts])[order].tolist()
    return [
        Comparison(design.arms[arm], design.arms[against], *(x if math.isfinite(x) else None for x in row))
        for arm, against, row in zip(intervals.arm[order], intervals.against[order], rows, strict=True)
    ]
