"""A comparison as one HTML page that needs no network and no script."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from twodoors.axes import round_values, short
from twodoors.policies import FloatArray
from twodoors.simulator.comparison import COLUMNS, Comparison
from twodoors.simulator.outcome import Estimate

_LEFT, _RIGHT, _TOP, _BOTTOM = 52, 456, 10, 240
_ARMS_DRAWN = 10


@dataclass(frozen=True, slots=True)
class _Line:
    label: str
    points: str
    band: str


@dataclass(frozen=True, slots=True)
class _Chart:
    lines: list[_Line]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]


def render(comparison: Comparison) -> str:
    outcomes, keys = comparison.outcomes, comparison.scenario.keys
    visitors = next(iter(outcomes.values())).visitors
    chart = partial(_chart, visitors, comparison.reach)
    drawn = sorted(comparison.true_means.argsort()[-_ARMS_DRAWN:])
    names = {arm: f"{keys[arm]} ({comparison.true_means[arm]:.3g})" for arm in drawn}
    allocations = {
        label: {
            name: Estimate(outcome.allocation.mean[:, arm], outcome.allocation.error[:, arm])
            for arm, name in names.items()
        }
        for label, outcome in outcomes.items()
    }
    templates = Environment(loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined)
    return templates.get_template("report.html").render(
        comparison=comparison,
        columns=COLUMNS,
        frame={"left": _LEFT, "right": _RIGHT, "bottom": _BOTTOM},
        arms_drawn=len(drawn),
        regret=chart({label: outcome.regret for label, outcome in outcomes.items()}, shares=False),
        best_share=chart({label: outcome.best_share for label, outcome in outcomes.items()}),
        allocations={label: chart(curves) for label, curves in allocations.items()},
    )


def _chart(
    visitors: Sequence[int], reach: float, curves: Mapping[str, Estimate], *, shares: bool = True
) -> _Chart:
    highest = max(float((curve.mean + reach * curve.error).max()) for curve in curves.values())
    across = np.array([value for value in round_values(0, visitors[-1]) if value <= visitors[-1]])
    up = np.linspace(0.0, 1.0, 5) if shares else np.array(round_values(0, highest))

    def x(values: FloatArray) -> FloatArray:
        return np.round(_LEFT + (_RIGHT - _LEFT) * values / visitors[-1], 1)

    def y(values: FloatArray) -> FloatArray:
        return np.round(_BOTTOM - (_BOTTOM - _TOP) * np.clip(values / float(up[-1]), 0, 1), 1)

    def points(values: FloatArray) -> list[str]:
        return [f"{left},{top}" for left, top in zip(x(np.array(visitors)), y(values), strict=True)]

    lines = []
    for label, curve in curves.items():
        band = points(curve.mean + reach * curve.error) + points(curve.mean - reach * curve.error)[::-1]
        lines.append(_Line(label, " ".join(points(curve.mean)), " ".join(band)))
    y_labels = [f"{value:.0%}" if shares else short(value) for value in up]
    x_ticks = list(zip(x(across).tolist(), map(short, across), strict=True))
    return _Chart(lines, x_ticks, list(zip(y(up).tolist(), y_labels, strict=True)))
