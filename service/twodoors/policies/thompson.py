"""Thompson sampling."""

from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from twodoors.policies.arrays import BoolArray, FloatArray
from twodoors.policies.base import BasePolicy, Floor, Share
from twodoors.policies.chances import evenly, wins
from twodoors.policies.evidence import Evidence, pooled_variance


class Thompson(BasePolicy):
    """Serve each arm as often as it is likely to be the best."""

    reuses_scores: ClassVar[bool] = True

    type: Literal["thompson"] = "thompson"
    floor: Floor = 0.01
    prove: Share = Field(
        default=0.0,
        description="A share spread over the arms not yet shown to be beaten, for a quicker verdict.",
    )
    half_life: float | None = Field(
        default=None,
        ge=1,
        le=1e15,
        description="Evidence loses half its weight in this many decisions. Set it if rewards keep drifting.",
    )

    @model_validator(mode="after")
    def _shares_fit(self) -> Self:
        if self.floor + self.prove > 1:
            raise ValueError("floor and prove add up to more than 1. Lower one of them.")
        return self

    def score(self, evidence: Evidence, rng: np.random.Generator, effort: float = 1) -> FloatArray:
        """Samples of every arm's mean, on the axis before the arms."""
        sums = evidence.sums()
        n, total, squares = sums[..., None, :]
        arms = len(evidence.keys)
        size = (*evidence.shape[:-1], max(int(effort * min(2048 // arms, 256)), 8), arms)
        if evidence.feedback.binary:
            return rng.beta(1 + np.maximum(total, 0), 1 + np.maximum(n - total, 0), size)
        n = np.maximum(n, 1)
        variance = np.maximum(squares / n - (total / n) ** 2, pooled_variance(sums)[..., None])
        samples: FloatArray = total / n + np.sqrt(variance / n) * rng.standard_normal(size)
        return samples

    def spread(
        self, scores: FloatArray, eligible: BoolArray, decisions: int, beaten: BoolArray | None
    ) -> FloatArray:
        chances = evenly(eligible, self.floor) + (1 - self.floor - self.prove) * wins(scores, eligible)
        if self.prove:
            open_arms = eligible if beaten is None else eligible & ~beaten
            chances += evenly(np.where(open_arms.any(-1, keepdims=True), open_arms, eligible), self.prove)
        return chances
