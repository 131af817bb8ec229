"""Runs with contexts or slates, where each visitor has chances of their own. Each run is an agent."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from twodoors.policies import Agent, BoolArray, Context, FloatArray, IntArray, Served
from twodoors.policies.base import BasePolicy
from twodoors.simulator.scenario import Scenario


class _Reward(NamedTuple):
    due: float
    amount: float
    arm: int
    slot: int
    time: float
    vector: FloatArray
    context: Context


class Ranker:
    """One run's agent, with its rewards in transit."""

    def __init__(self, policy: BasePolicy, scenario: Scenario) -> None:
        self._agent = Agent(policy, scenario.feedback, scenario.keys)
        self._eligible = np.ones(len(scenario.arms), bool)
        self._count = len(scenario.slots)
        self._transit: list[_Reward] = []

    def serve(
        self, now: float, rng: np.random.Generator, contexts: Sequence[Context], beaten: BoolArray | None
    ) -> tuple[IntArray, FloatArray]:
        """Take in the rewards now due, then give the arm and the vector of each visitor's slots in turn."""
        agent, count = self._agent, self._count
        if due := [reward for reward in self._transit if reward.due <= now]:
            self._transit = [reward for reward in self._transit if reward.due > now]
            _, amounts, *columns = zip(*due, strict=True)
            # Rewards without a delay arrived when they were sent, however long the step was.
            agent.rewarded(max(reward.due for reward in due), Served(*columns), [None] * len(due), amounts)
        size = len(contexts)
        draws = agent.draw(now, rng, size, self._eligible, count=count, contexts=contexts, beaten=beaten)
        arms, vectors = draws.arms.ravel(), draws.vectors[draws.vector.ravel()]
        served = Served(arms.tolist(), list(range(count)) * size, [now] * len(arms))
        if agent.needs_vectors:
            served.vectors = list(vectors)
        if agent.needs_contexts:
            served.contexts = [context for context in contexts for _ in range(count)]
        agent.decided(now, served)
        return arms, vectors

    def send(
        self,
        now: float,
        contexts: Sequence[Context],
        served: tuple[IntArray, FloatArray],
        rewards: FloatArray,
        delays: FloatArray,
    ) -> None:
        """Send the rewards of the latest decisions on their way. Visitors who pay nothing stay silent."""
        arms, vectors = served
        for at in np.flatnonzero(rewards).tolist():
            visitor, slot = divmod(at, self._count)
            due, amount, arm = now + delays.item(at), rewards.item(at), arms.item(at)
            self._transit.append(_Reward(due, amount, arm, slot, now, vectors[at].copy(), contexts[visitor]))
