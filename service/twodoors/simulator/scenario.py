"""A description of traffic, and the ones that are built in."""

from typing import Annotated, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from twodoors.policies import Feedback
from twodoors.policies.features import Kind

HOUR = 3600
DAY = 24 * HOUR
MAX_ARMS = 1000
MAX_DAYS = 3653

Amount = Annotated[float, Field(ge=-1e9, le=1e9)]


class _Description(BaseModel):
    model_config = ConfigDict(frozen=True, strict=True, extra="forbid", allow_inf_nan=False)


class Arm(_Description):
    """With chance `rate`, a visitor pays one of `amounts`, skewed by `sigma`, plus `noise`."""

    key: str = Field(min_length=1, max_length=256)
    rate: float = Field(default=1.0, ge=0, le=1)
    amounts: list[Amount] = Field(default=[1.0], min_length=1, max_length=1000)
    sigma: float = Field(default=0.0, ge=0, le=5)
    noise: float = Field(default=0.0, ge=0, le=1e9)
    delay_hours: float = Field(default=0.0, ge=0, le=1e6)
    # What `rate` is multiplied by in a category, "device=phone", or at the top of a range, "cart".
    lifts: dict[str, Annotated[float, Field(ge=0, le=1000)]] = {}


class Range(_Description):
    low: Amount
    high: Amount


Categories = Annotated[list[str], Field(min_length=1, max_length=1000)]


class Scenario(_Description):
    """Arms, and the visitors who meet them."""

    name: str = "scenario"
    arms: list[Arm] = Field(min_length=2, max_length=MAX_ARMS)
    visitors: int = Field(default=100_000, ge=1, le=100_000_000)
    visitors_per_day: float = Field(default=10_000, ge=1, le=1e9)
    window_hours: float = Field(default=24, ge=1 / HOUR, le=366 * 24)
    reverse_at: float | None = Field(default=None, gt=0, lt=1)
    weekly: float = Field(default=0.0, ge=0, le=0.5)
    daily: float = Field(default=0.0, ge=0, le=0.5)
    spread: float = Field(default=0.0, ge=0, le=1e9)
    features: dict[str, Categories | Range] = Field(default={}, max_length=100)
    # What rates are multiplied by in each slot of a slate.
    slots: list[Annotated[float, Field(gt=0, le=1)]] = Field(default=[1.0], min_length=1, max_length=100)

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if self.visitors > MAX_DAYS * self.visitors_per_day:
            raise ValueError("That many visitors would take over ten years. Raise visitors_per_day.")
        seen = set()
        for key in self.keys:
            if key in seen:
                raise ValueError(f'Two arms are named "{key}". Give each its own key.')
            seen.add(key)
        if len(self.slots) > len(self.arms):
            raise ValueError("There are more slots than arms to fill them. Remove some slots.")
        liftable = {name for name, values in self.features.items() if isinstance(values, Range)}
        for name, values in self.features.items():
            liftable.update(f"{name}={value}" for value in values if isinstance(values, list))
        if unknown := sorted({name for arm in self.arms for name in arm.lifts} - liftable):
            raise ValueError(
                f'lifts names "{unknown[0]}", which is not in features. '
                "Write FEATURE=VALUE for a category, or FEATURE for a range."
            )
        return self

    @property
    def personal(self) -> bool:
        """Whether visitors have contexts or get slates, and so cannot all be drawn from one vector."""
        return bool(self.features) or self.slots != [1]

    @property
    def kinds(self) -> dict[str, Kind]:
        """The features, as a contextual policy declares them."""
        return {
            name: "numeric" if isinstance(of, Range) else "categorical" for name, of in self.features.items()
        }

    @property
    def keys(self) -> list[str]:
        return [arm.key for arm in self.arms]

    @property
    def feedback(self) -> Feedback:
        plain = all(arm.amounts == [1] and not arm.sigma and not arm.noise for arm in self.arms)
        return Feedback(plain and not self.spread, self.window_hours * HOUR, silence_is_zero=True)

    def time_of(self, visitor: int) -> float:
        """Seconds from the start until this visitor, counted from 0, arrives."""
        return visitor * DAY / self.visitors_per_day


def _three(*delay_hours: float) -> list[Arm]:
    return [
        Arm(key=key, rate=rate, delay_hours=delay)
        for key, rate, delay in zip("abc", (0.04, 0.05, 0.06), delay_hours or (0, 0, 0), strict=True)
    ]


def _numbered(rates: list[float]) -> list[Arm]:
    return [Arm(key=f"arm-{number}", rate=rate) for number, rate in enumerate(rates, 1)]


WEB = [
    Scenario(name="three", arms=_three()),
    Scenario(name="ten", arms=_numbered([*np.linspace(0.016, 0.022, 9).tolist(), 0.026])),
    Scenario(
        name="revenue",
        arms=[
            Arm(key=key, rate=rate, amounts=[order], sigma=1)
            for key, rate, order in (("a", 0.05, 40), ("b", 0.05, 50), ("c", 0.04, 75))
        ],
    ),
    Scenario(name="delay", arms=_three(12, 12, 12), window_hours=48),
    Scenario(name="slow-best", arms=_three(2, 2, 24), window_hours=72),
    Scenario(name="switch", arms=_three(), reverse_at=0.5),
    Scenario(name="weekly", arms=_three(), weekly=0.3, daily=0.15),
]
TWO_DOORS = Scenario(
    name="two-doors", arms=[Arm(key="A", amounts=[1, 3]), Arm(key="B", amounts=[0, 100])], visitors=1000
)
TESTBED = Scenario(
    name="testbed",
    arms=[Arm(key=f"arm-{number}", amounts=[0], noise=1) for number in range(1, 11)],
    visitors=1000,
    spread=1,
)
_VISITOR: dict[str, list[str] | Range] = {
    "device": ["phone", "tablet", "desktop"],
    "country": ["US", "DE", "FR", "JP", "BR"],
    "cart": Range(low=0, high=200),
    "visits": Range(low=1, high=30),
}
_SHELF = [1, 0.6, 0.4]
_TASTES: list[dict[str, float]] = [{}, {"device=phone": 2}, {"cart": 3}, {"country=DE": 3, "country=FR": 3}]
PERSONAL = [
    Scenario(
        name="segments",
        arms=[
            Arm(key=key, rate=rate, lifts=lifts)
            for key, rate, lifts in zip("abcd", (0.05, 0.04, 0.025, 0.03), _TASTES, strict=True)
        ],
        features=_VISITOR,
        visitors=30_000,
    ),
    Scenario(name="no-segments", arms=_three(), features=_VISITOR),
    Scenario(name="shelf", arms=_numbered([n / 100 for n in range(3, 11)]), slots=_SHELF, visitors=20_000),
    Scenario(
        name="personal-shelf",
        arms=[Arm(key=f"arm-{n + 1}", rate=(14 - n) / 200, lifts=_TASTES[n // 2]) for n in range(8)],
        features=_VISITOR,
        slots=_SHELF,
        visitors=20_000,
    ),
]
BUILT_IN = {scenario.name: scenario for scenario in (TWO_DOORS, TESTBED, *WEB, *PERSONAL)}
