"""Scales, with ticks at round times."""

import math
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from twodoors.axes import MOST_STEPS
from twodoors.domain.time import SECOND, as_datetime

_DAY = 86400
_TIME_STEPS = (
    *(1, 2, 5, 10, 15, 30),
    *(60 * minutes for minutes in (1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720)),
    *(_DAY * days for days in (1, 2, 3, 7, 14, 28, 56, 91, 182, 365, 3650)),
)


class Tick(NamedTuple):
    place: float
    label: str


@dataclass(frozen=True)
class Scale:
    low: float
    high: float

    def place(self, value: float) -> float:
        """In percent of the way from low to high."""
        return round(min(max(100 * (value - self.low) / (self.high - self.low), 0), 100), 2)


def time_ticks(scale: Scale, zone: ZoneInfo) -> list[Tick]:
    """Ticks at round times of the zone's clocks, on a scale of microseconds."""
    seconds = (scale.high - scale.low) / SECOND
    step = next((step for step in _TIME_STEPS if step * MOST_STEPS >= seconds), _TIME_STEPS[-1])
    start = as_datetime(int(scale.low)).astimezone(zone)
    midnight = start.replace(hour=0, minute=0, second=0, microsecond=0)
    first = math.ceil((start - midnight).total_seconds() / min(step, _DAY)) * min(step, _DAY)
    moments = (midnight + timedelta(seconds=first + count * step) for count in range(MOST_STEPS + 1))
    return [
        Tick(scale.place(moment.timestamp() * SECOND), _label(moment, step))
        for moment in moments
        if moment.timestamp() * SECOND <= scale.high
    ]


def _label(moment: datetime, step: int) -> str:
    if step > 56 * _DAY:
        return f"{moment:%b %Y}"
    if step >= _DAY or (step >= 3600 and moment.hour == 0):
        return f"{moment.day} {moment:%b}"
    return f"{moment:%H:%M}" if step >= 60 else f"{moment:%H:%M:%S}"
