"""Numbers as the pages spell them."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from twodoors.axes import short

UNITS = {"days": 86400, "hours": 3600, "minutes": 60, "seconds": 1}


@dataclass(frozen=True)
class RewardFormat:
    """One way to write all of a run's mean rewards, so that they line up. Conversions are percentages."""

    binary: bool
    decimals: int

    @classmethod
    def fitting(cls, means: Iterable[float], *, binary: bool) -> "RewardFormat":
        largest = max(map(abs, means), default=0) * (100 if binary else 1)
        return cls(binary, min(max(2 - math.floor(math.log10(largest or 1)), 0), 8))

    @property
    def name(self) -> str:
        return "Conversion rate" if self.binary else "Mean reward"

    def mean(self, value: float) -> str:
        return self._digits(value, "") + "%" * self.binary

    def difference(self, value: float, *, unit: bool = True) -> str:
        return self._digits(value, "+") + " pts" * (self.binary and unit)

    def tick(self, value: float) -> str:
        return f"{short(100 * value)}%" if self.binary else short(value)

    def difference_tick(self, value: float) -> str:
        return "+" * (value > 0) + short(value * (100 if self.binary else 1))

    def _digits(self, value: float, sign: str) -> str:
        return f"{value * (100 if self.binary else 1):{sign}z,.{self.decimals}f}".replace("-", "−")


def share(value: float) -> str:
    """Never rounded to none or all."""
    if 0 < value < 0.001:
        return "<0.1%"
    if 0.999 < value < 1 - 1e-9:
        return ">99.9%"
    return f"{100 * value:.1f}".removesuffix(".0") + "%"


def lift(value: float) -> str:
    return f"{value:+z,.{1 if abs(value) < 0.1 else 0}%}".replace("-", "−")


def lift_tick(value: float) -> str:
    return f"{'+' * (value > 0)}{short(100 * value)}%"


def in_units(seconds: int) -> tuple[int, str]:
    """A length of time in the largest unit that holds it exactly."""
    return next((seconds // length, unit) for unit, length in UNITS.items() if seconds % length == 0)


def span(seconds: int) -> str:
    amount, unit = in_units(seconds)
    return f"{amount:,} {unit.removesuffix('s') if amount == 1 else unit}"
