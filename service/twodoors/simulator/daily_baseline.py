"""A yardstick for regret: a bandit that is reweighted once a day, as warehouse-based tools do it."""

from typing import Literal

import numpy as np
from pydantic import Field

from twodoors.policies import BoolArray, FloatArray
from twodoors.policies.base import BasePolicy
from twodoors.policies.chances import wins
from twodoors.policies.evidence import Evidence, Lesson
from twodoors.simulator.scenario import DAY

_EXTRA_SHARE = 0.01


class DailyBaseline(BasePolicy):
    """An even first day, then Gaussian Thompson on the equally weighted daily means, plus 1% for each arm.

    Its notes are each day's count, sum and sum of squares. They grow with the run, so it cannot serve.
    """

    type: Literal["daily_baseline"] = "daily_baseline"
    samples: int = Field(default=500, ge=1, le=10_000)

    def note_rows(self) -> int:
        return 2

    def start_notes(self, evidence: Evidence) -> None:
        evidence.notes[0] = 1 / len(evidence.keys)
        evidence.shared_notes = np.zeros((0, 3, *evidence.shape))

    def learns(self) -> bool:
        return True

    def learn(self, evidence: Evidence, lesson: Lesson) -> None:
        days = (lesson.times // DAY).astype(int)
        for day in np.flatnonzero(np.bincount(days)).tolist():
            if missing := max(day + 1 - len(evidence.shared_notes), 0):
                new_days = np.zeros((missing, 3, *evidence.shape))
                evidence.shared_notes = np.concatenate([evidence.shared_notes, new_days])
            for row, amounts in enumerate((lesson.observed, lesson.change, lesson.change**2)):
                evidence.shared_notes[day, row] += evidence.per_arm(lesson.cells, amounts * (days == day))

    def score(self, evidence: Evidence, rng: np.random.Generator, effort: float = 1) -> FloatArray:
        weights: FloatArray = evidence.notes[0]
        days_used, days_over = evidence.notes[1], len(evidence.shared_notes) - 1
        if days_over > days_used.flat[0]:
            days_used[:] = days_over
            weights[:] = [self._reweigh(run, rng) for run in evidence.shared_notes[:-1].transpose(2, 1, 0, 3)]
        return weights

    def spread(
        self, scores: FloatArray, eligible: BoolArray, decisions: int, beaten: BoolArray | None
    ) -> FloatArray:
        weights = scores * eligible
        chances: FloatArray = weights / weights.sum(-1, keepdims=True)
        return chances

    def _reweigh(self, daily_sums: FloatArray, rng: np.random.Generator) -> FloatArray:
        counts, totals, squares = daily_sums
        days = np.maximum(np.count_nonzero(counts, axis=0), 1)
        counts = np.maximum(counts, 1)
        means = totals / counts
        variances = np.maximum(squares / counts - means**2, 0) / counts
        mean, deviation = means.sum(0) / days, np.sqrt(variances.sum(0)) / days
        samples = rng.normal(mean, deviation, (self.samples, len(mean)))
        return wins(samples, np.ones(len(mean), bool)) + _EXTRA_SHARE
