"""The gradient bandit."""

from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from twodoors.policies.base import BasePolicy, Floor
from twodoors.policies.chances import evenly
from twodoors.policies.evidence import Evidence, Lesson
from twodoors.stats.arrays import BoolArray, FloatArray


class Gradient(BasePolicy):
    """Draw from a softmax of preferences, which rise for arms that pay more than the average."""

    needs_vectors: ClassVar[bool] = True

    type: Literal["gradient"] = "gradient"
    step_size: float = Field(
        default=0.1, gt=0, le=1e6, description="How far one unit of reward moves a preference."
    )
    baseline: bool = Field(default=True, description="Whether rewards are measured against their mean.")
    floor: Floor = 0.01

    def score(self, evidence: Evidence, rng: np.random.Generator, effort: float = 1) -> FloatArray:
        return evidence.shared_notes

    def spread(
        self, scores: FloatArray, eligible: BoolArray, decisions: int, beaten: BoolArray | None
    ) -> FloatArray:
        preferences = np.where(eligible, scores, -np.inf)
        odds = np.exp(preferences - preferences.max(-1, keepdims=True))
        chances: FloatArray = odds * ((1 - self.floor) / odds.sum(-1, keepdims=True))
        return chances + evenly(eligible, self.floor)

    def learns(self) -> bool:
        return True

    def start_notes(self, evidence: Evidence) -> None:
        # Every lesson moves every preference, so they are stored together and not with their arms.
        evidence.shared_notes = np.zeros(evidence.shape, "<f8")

    def learn(self, evidence: Evidence, lesson: Lesson) -> None:
        assert lesson.vectors is not None
        arms = len(evidence.keys)
        runs = lesson.cells // arms
        surprise = lesson.change
        if self.baseline:
            # r minus the mean that includes r is (1 - 1/N) times r minus the mean before it. That form is
            # linear in r, so a decision and its reward can be applied apart.
            n = np.maximum(evidence.n.sum(-1).reshape(-1), 1)
            total = (evidence.n * evidence.q).sum(-1).reshape(-1) - np.bincount(runs, lesson.change, len(n))
            earlier = total / np.maximum(n - np.bincount(runs, lesson.observed, len(n)), 1)
            surprise = (1 - 1 / n)[runs] * (surprise - lesson.observed * earlier[runs])
        step = self.step_size * surprise
        evidence.shared_notes += evidence.per_arm(lesson.cells, step)
        if evidence.n.ndim == 1:
            evidence.shared_notes -= np.einsum("i,ia->a", step, lesson.vectors)
        else:
            every_cell = ((runs * arms)[:, None] + np.arange(arms)).ravel()
            evidence.shared_notes -= evidence.per_arm(every_cell, (step[:, None] * lesson.vectors).ravel())
