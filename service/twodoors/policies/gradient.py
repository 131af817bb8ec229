"""The gradient bandit."""

from collections.abc import Iterable
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from twodoors.policies.arrays import Amount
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
        preferences, n = evidence.shared_notes, evidence.n
        if n.ndim == 1:
            before = float(n.dot(evidence.q) - lesson.change.sum()), float(lesson.observed.sum())
            step = self._steps(lesson, float(n.sum()), *before)
            np.add.at(preferences, lesson.cells, step)
            for vector, total in _by_vector(lesson.vectors, step.tolist()):
                # A vector logged before an arm was added is shorter.
                preferences[: len(vector)] -= total * vector
            return
        size, arms = n.shape
        runs = lesson.cells // arms
        earned = (n * evidence.q).sum(1) - np.bincount(runs, lesson.change, size)
        step = self._steps(
            lesson, n.sum(1)[runs], earned[runs], np.bincount(runs, lesson.observed, size)[runs]
        )
        every_cell = ((runs * arms)[:, None] + np.arange(arms)).ravel()
        preferences += evidence.per_arm(lesson.cells, step)
        preferences -= evidence.per_arm(every_cell, (step[:, None] * np.asarray(lesson.vectors)).ravel())

    def _steps(self, lesson: Lesson, n: Amount, earned: Amount, new: Amount) -> FloatArray:
        """Given the run's N, what it had earned before this lesson, and how much of N the lesson added."""
        if not self.baseline:
            return self.step_size * lesson.change
        # r minus the mean that includes r is (1 - 1/N) times r minus the mean before it. That form is
        # linear in r, so a decision and its reward can be applied apart.
        earlier = earned / (n - new + (n == new))
        return self.step_size * (1 - 1 / (n + (n == 0))) * (lesson.change - lesson.observed * earlier)


def _by_vector(vectors: Iterable[FloatArray], steps: list[float]) -> Iterable[tuple[FloatArray, float]]:
    """Add up the steps of decisions that share a vector, as a batch's mostly do."""
    totals: dict[int, tuple[FloatArray, float]] = {}
    for vector, step in zip(vectors, steps, strict=True):
        totals[id(vector)] = vector, totals.get(id(vector), (vector, 0.0))[1] + step
    return totals.values()
