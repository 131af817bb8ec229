"""The contextual policies: LinUCB and linear Thompson sampling."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field

from twodoors.errors import InvalidError
from twodoors.policies import features, regression
from twodoors.policies.base import BasePolicy, Floor
from twodoors.policies.chances import evenly, greedy, wins
from twodoors.policies.evidence import Evidence, Lesson, pooled_variance
from twodoors.policies.features import Context, Kind
from twodoors.policies.model import Model
from twodoors.policies.thompson import LEAST_SPREAD
from twodoors.stats.arrays import BoolArray, FloatArray, ratio

# A fit is kept until decisions or rewards have grown by this share, or by this many decisions.
_STALE, _STALE_DECISIONS = 0.05, 4096


class Linear(BasePolicy):
    """Expects of each arm a reward that is linear in the context."""

    needs_contexts: ClassVar[bool] = True

    features: dict[Annotated[str, Field(min_length=1, max_length=256, pattern=r"^[^\x00]*$")], Kind] = Field(
        min_length=1,
        max_length=100,
        description='The context fields to read, as in {"country": "categorical", "cart": "numeric"}.',
    )
    floor: Floor = 0.01

    @abstractmethod
    def _score_rows(self, evidence: Evidence, rows: FloatArray, rng: np.random.Generator) -> FloatArray:
        """Scores for each of these contexts, on the first axis."""

    def score(self, evidence: Evidence, rng: np.random.Generator, effort: float = 1) -> FloatArray:
        """Scores for a made-up sample of visitors."""
        return self._score_rows(evidence, _model(evidence).made_up_rows(rng), rng)

    def score_each(
        self, evidence: Evidence, contexts: Sequence[Context], rng: np.random.Generator
    ) -> FloatArray:
        return self._score_rows(evidence, _model(evidence).columns.rows(contexts), rng)

    def check_arms(self, keys: Sequence[str]) -> None:
        needed = 1 + sum(
            1 if kind == "numeric" else features.MIN_CATEGORIES for kind in self.features.values()
        )
        if needed > (limit := features.column_limit(len(keys))):
            raise ValueError(
                f"With {len(keys):,} arms a contextual policy has room for {limit - 1} columns, and these "
                f"features need {needed - 1}: one if numeric, {features.MIN_CATEGORIES} if categorical. "
                "Declare fewer features, or use fewer arms."
            )

    def check_context(self, context: Context) -> None:
        for name, kind in self.features.items():
            value = context.get(name)
            fits = features.is_number if kind == "numeric" else features.is_category
            if value is not None and not fits(value):
                wanted = "a number, unquoted" if kind == "numeric" else "text, a whole number or a boolean"
                raise InvalidError(
                    "bad_feature", f"context.{name} is declared {kind}. Send {wanted}, or leave it out."
                )

    def signature(self) -> str:
        # Both linear policies keep the same sums, so a change from one to the other loses nothing.
        return f"linear {sorted(self.features.items())}"

    def start_notes(self, evidence: Evidence) -> None:
        evidence.model = Model(self.features, evidence.n * evidence.attention(), evidence.n * evidence.q)

    def learns(self) -> bool:
        return True

    def learn(self, evidence: Evidence, lesson: Lesson) -> None:
        model = _model(evidence)
        rows = model.columns.rows(lesson.contexts or [{}] * len(lesson.cells), lesson.times)
        model.add(lesson.cells, rows, lesson.observed * lesson.attention, lesson.change)


class LinUcb(Linear):
    """Serve each visitor the arm whose reward, for that context, could plausibly be highest."""

    type: Literal["linucb"] = "linucb"
    alpha: float = Field(default=0.9, ge=0, le=100, description="Scales the doubt. Higher explores more.")

    def _score_rows(self, evidence: Evidence, rows: FloatArray, rng: np.random.Generator) -> FloatArray:
        fit = _fit(evidence)
        means, errors = fit.predict(rows)
        # With a constant factor, an arm that began unluckily would never be tried again.
        patience = math.sqrt(math.log(math.e + evidence.decisions / fit.weights.size))
        return means + self.alpha * patience * errors

    def spread(
        self, scores: FloatArray, eligible: BoolArray, decisions: int, beaten: BoolArray | None
    ) -> FloatArray:
        return greedy(scores, eligible, self.floor)


class LinearThompson(Linear):
    """Serve each visitor an arm about as often as it is likely to be the best for that context."""

    type: Literal["linear_thompson"] = "linear_thompson"
    alpha: float = Field(
        default=0.6, gt=0, le=100, description="Scales the doubt. 1 samples the plain posterior."
    )

    def _score_rows(self, evidence: Evidence, rows: FloatArray, rng: np.random.Generator) -> FloatArray:
        """Samples of every arm's mean, on the axis before the arms."""
        means, errors = _fit(evidence).predict(rows)
        arms = means.shape[1]
        luck = self.alpha * rng.standard_normal((max(min(320 // arms, 32), 4), arms))
        return means[:, None] + errors[:, None] * luck

    def spread(
        self, scores: FloatArray, eligible: BoolArray, decisions: int, beaten: BoolArray | None
    ) -> FloatArray:
        return evenly(eligible, self.floor) + (1 - self.floor) * wins(scores, eligible)


def _model(evidence: Evidence) -> Model:
    assert evidence.model is not None
    return evidence.model


def _fit(evidence: Evidence) -> regression.Fit:
    model, squares = _model(evidence), float(evidence.squares.sum())
    decisions, old_squares = model.fitted_at
    if (
        model.fit is None
        or evidence.decisions - decisions > min(_STALE * decisions, _STALE_DECISIONS)
        or abs(squares - old_squares) > _STALE * old_squares
    ):
        sums, columns = evidence.sums(), model.columns
        # An arm's decisions count only as far as their rewards have had time to come, and been looked at.
        grams = model.sums[:, :, 1:] * ratio(sums[0], model.sums[:, 0, 1])[:, None, None]
        variance, numeric = pooled_variance(sums).item(), columns.first_category - 1
        model.fit = regression.fit(
            grams, model.sums[:, :, 0], variance, columns.features, numeric, LEAST_SPREAD
        )
        model.fitted_at = (evidence.decisions, squares)
    return model.fit
