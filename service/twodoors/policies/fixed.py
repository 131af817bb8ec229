"""The classic A/B test."""

from collections.abc import Sequence
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from twodoors.policies.base import BasePolicy
from twodoors.policies.evidence import Evidence
from twodoors.stats.arrays import BoolArray, FloatArray


class Fixed(BasePolicy):
    """Split traffic by set weights, whatever the rewards."""

    reuses_scores: ClassVar[bool] = True

    type: Literal["fixed"] = "fixed"
    weights: dict[str, Annotated[float, Field(ge=0, le=1e12)]] = Field(
        default={},
        description="Relative weights by arm key, even by default. An arm left out gets their average.",
    )

    @model_validator(mode="after")
    def _serves_something(self) -> Self:
        if self.weights and not any(self.weights.values()):
            raise ValueError("Every weight is 0. Give at least one arm a weight above 0.")
        return self

    def check_arms(self, keys: Sequence[str]) -> None:
        if unknown := sorted(self.weights.keys() - set(keys)):
            raise ValueError(f'weights names "{unknown[0]}", which is not an arm. Use the arms\' keys.')

    def score(self, evidence: Evidence, rng: np.random.Generator, effort: float = 1) -> FloatArray:
        average = sum(self.weights.values()) / len(self.weights) if self.weights else 1.0
        return np.broadcast_to([self.weights.get(key, average) for key in evidence.keys], evidence.shape)

    def spread(
        self, scores: FloatArray, eligible: BoolArray, decisions: int, beaten: BoolArray | None
    ) -> FloatArray:
        weights = scores * eligible
        weights = np.where(weights.any(-1, keepdims=True), weights, eligible)
        chances: FloatArray = weights / weights.sum(-1, keepdims=True)
        return chances
