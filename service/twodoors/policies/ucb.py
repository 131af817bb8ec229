"""Upper confidence bounds."""

import math
from typing import Literal

import numpy as np
from pydantic import Field

from twodoors.policies.base import BasePolicy, Floor
from twodoors.policies.chances import greedy
from twodoors.policies.evidence import Evidence, pooled_variance
from twodoors.stats.arrays import BoolArray, FloatArray


class Ucb(BasePolicy):
    """Serve the arm with the highest Q + c sqrt(ln t / N), untried arms first."""

    type: Literal["ucb"] = "ucb"
    c: float | None = Field(
        default=None,
        ge=0,
        le=1e12,
        description="How much doubt counts, in units of reward. Unset: the rewards' standard deviation.",
    )
    floor: Floor = 0.01

    def score(self, evidence: Evidence, rng: np.random.Generator, effort: float = 1) -> FloatArray:
        c = np.sqrt(pooled_variance(evidence.sums())) if self.c is None else self.c
        # By decisions served, not rewards heard, or an arm that nobody rates would take all the traffic.
        shown = evidence.served * evidence.attention()
        doubt = np.sqrt(math.log(evidence.decisions + 1) / np.maximum(shown, 1))
        return np.where(evidence.served > 0, evidence.means() + c * doubt, np.inf)

    def spread(
        self, scores: FloatArray, eligible: BoolArray, decisions: int, beaten: BoolArray | None
    ) -> FloatArray:
        return greedy(scores, eligible, self.floor)
