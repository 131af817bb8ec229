"""A run's buckets, gathered into the hours or days of a time zone."""

from dataclasses import dataclass
from datetime import datetime, time, timedelta
from itertools import groupby, pairwise
from typing import Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np

from twodoors.domain.runs import Run
from twodoors.domain.time import SECOND, as_datetime
from twodoors.engine.analysis.bucketing import DAY, HOUR, KEPT_FOR, MINUTE, QUARTER_HOUR, SERIES, WIDTHS
from twodoors.errors import InvalidError
from twodoors.policies import FloatArray, IntArray
from twodoors.store import buckets, tallies
from twodoors.store.database import Connection
from twodoors.store.tallies import Cursor

Interval = Literal["second", "minute", "hour", "day"]
_LENGTHS = {"second": SECOND, "minute": MINUTE, "hour": HOUR, "day": DAY}
MAX_POINTS, MAX_CELLS = 1000, 20_000


@dataclass(frozen=True, eq=False)
class Series:
    """Arrays are `[point, arm]`. Pending decisions are in, so the latest points' rewards will still grow."""

    run: Run
    starts: list[datetime]
    """In the zone asked for, oldest first, with no gaps."""
    decisions: IntArray
    n: IntArray
    rewards: FloatArray
    """The total earned so far by the decisions counted in that interval."""
    truncated: bool
    """Whether the run has decisions from before the first point."""


def zone_named(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InvalidError(
            "unknown_timezone", "There is no such time zone. Give an IANA name, such as UTC or Asia/Kolkata."
        ) from None


async def read(
    connection: Connection, run: Run, interval: Interval, zone: ZoneInfo, now: int, before: int | None
) -> Series:
    """The latest points that fit in a reply, or the latest of those that start before `before`."""
    length, arms = _LENGTHS[interval], len(run.arm_keys)
    cursor = (await tallies.cursors(connection, run.id)).get(SERIES, Cursor())
    edges: list[int] = []
    if cursor.first_at is not None:
        last = max(now, cursor.position)
        if run.status != "running" or run.ended_at is not None:
            last = await buckets.last_start(connection, run.id, min(length, QUARTER_HOUR)) or cursor.first_at
        first = max(cursor.first_at, cursor.position - KEPT_FOR.get(length, cursor.position))
        last = last if before is None else min(last, before - 1)
        edges = _edges(first, last, length, zone, min(MAX_POINTS, MAX_CELLS // arms))
    table = np.zeros((3, len(edges[1:]), arms))
    point = 0
    # A change of the clocks makes one interval shorter or longer, so even stretches are summed one by one.
    for step, stretch in groupby(end - start for start, end in pairwise(edges)):
        start, count = edges[point], len(list(stretch))
        width = next(width for width in WIDTHS if start % width == step % width == 0)
        steps, arm, *amounts = await buckets.summed(
            connection, run.id, width, start, start + count * step, step
        )
        table[:, point + np.array(steps, np.intp), np.array(arm, np.intp)] = amounts
        point += count
    return Series(
        run,
        [as_datetime(edge).astimezone(zone) for edge in edges[:-1]],
        table[0].astype(np.intp),
        table[1].astype(np.intp),
        table[2],
        truncated=bool(edges) and edges[0] > (cursor.first_at or 0),
    )


def _edges(first: int, last: int, length: int, zone: ZoneInfo, most: int) -> list[int]:
    """The starts of the last `most` intervals that touch [first, last], and then the end of the last."""
    if last < _floor(first, length, zone):
        return []
    starts = [_floor(last, length, zone)]
    while starts[-1] > first and len(starts) < most:
        starts.append(_floor(starts[-1] - 1, length, zone))
    end = starts[0] + min(length, QUARTER_HOUR)
    while _floor(end, length, zone) == starts[0]:
        end += QUARTER_HOUR
    return [*reversed(starts), end]


def _floor(moment: int, length: int, zone: ZoneInfo) -> int:
    """The start of the local interval that holds this moment."""
    if length < HOUR:
        return moment // length * length
    local = datetime.fromtimestamp(moment // SECOND, zone)
    if length == DAY:
        return int(datetime.combine(local.date(), time(), zone).timestamp()) * SECOND
    offset = local.utcoffset() or timedelta()
    start = moment - (moment + int(offset.total_seconds()) * SECOND) % HOUR
    # Where the clocks move by half an hour, the hour begins at that change.
    while datetime.fromtimestamp(start // SECOND, zone).utcoffset() != offset:
        start += QUARTER_HOUR
    return start
