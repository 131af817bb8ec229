"""Round numbers for a chart's axis, and short ways to write them."""

import math

MOST_STEPS = 5


def round_values(low: float, high: float) -> list[float]:
    """A few even steps of 1, 2 or 5 times a power of ten, which take in both ends and zero."""
    low, high = min(low, 0), max(high, 0)
    if high - low < 1e-12:
        return [0, 1]
    power = 10.0 ** math.floor(math.log10((high - low) / MOST_STEPS))
    step = next(power * factor for factor in (1, 2, 5, 10, 20) if MOST_STEPS * power * factor >= high - low)
    return [step * count for count in range(math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9) + 1)]


def short(value: float) -> str:
    size, suffix = next(
        (unit for unit in ((1e9, "G"), (1e6, "M"), (1e3, "k")) if abs(value) >= unit[0]), (1, "")
    )
    return f"{value / size:g}{suffix}".replace("-", "−")
