"""What every policy is: a frozen set of fields that turns evidence into each arm's chance."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Annotated, ClassVar

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from twodoors.policies.evidence import Evidence, Feedback, Lesson
from twodoors.policies.features import Context
from twodoors.stats.arrays import BoolArray, FloatArray

Share = Annotated[float, Field(ge=0, le=1)]
Floor = Annotated[
    Share, Field(description="The share of traffic spread evenly over all arms. The verdict needs some.")
]


class BasePolicy(BaseModel):
    """A policy scores the arms once a batch, then spreads the chances over whichever arms are eligible."""

    model_config = ConfigDict(frozen=True, strict=True, extra="forbid", allow_inf_nan=False)

    needs_vectors: ClassVar[bool] = False
    needs_contexts: ClassVar[bool] = False
    # Whether scoring is dear enough to reuse its result while the evidence has barely moved.
    reuses_scores: ClassVar[bool] = False

    type: str

    @abstractmethod
    def score(self, evidence: Evidence, rng: np.random.Generator, effort: float = 1) -> FloatArray:
        """Whatever `spread` needs. `effort` scales the number of random samples, if any are taken."""

    @abstractmethod
    def spread(
        self, scores: FloatArray, eligible: BoolArray, decisions: int, beaten: BoolArray | None
    ) -> FloatArray:
        """Each arm's chance: 0 unless eligible, and 1 in sum."""

    def check_arms(self, keys: Sequence[str]) -> None:
        """Raise ValueError if the policy does not fit these arms."""

    def check_context(self, context: Context) -> None:
        """Raise InvalidError if the policy cannot read this context."""

    def epsilon_at(self, decisions: int) -> float | None:
        return None

    def signature(self) -> str:
        """Stored notes mean something only to a policy with the same signature."""
        return f"{self.type} {self.note_rows()}"

    def note_rows(self) -> int:
        """How many numbers of its own the policy keeps for each arm, in `Evidence.notes`."""
        return 0

    def start_notes(self, evidence: Evidence) -> None:
        """Fill in the notes, for a new run or for one that another policy began."""

    def learns(self) -> bool:
        """Whether `learn` must be called."""
        return False

    def learn(self, evidence: Evidence, lesson: Lesson) -> None:
        """Update the notes of the lesson's arms, and the shared notes. The totals already include it."""

    def review(self, evidence: Evidence, decided: int) -> bool:
        """Revise every arm's notes now and then, after `decided` more decisions. Say if it did."""
        return False

    def new_evidence(self, feedback: Feedback, keys: Sequence[str], runs: int | None = None) -> Evidence:
        evidence = Evidence(feedback, keys, self.note_rows(), runs)
        self.start_notes(evidence)
        return evidence
