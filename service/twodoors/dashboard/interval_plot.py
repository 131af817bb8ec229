"""The shared axis on which a table draws one interval a row."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from twodoors.axes import round_values
from twodoors.dashboard.scales import Scale, Tick


class Range(NamedTuple):
    estimate: float
    lower: float
    upper: float

    @classmethod
    def of(cls, estimate: float | None, lower: float | None, upper: float | None) -> "Range | None":
        return None if estimate is None or lower is None or upper is None else cls(estimate, lower, upper)

    @property
    def tone(self) -> str:
        return "good" if self.lower > 0 else "bad" if self.upper < 0 else "unsure"


@dataclass(frozen=True)
class IntervalPlot:
    scale: Scale
    ticks: list[Tick]
    margin: float | None


def interval_plot(
    ranges: Iterable[Range | None], label: Callable[[float], str], margin: float | None = None
) -> IntervalPlot | None:
    ends = [end for each in ranges if each for end in each]
    if not ends:
        return None
    values = round_values(min(*ends, -(margin or 0)), max(*ends, margin or 0))
    scale = Scale(values[0], values[-1])
    # Every other label, counted from zero, is all that fits once there are many.
    labelled = values[values.index(0) % 2 :: 2] if len(values) > 5 else values
    return IntervalPlot(scale, [Tick(scale.place(value), label(value)) for value in labelled], margin)
