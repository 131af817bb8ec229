"""Thompson sampling."""

from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from twodoors.policies import forgetting
from twodoors.policies.base import BasePolicy, Floor, Share
from twodoors.policies.chances import evenly, wins
from twodoors.policies.evidence import Evidence, mean_and_variance, pooled_variance
from twodoors.stats.arrays import BoolArray, FloatArray

# Arms are taken to differ by at least this share of their mean, however alike they have looked.
LEAST_SPREAD = 0.2
# Exact posterior sampling explores more than pays, and the floor already guards against locking in.
# So evidence counts up to half as much again, reaching half of that boost at this many decisions.
_BOOST, _BOOST_DECISIONS = 0.5, 1000


class Thompson(BasePolicy):
    """Serve each arm about as often as it is likely to be the best."""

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
    textbook: bool = Field(
        default=False,
        description="Sample the plain posterior: no prior from the other arms, no boost to the evidence, "
        "and no fresh start when the leading arm falls behind.",
    )

    @model_validator(mode="after")
    def _shares_fit(self) -> Self:
        if self.floor + self.prove > 1:
            raise ValueError("floor and prove add up to more than 1. Lower one of them.")
        return self

    def score(self, evidence: Evidence, rng: np.random.Generator, effort: float = 1) -> FloatArray:
        """Samples of every arm's mean, on the axis before the arms."""
        arms = len(evidence.keys)
        size = (*evidence.shape[:-1], max(int(effort * min(2048 // arms, 256)), 8), arms)
        sums = forgetting.remembered(evidence)[..., None, :]
        n, total = np.maximum(sums[0], 0), sums[1]
        if not self.textbook:
            centre, weight = _prior(sums)
            boost = 1 + _BOOST * evidence.decisions / (evidence.decisions + _BOOST_DECISIONS)
            n, total = boost * (n + weight), boost * (total + weight * centre)
        if evidence.feedback.binary:
            return rng.beta(1 + np.maximum(total, 0), 1 + np.maximum(n - total, 0), size)
        _, variance = mean_and_variance(sums)
        # Less than one observation is made up to one with the mean of all arms.
        overall = sums[1].sum(-1, keepdims=True) / np.maximum(sums[0].sum(-1, keepdims=True), 1)
        mean = (total + np.maximum(1 - n, 0) * overall) / np.maximum(n, 1)
        samples: FloatArray = mean + np.sqrt(variance / np.maximum(n, 1)) * rng.standard_normal(size)
        return samples

    def spread(
        self, scores: FloatArray, eligible: BoolArray, decisions: int, beaten: BoolArray | None
    ) -> FloatArray:
        chances = evenly(eligible, self.floor) + (1 - (self.floor + self.prove)) * wins(scores, eligible)
        if self.prove:
            open_arms = eligible if beaten is None else eligible & ~beaten
            chances += evenly(np.where(open_arms.any(-1, keepdims=True), open_arms, eligible), self.prove)
        return chances

    def note_rows(self) -> int:
        return forgetting.ROWS

    def start_notes(self, evidence: Evidence) -> None:
        forgetting.start(evidence)

    def review(self, evidence: Evidence, decided: int) -> bool:
        faded = self.half_life is not None and forgetting.fade(evidence, decided, self.half_life)
        watched = not self.textbook and forgetting.watch(evidence, decided)
        return faded or watched


def _prior(sums: FloatArray) -> tuple[FloatArray, FloatArray]:
    """What the arms together say of any one of them: a mean, and how many observations it is worth."""
    n = np.maximum(sums[0], 1e-9)
    means, variance = sums[1] / np.maximum(n, 1), pooled_variance(sums)
    noise, average_n = variance / n, n.mean(-1, keepdims=True)
    overall = (n * means).mean(-1, keepdims=True) / average_n
    least = (LEAST_SPREAD * overall) ** 2
    trust = 1 / (least + noise)
    trust /= trust.sum(-1, keepdims=True)
    centre = (trust * means).sum(-1, keepdims=True)
    trust *= trust
    between = (trust * ((means - centre) ** 2 - noise)).sum(-1, keepdims=True) / trust.sum(-1, keepdims=True)
    # It is never worth more than the average arm's own evidence.
    return centre, variance / np.maximum(np.maximum(between, least), variance / average_n)
