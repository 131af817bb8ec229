"""A run: one experiment between two resets."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from twodoors.domain.experiments import Spec
from twodoors.domain.time import SECOND
from twodoors.errors import InvalidError
from twodoors.policies import Agent, BoolArray, Feedback

Status = Literal["running", "paused", "concluded"]
PRIMARY = ""
"""How the ledger names the goal that steers, whatever the experiment calls it."""


@dataclass(frozen=True, eq=False)
class Run:
    """A run as it was at one revision. An arm is known by its position, which never changes."""

    id: int
    experiment_id: int
    number: int
    revision: int
    spec: Spec
    status: Status
    winner: int | None
    started_at: int
    ended_at: int | None

    @cached_property
    def arm_keys(self) -> list[str]:
        return [arm.key for arm in self.spec.arms]

    @property
    def winner_key(self) -> str | None:
        return None if self.winner is None else self.arm_keys[self.winner]

    @cached_property
    def in_service(self) -> tuple[int, ...]:
        """The arms that are not retired."""
        return tuple(position for position, arm in enumerate(self.spec.arms) if not arm.retired)

    @cached_property
    def window(self) -> int:
        return self.spec.reward.window_seconds * SECOND

    @cached_property
    def goals(self) -> dict[str, str]:
        """The ledger's name for each goal that a reward may name."""
        rules = self.spec.reward
        return ({rules.goal: PRIMARY} if rules.goal else {}) | {goal: goal for goal in rules.secondary_goals}

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {key: position for position, key in enumerate(self.arm_keys)}

    @cached_property
    def _in_service_mask(self) -> BoolArray:
        return np.array([not arm.retired for arm in self.spec.arms])

    def arm(self, key: str) -> int:
        try:
            return self._positions[key]
        except KeyError:
            raise InvalidError(
                "unknown_arm",
                f'Experiment "{self.spec.key}" has no arm "{key}". '
                f"List its arms with GET /experiments/{self.spec.key}.",
            ) from None

    def mask(self, arms: tuple[int, ...]) -> BoolArray:
        if arms is self.in_service:
            return self._in_service_mask
        mask = np.zeros(len(self.arm_keys), bool)
        mask[list(arms)] = True
        return mask

    def new_agent(self) -> Agent:
        rules = self.spec.reward
        feedback = Feedback(rules.type == "binary", float(rules.window_seconds), rules.missing == "zero")
        return Agent(self.spec.policy, feedback, self.arm_keys)
