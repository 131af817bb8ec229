"""What a run has observed, in one table with a column for each arm."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from twodoors.policies import delays, slots
from twodoors.policies.arrays import Amount, At
from twodoors.policies.features import Context
from twodoors.policies.model import Model
from twodoors.stats.arrays import FloatArray, IntArray

_TOTALS = 4
_SLOTS = _TOTALS + delays.ROWS
# The rows that mean the same under every policy. The policy's own notes follow them.
COMMON_ROWS = _SLOTS + slots.ROWS


@dataclass(frozen=True, slots=True)
class Feedback:
    """How an experiment's rewards are read."""

    binary: bool
    window: float
    silence_is_zero: bool


class Lesson(NamedTuple):
    """Decisions or rewards one by one, for policies that learn from more than the totals."""

    cells: IntArray  # run * arms + arm
    observed: FloatArray  # 1 where the entry raised N
    change: FloatArray  # what it added to its decision's reward
    times: FloatArray  # when its decision was counted
    vectors: Sequence[FloatArray] | FloatArray | None = None
    contexts: Sequence[Context] | None = None
    attention: Amount = 1.0  # what its slot gets, where the first gets 1


class Evidence:
    """N, Q and the delay curves of each arm, for one run or for `runs` of them side by side."""

    def __init__(
        self, feedback: Feedback, keys: Sequence[str], note_rows: int = 0, runs: int | None = None
    ) -> None:
        self.feedback = feedback
        self.keys = tuple(keys)
        self.shape = (len(keys),) if runs is None else (runs, len(keys))
        self.table = np.zeros((COMMON_ROWS + note_rows, *self.shape), dtype="<f8")
        self.served: FloatArray = self.table[0]
        self.n: FloatArray = self.table[1]
        self.q: FloatArray = self.table[2]
        self.squares: FloatArray = self.table[3]
        self.delays = delays.Delays(self.table[_TOTALS:_SLOTS], feedback.window)
        self.slots = slots.Slots(self.table[_SLOTS:COMMON_ROWS], self.n, self.q, self.squares)
        self.notes = self.table[COMMON_ROWS:]
        self.shared_notes: FloatArray = np.zeros(0, "<f8")
        self.model: Model | None = None
        self.decisions = 0

    def count(self, at: At, decisions: Amount) -> None:
        """Count new decisions. Where silence means 0, each is an observation of 0 until it is rewarded."""
        self.served[at] += decisions
        if self.feedback.silence_is_zero:
            self._observe(at, decisions, 0.0)
            self.delays.enter(at, decisions)

    def credit(self, at: At, firsts: Amount, change: Amount, square_change: Amount) -> None:
        """Add rewards, of which `firsts` were the first of their decision."""
        self._observe(at, 0.0 if self.feedback.silence_is_zero else firsts, change)
        self.squares[at] += square_change

    def attention(self) -> Amount:
        """The attention that each arm's slots have had on average, where the first slot gets 1."""
        return self.slots.usual_attention() if self.slots.seen else 1.0

    def heard(self) -> FloatArray:
        """N, less the part of it whose rewards are still on their way, in units of the first slot."""
        if not (self.delays.seen or self.slots.seen):
            return self.n
        heard = self.n - self.delays.waiting(self.n) if self.delays.seen else self.n
        if self.slots.seen:
            heard = heard * self.slots.usual_attention()
        least = np.maximum(self.n * self.q, 1) if self.feedback.binary else 1
        return np.maximum(heard, np.minimum(least, self.n))

    def means(self) -> FloatArray:
        """What Q is expected to be once every window has closed, had the arm always ranked first."""
        if not (self.delays.seen or self.slots.seen):
            return self.q
        return self.q * (self.n / np.maximum(self.heard(), 1))

    def sums(self) -> FloatArray:
        """Observations heard, their sum and their sum of squares, stacked."""
        return np.array([self.heard(), self.n * self.q, self.squares])

    def per_arm(self, cells: IntArray, amounts: FloatArray | None = None) -> FloatArray:
        """Add up amounts, or count entries, by run and arm."""
        return np.bincount(cells, amounts, self.n.size).reshape(self.shape).astype(float, copy=False)

    def _observe(self, at: At, observations: Amount, total: Amount) -> None:
        """Q += (reward - Q) / N, for any number of observations at once."""
        self.n[at] += observations
        n = self.n[at]
        step = total - observations * self.q[at]
        step /= np.maximum(n, 1) if at is ... else n or 1
        self.q[at] += step


def pooled_variance(sums: FloatArray) -> FloatArray:
    """The variance of one reward over all arms together, or 1 until rewards have differed."""
    n, total, squares = sums.sum(-1, keepdims=True)
    n = np.maximum(n, 1)
    variance = squares / n - (total / n) ** 2
    return np.where(variance > 1e-14 * np.abs(squares / n) + 1e-100, variance, 1.0)


def mean_and_variance(sums: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Each arm's mean reward and its variance, which a lucky quiet spell cannot take below the pooled one."""
    n = np.maximum(sums[0], 1)
    mean = sums[1] / n
    return mean, np.maximum(sums[2] / n - mean**2, pooled_variance(sums))
