"""Choosing the intervals in which a run is drawn."""

from itertools import pairwise
from zoneinfo import ZoneInfo

from twodoors.domain.runs import Run
from twodoors.engine.analysis.reports import Reports
from twodoors.engine.analysis.timeseries import Interval, Series

_SECONDS: dict[Interval, int] = {"day": 86400, "hour": 3600, "minute": 60, "second": 1}
_MOST_INTERVALS = 360


async def finest_series(reports: Reports, run: Run, zone: ZoneInfo) -> tuple[Series, int]:
    """The whole run in the shortest intervals that a chart can hold, and their length in seconds."""
    series, length = await reports.timeseries(run.spec.key, "day", zone.key, run.number), _SECONDS["day"]
    for _, interval in pairwise(_SECONDS):
        if not 0 < len(series.starts) * length <= _MOST_INTERVALS * _SECONDS[interval]:
            break
        finer = await reports.timeseries(run.spec.key, interval, zone.key, run.number)
        if finer.truncated or not finer.starts:
            break
        series, length = finer, _SECONDS[interval]
    return series, length
