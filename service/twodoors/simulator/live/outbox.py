"""Rewards that visitors have earned and not yet sent."""

import heapq
import math
from collections import deque
from typing import NamedTuple


class Earned(NamedTuple):
    decision_id: str
    arm: str
    amount: float


class Outbox:
    """A reward is due by the scenario's clock, so as many visitors pass meanwhile as in the scenario.

    If the replay falls behind, it goes early instead of missing its window on the service's clock.
    """

    def __init__(self) -> None:
        self.hurried = 0
        self._held: set[Earned] = set()
        self._by_due: list[tuple[float, Earned]] = []
        self._by_deadline: deque[tuple[float, Earned]] = deque()

    def hold(self, reward: Earned, due: float, deadline: float) -> None:
        self._held.add(reward)
        heapq.heappush(self._by_due, (due, reward))
        self._by_deadline.append((deadline, reward))

    def take(self, scenario_time: float = math.inf, real_time: float = math.inf) -> list[Earned]:
        ready = []
        while self._by_due and self._by_due[0][0] <= scenario_time:
            ready += self._release(heapq.heappop(self._by_due)[1])
        due = len(ready)
        while self._by_deadline and self._by_deadline[0][0] <= real_time:
            ready += self._release(self._by_deadline.popleft()[1])
        self.hurried += len(ready) - due
        return ready

    def _release(self, reward: Earned) -> list[Earned]:
        released = [reward] if reward in self._held else []
        self._held.discard(reward)
        return released
