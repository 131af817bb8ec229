"""Traffic and reward over time, as shapes in a box of 100 by 100."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from twodoors.axes import round_values
from twodoors.dashboard.figures import RewardFormat
from twodoors.dashboard.history import Entry
from twodoors.dashboard.scales import Scale, Tick, time_ticks
from twodoors.domain.runs import Run
from twodoors.domain.time import SECOND
from twodoors.engine.analysis.reports import Report
from twodoors.engine.analysis.timeseries import Series
from twodoors.policies import FloatArray
from twodoors.stats.arrays import ratio
from twodoors.stats.pairs import CONTROL

COLOURS = 7
_MOST_COLUMNS, _DECISIONS_A_COLUMN = 60, 100
_LEAST_POINTS, _REWARDS_A_POINT = 4, 80
# In percent of the chart's width.
_NARROWEST_POINT, _WIDEST_POINT, _PIN_WIDTH = 4, 10, 4


class _Group(NamedTuple):
    """Arms that are drawn as one."""

    label: str
    colour: str
    arms: list[int]


class Band(NamedTuple):
    label: str
    colour: str
    path: str


class Line(NamedTuple):
    label: str
    colour: str
    points: list[tuple[float, float]]


class Mark(NamedTuple):
    place: float
    entry: Entry
    pinned: bool
    """False where a later mark's pin would cover its own."""


@dataclass(frozen=True)
class Timeline:
    bands: list[Band]
    lines: list[Line]
    times: list[Tick]
    rewards: list[Tick]
    marks: list[Mark]
    open_from: float | None
    """Where the decisions begin that can still take rewards."""
    truncated: bool


def colours_of(report: Report) -> dict[int, str]:
    """The arms that are drawn on their own: all of a few, or else the control and the most served."""
    arms = report.arms
    drawn = sorted(range(len(arms)), key=lambda arm: (arm != CONTROL, -arms[arm].pending - arms[arm].settled))
    kept = drawn if len(arms) <= COLOURS else drawn[: COLOURS - 1]
    return {arm: f"c{colour}" for colour, arm in enumerate(sorted(kept))}


def timeline(
    series: Series,
    seconds: int,
    colours: dict[int, str],
    history: Sequence[Entry],
    spelling: RewardFormat,
    zone: ZoneInfo,
    now: int,
) -> Timeline | None:
    if not series.decisions.any():
        return None
    run = series.run
    starts = [start.timestamp() * SECOND for start in series.starts]
    first, end = max(starts[0], run.started_at), starts[-1] + seconds * SECOND
    time = Scale(first, max(min(end, run.ended_at or now), first + SECOND))
    edges = np.array([time.place(edge) for edge in (*starts, end)])
    marks = _marks([entry for entry in history if first <= entry.at <= end + seconds * SECOND], time)
    groups = _groups(run, colours)
    pooled = [_pooled(series, group.arms, edges, marks) for group in groups]
    means = [mean for points in pooled for _, mean in points]
    values = round_values(min(means, default=0), max(means, default=0))
    reward = Scale(values[-1], values[0])
    return Timeline(
        bands=_bands(series, groups, edges),
        lines=[
            Line(group.label, group.colour, [(round(x, 2), reward.place(mean)) for x, mean in points])
            for group, points in zip(groups, pooled, strict=True)
        ],
        times=time_ticks(time, zone),
        rewards=[Tick(reward.place(value), spelling.tick(value)) for value in values],
        marks=marks,
        open_from=time.place(now - run.window) if time.place(now - run.window) < 99 else None,
        truncated=series.truncated,
    )


def _groups(run: Run, colours: dict[int, str]) -> list[_Group]:
    groups = [_Group(run.arm_keys[arm], colour, [arm]) for arm, colour in colours.items()]
    others = [arm for arm in range(len(run.arm_keys)) if arm not in colours]
    return [*groups, _Group(f"{len(others):,} other arms", "rest", others)] if others else groups


def _marks(newest_first: Sequence[Entry], time: Scale) -> list[Mark]:
    marks: list[Mark] = []
    for entry in newest_first:
        if entry.pin:
            place = time.place(entry.at)
            crowded = any(mark.pinned and mark.place - place < _PIN_WIDTH for mark in marks)
            marks.append(Mark(place, entry, not crowded))
    return marks


def _bands(series: Series, groups: Sequence[_Group], edges: FloatArray) -> list[Band]:
    columns = min(max(series.decisions.sum() // _DECISIONS_A_COLUMN, 1), _MOST_COLUMNS)
    cuts = np.arange(0, len(series.starts), math.ceil(len(series.starts) / columns))
    counts = np.add.reduceat(series.decisions, cuts).astype(float)
    shares = ratio(counts, counts.sum(axis=1, keepdims=True))
    sides = [*edges[cuts].tolist(), 100]
    bands, floor = [], np.full(len(cuts), 100.0)
    for label, colour, arms in groups:
        roof = floor - 100 * shares[:, arms].sum(axis=1)
        there = "".join(f"V{y:z.1f}H{x}" for y, x in zip(roof.tolist(), sides[1:], strict=True))
        back = "".join(f"V{y:z.1f}H{x}" for y, x in zip(floor.tolist()[::-1], sides[-2::-1], strict=True))
        bands.append(Band(label, colour, f"M{sides[0]} {floor[0]:.1f}{there}{back}Z"))
        floor = roof
    return bands


def _pooled(
    series: Series, arms: list[int], edges: FloatArray, marks: Sequence[Mark]
) -> list[tuple[float, float]]:
    """Places in time with their mean reward, over stretches that hold enough decisions to be read."""
    n, rewards = series.n[:, arms].sum(axis=1, dtype=float), series.rewards[:, arms].sum(axis=1)
    if not n.any():
        return []
    binary = series.run.spec.reward.type == "binary"
    # Most decisions earn nothing, so it is the number of rewards that steadies a mean.
    paying = max(series.rewards.sum() / series.n.sum(), 1e-6) if binary else 0.1
    ample = min(_REWARDS_A_POINT / paying, n.sum() / _LEAST_POINTS)
    least, middles = ample / 8, (edges[:-1] + edges[1:]) / 2
    changes = set(np.searchsorted(middles, [mark.place for mark in marks]).tolist())
    cuts, held = [0], 0.0
    for point, count in enumerate(n.tolist()):
        # A long stretch, or one across a change, would show drift as a gap between the arms.
        width = edges[point] - edges[cuts[-1]]
        overdue = held >= least and (width >= _WIDEST_POINT or point in changes)
        if overdue or (held >= ample and width >= _NARROWEST_POINT):
            cuts.append(point)
            held = 0
        held += count
    if held < least:
        cuts.pop()
    counts, totals, places = (np.add.reduceat(values, cuts) for values in (n, rewards, n * middles))
    return list(zip((places / counts).tolist(), (totals / counts).tolist(), strict=True))
