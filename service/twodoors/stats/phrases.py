"""Names, numbers and durations as a manager would say them."""

from collections.abc import Sequence

import numpy as np

_NAMES_SPELLED_OUT = 3
_UNITS = (("month", 30 * 86400), ("week", 7 * 86400), ("day", 86400), ("hour", 3600), ("minute", 60))


def names(items: Sequence[str]) -> str:
    quoted = [f'"{item}"' for item in items[: _NAMES_SPELLED_OUT + 1]]
    if len(quoted) < len(items):
        quoted[-1] = f"{len(items) - _NAMES_SPELLED_OUT:,} others"
    return " and ".join(filter(None, [", ".join(quoted[:-1]), quoted[-1]]))


def are(items: Sequence[str]) -> str:
    return f"{names(items)} {'is' if len(items) == 1 else 'are'}"


def number(value: float, digits: int = 3) -> str:
    """Significant digits, never an exponent."""
    if abs(value) >= 10**digits:
        return f"{value:,.0f}"
    # Adding 0 turns a rounded −0 into 0.
    return np.format_float_positional(round(value, 12) + 0, precision=digits, fractional=False, trim="-")


def percent(share: float) -> str:
    return f"{number(100 * share, digits=2)}%"


def duration(seconds: float) -> str:
    for unit, length in _UNITS:
        if seconds >= 1.5 * length:
            return f"{round(seconds / length)} {unit}s"
    return f"{round(seconds)} seconds" if seconds >= 1.5 else "a second"
