"""The ε policies: serve the best arm so far, except for a share ε of random draws."""

from abc import abstractmethod
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from twodoors.policies.base import BasePolicy, Share
from twodoors.policies.chances import greedy
from twodoors.policies.evidence import Evidence, Lesson
from twodoors.stats.arrays import BoolArray, FloatArray


class _Greedy(BasePolicy):
    initial_q: float = Field(
        default=0.0,
        ge=-1e12,
        le=1e12,
        description="The estimate of an untried arm. Set it high to have every arm tried early.",
    )
    step_size: float | None = Field(
        default=None,
        gt=0,
        le=1,
        description="A constant step, which follows drifting rewards. Unset, the estimate is the mean.",
    )

    @abstractmethod
    def epsilon_at(self, decisions: int) -> float: ...

    def score(self, evidence: Evidence, rng: np.random.Generator, effort: float = 1) -> FloatArray:
        if self.step_size is not None:
            learned, initial_weight, _ = evidence.notes
            estimates: FloatArray = learned + initial_weight * self.initial_q
            return estimates
        if self.initial_q:
            return np.where(evidence.n > 0, evidence.means(), self.initial_q)
        return evidence.means()

    def spread(
        self, scores: FloatArray, eligible: BoolArray, decisions: int, beaten: BoolArray | None
    ) -> FloatArray:
        return greedy(scores, eligible, self.epsilon_at(decisions))

    def learns(self) -> bool:
        return self.step_size is not None

    def note_rows(self) -> int:
        return 3 if self.learns() else 0

    def start_notes(self, evidence: Evidence) -> None:
        if self.step_size is not None:
            learned, initial_weight, step = evidence.notes
            learned[...] = evidence.means()
            initial_weight[...] = evidence.n == 0
            step[...] = self.step_size

    def learn(self, evidence: Evidence, lesson: Lesson) -> None:
        assert self.step_size is not None
        learned, initial_weight, step = evidence.notes
        observed = evidence.per_arm(lesson.cells, lesson.observed * lesson.attention)
        kept = (1 - self.step_size) ** observed
        # Observations that came together share the weight that they took from the old estimate.
        np.divide(1 - kept, observed, out=step, where=observed > 0)
        initial_weight *= kept
        learned *= kept
        learned += step * evidence.per_arm(lesson.cells, lesson.change)


class EpsilonGreedy(_Greedy):
    """Serve the arm with the best mean, and a random arm with chance ε."""

    type: Literal["epsilon_greedy"] = "epsilon_greedy"
    epsilon: Share = Field(default=0.1, description="The share drawn at random, the best arm included.")

    def epsilon_at(self, decisions: int) -> float:
        return self.epsilon


class DecayingEpsilon(_Greedy):
    """ε-greedy that explores less as decisions add up."""

    type: Literal["decaying_epsilon"] = "decaying_epsilon"
    start: Share = Field(default=1.0, description="ε at the first decision.")
    end: Share = Field(default=0.01, description="The ε that it falls to.")
    steps: int = Field(default=1000, ge=1, le=10**15, description="The schedule's length, in decisions.")
    schedule: Literal["linear", "exponential", "inverse"] = Field(
        default="inverse",
        description="`linear` reaches `end` at `steps`. `exponential` halves the distance to `end` every "
        "`steps`. `inverse` holds `start` for `steps`, then falls as steps / decisions.",
    )

    @model_validator(mode="after")
    def _falls(self) -> Self:
        if self.end > self.start:
            raise ValueError(f"end ({self.end}) is above start ({self.start}). Lower end or raise start.")
        return self

    def epsilon_at(self, decisions: int) -> float:
        elapsed = decisions / self.steps
        if self.schedule == "inverse":
            return max(self.end, self.start / max(elapsed, 1))
        left: float = max(1 - elapsed, 0) if self.schedule == "linear" else 0.5**elapsed
        return self.end + (self.start - self.end) * left
