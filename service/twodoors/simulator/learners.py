"""Many runs of one policy side by side, with their rewards in transit."""

from typing import NamedTuple

import numpy as np

from twodoors.policies import BoolArray, FloatArray, IntArray
from twodoors.policies.base import BasePolicy
from twodoors.policies.chances import sample
from twodoors.policies.evidence import Lesson
from twodoors.simulator.scenario import Scenario


class _Rewards(NamedTuple):
    cells: IntArray
    amounts: FloatArray
    decided: FloatArray
    delays: FloatArray
    vectors: FloatArray

    def only(self, marked: BoolArray) -> "_Rewards":
        return _Rewards._make(field[marked] for field in self)


class Learners:
    """The service's policy and evidence code with a leading axis of runs, where `Agent` has one run."""

    def __init__(self, policy: BasePolicy, scenario: Scenario, runs: int, *, delay_aware: bool) -> None:
        self.evidence = policy.new_evidence(scenario.feedback, scenario.keys, runs)
        self._policy = policy
        self._timed = delay_aware and any(arm.delay_hours for arm in scenario.arms)
        self._eligible = np.ones(len(scenario.arms), bool)
        self._first_cells = np.arange(runs)[:, None] * len(scenario.arms)
        self._transit: _Rewards | None = None

    def draw(
        self, now: float, rng: np.random.Generator, size: int, beaten: BoolArray | None, effort: float
    ) -> tuple[IntArray, FloatArray]:
        """Take in the rewards now due, then give each run's next `size` arms and their vector."""
        if self._timed:
            self.evidence.delays.advance(now)
        if self._transit is not None:
            due = self._transit.decided + self._transit.delays <= now
            self._credit(self._transit.only(due))
            self._transit = self._transit.only(~due)
        scores = self._policy.score(self.evidence, rng, effort)
        vectors = self._policy.spread(scores, self._eligible, self.evidence.decisions, beaten)
        return sample(vectors, size, rng), vectors

    def decided(self, now: float, arms: IntArray, vectors: FloatArray) -> FloatArray:
        """Count these decisions, and give their number by run and arm."""
        evidence, policy = self.evidence, self._policy
        cells = (self._first_cells + arms).ravel()
        counts = evidence.per_arm(cells)
        evidence.count(..., counts)
        evidence.decisions += arms.shape[1]
        if policy.learns():
            ones = np.ones(len(cells))
            policy.learn(evidence, Lesson(cells, ones, 0 * ones, now * ones, self._logged(vectors, cells)))
        policy.review(evidence, arms.shape[1])
        return counts

    def send(
        self, now: float, arms: IntArray, vectors: FloatArray, rewards: FloatArray, delays: FloatArray
    ) -> None:
        """Send the rewards of the latest decisions on their way. Visitors who pay nothing stay silent."""
        paid = rewards != 0
        cells = (self._first_cells + arms)[paid]
        sent = _Rewards(
            cells, rewards[paid], np.full(len(cells), now), delays[paid], self._logged(vectors, cells)
        )
        if self._transit is not None:
            self._transit = _Rewards._make(map(np.concatenate, zip(self._transit, sent, strict=True)))
        elif sent.delays.any():
            self._transit = sent
        else:
            self._credit(sent)

    def _logged(self, vectors: FloatArray, cells: IntArray) -> FloatArray:
        return vectors[cells // vectors.shape[1]] if self._policy.needs_vectors else np.empty((len(cells), 0))

    def _credit(self, rewards: _Rewards) -> None:
        evidence, cells, amounts = self.evidence, rewards.cells, rewards.amounts
        evidence.credit(..., 0.0, evidence.per_arm(cells, amounts), evidence.per_arm(cells, amounts**2))
        if self._timed:
            age_bins = evidence.delays.age_bins(rewards.delays)
            for age_bin in np.unique(age_bins).tolist():
                sizes = evidence.per_arm(cells, np.abs(amounts) * (age_bins == age_bin))
                evidence.delays.arrive(age_bin, ..., sizes)
        if self._policy.learns():
            self._policy.learn(
                evidence, Lesson(cells, 0 * amounts, amounts, rewards.decided, rewards.vectors)
            )
