"""Traffic and reward over time, as shapes in a box of 100 by 100."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from twodoors.dashboard.axes import Scale, Tick, round_values, time_ticks
from twodoors.dashboard.figures import RewardFormat
from twodoors.dashboard.history import Entry
from twodoors.domain.runs import Run
from twodoors.domain.time import SECOND
from twodoors.engine.reports import Report, Reports
from twodoors.engine.timeseries import Interval, Series
from twodoors.policies import FloatArray
from twodoors.stats.arrays import ratio
from twodoors.stats.pairs import CONTROL

COLOURS = 7
_SECONDS: dict[Interval, int] = {"day": 86400, "hour": 3600, "minute": 60, "second": 1}
_MOST_POINTS = 360
_MOST_COLUMNS, _DECISIONS_A_COLUMN = 60, 40
_MOST_DOTS, _LEAST_DOTS, _REWARDS_A_DOT = 24, 4, 60
_PIN_WIDTH = 4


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


async def finest_series(reports: Reports, run: Run, zone: ZoneInfo) -> tuple[Series, int]:
    """The whole run in the shortest intervals that a chart can hold, and their length in seconds."""
    series, length = await reports.timeseries(run.spec.key, "day", zone.key, run.number), _SECONDS["day"]
    for _, interval in pairwise(_SECONDS):
        if not 0 < len(series.starts) * length <= _MOST_POINTS * _SECONDS[interval]:
            break
        finer = await reports.timeseries(run.spec.key, interval, zone.key, run.number)
        if finer.truncated or not finer.starts:
            break
        series, length = finer, _SECONDS[interval]
    return series, length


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
    pooled = {arm: _pooled(series, arm, edges) for arm in colours}
    means = [mean for points in pooled.values() for _, mean in points]
    values = round_values(min(means, default=0), max(means, default=0))
    reward = Scale(values[-1], values[0])
    marks: list[Mark] = []
    for entry in history:
        if entry.pin and first <= entry.at <= end + seconds * SECOND:
            place = time.place(entry.at)
            crowded = any(mark.pinned and mark.place - place < _PIN_WIDTH for mark in marks)
            marks.append(Mark(place, entry, not crowded))
    return Timeline(
        bands=_bands(series, colours, edges),
        lines=[
            Line(run.arm_keys[arm], colours[arm], [(round(x, 2), reward.place(mean)) for x, mean in points])
            for arm, points in pooled.items()
        ],
        times=time_ticks(time, zone),
        rewards=[Tick(reward.place(value), spelling.tick(value)) for value in values],
        marks=marks,
        open_from=time.place(now - run.window) if time.place(now - run.window) < 99 else None,
        truncated=series.truncated,
    )


def _bands(series: Series, colours: dict[int, str], edges: FloatArray) -> list[Band]:
    columns = min(max(series.decisions.sum() // _DECISIONS_A_COLUMN, 1), _MOST_COLUMNS)
    cuts = np.arange(0, len(series.starts), math.ceil(len(series.starts) / columns))
    counts = np.add.reduceat(series.decisions, cuts).astype(float)
    shares = ratio(counts, counts.sum(axis=1, keepdims=True))
    parts = [(series.run.arm_keys[arm], colour, shares[:, arm]) for arm, colour in colours.items()]
    if others := shares.shape[1] - len(colours):
        parts.append((f"{others:,} other arms", "rest", np.delete(shares, list(colours), axis=1).sum(axis=1)))
    sides = [*edges[cuts].tolist(), 100]
    bands, floor = [], np.full(len(cuts), 100.0)
    for label, colour, share in parts:
        roof = floor - 100 * share
        there = "".join(f"V{y:.1f}H{x}" for y, x in zip(roof.tolist(), sides[1:], strict=True))
        back = "".join(f"V{y:.1f}H{x}" for y, x in zip(floor.tolist()[::-1], sides[-2::-1], strict=True))
        bands.append(Band(label, colour, f"M{sides[0]} {floor[0]:.1f}{there}{back}Z"))
        floor = roof
    return bands


def _pooled(series: Series, arm: int, edges: FloatArray) -> list[tuple[float, float]]:
    """An arm's place in time and mean reward, over stretches that hold enough decisions to be read."""
    n, rewards = series.n[:, arm].astype(float), series.rewards[:, arm]
    if not n.any():
        return []
    binary = series.run.spec.reward.type == "binary"
    # Most decisions earn nothing, so it is the number of rewards that steadies a mean.
    paying = max(series.rewards.sum() / series.n.sum(), 1e-6) if binary else 0.1
    enough = min(_REWARDS_A_DOT / paying, n.sum() / _LEAST_DOTS)
    middles = (edges[:-1] + edges[1:]) / 2
    cuts, held = [0], 0.0
    for point, count in enumerate(n.tolist()):
        if held >= enough and edges[point] - edges[cuts[-1]] >= 100 / _MOST_DOTS:
            cuts.append(point)
            held = 0
        held += count
    if held < enough / 2:
        cuts.pop()
    counts, totals, places = (np.add.reduceat(values, cuts) for values in (n, rewards, n * middles))
    return list(zip((places / counts).tolist(), (totals / counts).tolist(), strict=True))
