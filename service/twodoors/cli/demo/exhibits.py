"""The demo's experiments. Their effects are larger than most real ones, so that verdicts take seconds."""

from dataclasses import dataclass
from typing import Any

from twodoors.policies import EpsilonGreedy, Fixed, Thompson
from twodoors.policies.base import BasePolicy
from twodoors.simulator.live.plan import Plan
from twodoors.simulator.scenario import DAY, HOUR, TWO_DOORS, Arm, Scenario

# The traffic ends here, which bounds the database of a demo that is left running.
_VISITORS = 300_000
_WAIT_SECONDS = 3


@dataclass(frozen=True, slots=True)
class Exhibit:
    key: str
    plan: Plan
    settings: dict[str, Any]


def _plan(arms: list[Arm], policy: BasePolicy, rate: float) -> Plan:
    """In real time: the scenario's visitors come as fast as they are sent."""
    scenario = Scenario(
        arms=arms, visitors=_VISITORS, visitors_per_day=rate * DAY, window_hours=_WAIT_SECONDS / HOUR
    )
    return Plan(scenario, policy, concurrency=2, batch=100, rate=rate, first_together=50)


def _converting(rates: dict[str, float], delay_seconds: float = 0) -> list[Arm]:
    return [Arm(key=key, rate=rate, delay_hours=delay_seconds / HOUR) for key, rate in rates.items()]


OPENING = Plan(TWO_DOORS.model_copy(update={"window_hours": 2}), EpsilonGreedy())
DOORS = Exhibit(
    "two-doors",
    _plan(TWO_DOORS.arms, OPENING.policy, 200),
    {"description": "Door A pays 1 or 3. Door B pays 0 or 100. Pure greed would mostly stay with A."},
)
OTHERS = (
    Exhibit(
        "checkout-button",
        _plan(
            _converting({"Continue": 0.08, "Buy now": 0.1, "Pay in one click": 0.15}),
            Thompson(prove=0.5),
            500,
        ),
        {"description": "Which label gets orders? Traffic moves to the best one while the proof builds up."},
    ),
    Exhibit(
        "welcome-email",
        _plan(
            _converting(
                {"Welcome": 0.2, "Your first steps": 0.23, "10% off today": 0.34, "Hello again": 0.17}, 1
            ),
            Thompson(prove=0.5),
            350,
        ),
        {"description": "Which subject line is opened? Rewards come late, and the policy allows for that."},
    ),
    Exhibit(
        "free-shipping",
        _plan(
            [
                Arm(key="Over $25", rate=0.2, amounts=[32], sigma=0.4),
                Arm(key="Over $50", rate=0.16, amounts=[56], sigma=0.4),
            ],
            Fixed(),
            300,
        ),
        {"description": "An even split, judged by revenue. The higher bar gets fewer, larger orders."},
    ),
    Exhibit(
        "logo-colour",
        _plan(_converting({"Navy": 0.1, "Teal": 0.1}), Fixed(), 400),
        {"description": "Both colours do equally well, and the verdict says so.", "margin": 0.04},
    ),
)
