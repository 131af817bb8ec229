"""How a scenario is sent, and how its days become seconds."""

import math
from dataclasses import dataclass
from typing import Any

from twodoors.domain.experiments import MAX_WINDOW_SECONDS
from twodoors.errors import InvalidError
from twodoors.policies import Thompson, Ucb
from twodoors.policies.base import BasePolicy
from twodoors.simulator.daily_baseline import DailyBaseline
from twodoors.simulator.runner import step_sizes
from twodoors.simulator.scenario import DAY, HOUR, Scenario

# Visitors a second that one core of httpx keeps up with comfortably: for each one in a batch, and at most.
_RATE, _TOP_RATE = 250, 2500
_MOST_SENT_SINGLY, _BATCH = 10_000, 50
# Added to the compressed window, so that a reward due at its very end still has time to travel.
_SLACK_SECONDS = 2


@dataclass(frozen=True, slots=True)
class Plan:
    scenario: Scenario
    policy: BasePolicy
    seed: int = 0
    concurrency: int = 16
    batch: int | None = None
    """The most visitors in a request. Unset, short scenarios go one by one."""
    rate: float | None = None
    """New visitors a second. Unset, they come as fast as the service answers, unless the clock matters."""
    retries: float = 0.0
    """The chance that a request is sent a second time."""
    returning: float = 0.0
    """The chance that an earlier visitor comes back beside a new one."""
    first_together: int = 1
    """How many visitors may be in flight at the start. More than one blurs a learner's first steps."""

    def __post_init__(self) -> None:
        if isinstance(self.policy, DailyBaseline):
            raise InvalidError(
                "bad_policy", "The service does not offer daily_baseline. Leave out --url to simulate it."
            )
        if self.returning and self.slates:
            raise InvalidError(
                "bad_option", "Slates are not sticky, so every visit is a new one. Leave out --returning."
            )

    @property
    def slates(self) -> bool:
        return len(self.scenario.slots) > 1

    @property
    def batch_size(self) -> int:
        return self.batch or (1 if self.scenario.visitors <= _MOST_SENT_SINGLY else _BATCH)

    def most_together(self) -> int:
        """UCB gives visitors who come together one arm, so it gets no more of them than in process."""
        visitors = self.scenario.visitors
        return max(step_sizes(visitors)) if isinstance(self.policy, Ucb) else visitors

    @property
    def nominal_rate(self) -> float:
        return self.rate or min(_RATE * self.batch_size, _TOP_RATE)

    @property
    def pace(self) -> float | None:
        """The rate to hold. Only delays, and a policy that waits for windows to close, feel the clock."""
        delayed = any(arm.delay_hours for arm in self.scenario.arms)
        proving = isinstance(self.policy, Thompson) and self.policy.prove > 0
        return self.nominal_rate if self.rate or delayed or proving else None

    @property
    def compression(self) -> float:
        """The scenario's seconds in one real second."""
        return self.nominal_rate * DAY / self.scenario.visitors_per_day

    @property
    def longest_wait(self) -> float:
        """The scenario's window, in real seconds."""
        return min(self.scenario.window_hours * HOUR / self.compression, MAX_WINDOW_SECONDS - _SLACK_SECONDS)

    @property
    def window_seconds(self) -> int:
        return math.ceil(self.longest_wait) + _SLACK_SECONDS

    def settings(self) -> dict[str, Any]:
        """The experiment that stands for the scenario."""
        kind = "binary" if self.scenario.feedback.binary else "numeric"
        return {
            "policy": self.policy.model_dump(mode="json"),
            "sticky": not self.slates,
            "reward": {"type": kind, "window_seconds": self.window_seconds},
        }
