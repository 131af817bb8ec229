"""Which arm leads for each value of a context field."""

from dataclasses import dataclass
from typing import NamedTuple

from twodoors.dashboard.figures import RewardFormat
from twodoors.dashboard.interval_plot import IntervalPlot, Range, interval_plot
from twodoors.engine.analysis.reports import Segments, design_of
from twodoors.stats.segments import Gain, Lead, tailoring


class SegmentRow(NamedTuple):
    value: str | None
    decisions: int
    lead: Lead | None
    ahead: Range | None


@dataclass(frozen=True)
class SegmentTable:
    field: str
    rows: list[SegmentRow]
    plot: IntervalPlot | None
    gain: Gain | None
    complete: bool


def segment_table(field: str, found: Segments, spelling: RewardFormat) -> SegmentTable:
    leads, gain = tailoring([segment.sums for segment in found.segments], design_of(found.run).live)
    rows = []
    for segment, lead in zip(found.segments, leads, strict=True):
        ahead = Range(lead.estimate, lead.lower, lead.upper) if lead else None
        rows.append(SegmentRow(segment.value, int(segment.sums.totals.decisions.sum()), lead, ahead))
    plot = interval_plot((row.ahead for row in rows), spelling.difference_tick)
    return SegmentTable(field, rows, plot, gain, found.complete)
