"""Reward a learning target's own decisions from the part of the log that has passed.

A target that heard only the rows where it agreed with the log would learn many times slower than it does
live, and look worse than it is. So each of its draws borrows a past row of the same arm and slot.
"""

import math
from array import array
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from twodoors.evaluation.log import Log
from twodoors.policies import Agent, FloatArray, IntArray, Served


class _Stock:
    """The past rows of one arm in one slot."""

    def __init__(self) -> None:
        self.rows, self.unused = array("q"), array("q")

    def add(self, row: int, copies: int) -> None:
        self.rows.extend([row] * copies)
        self.unused.extend([row] * copies)

    def borrow(self, draw: float) -> int | None:
        """The latest unused row, or else one of the newer half again, so that drift is followed."""
        if self.unused:
            return self.unused.pop()
        return self.rows[-1 - int(draw * (len(self.rows) + 1) / 2) % len(self.rows)] if self.rows else None


class Teacher:
    def __init__(self, log: Log, agent: Agent, rng: np.random.Generator) -> None:
        self._log, self._agent, self._rng = log, agent, rng
        self._stocks: defaultdict[tuple[int, int], _Stock] = defaultdict(_Stock)

    def repeated(self) -> float:
        """The share of the target's draws for which the log had no fresh row."""
        fresh = sum(len(stock.rows) - len(stock.unused) for stock in self._stocks.values())
        return 1 - fresh / len(self._log)

    def teach(self, rows: slice, logged: FloatArray | None, drawn: IntArray, chances: FloatArray) -> None:
        """Take in these rows, which have been scored, and count what the target drew for them."""
        log, agent = self._log, self._agent
        numbers, arms, slots = range(rows.start, rows.stop), drawn.tolist(), log.slots[rows].tolist()
        copies = self._copies(rows, logged)
        for row, arm, slot, count in zip(numbers, log.arms[rows].tolist(), slots, copies, strict=True):
            self._stocks[arm, slot].add(row, count)
        draws = self._rng.random(len(arms)).tolist()
        lent = [
            self._stocks[arm, slot].borrow(draw) for arm, slot, draw in zip(arms, slots, draws, strict=True)
        ]
        sources = [own if row is None else row for own, row in zip(numbers, lent, strict=True)]
        rewards = log.rewards[sources].tolist()

        def served(members: Sequence[int]) -> Served:
            return Served(
                [arms[member] for member in members],
                [slots[member] for member in members],
                [0.0] * len(members),
                [chances[member] for member in members] if agent.needs_vectors else None,
                [log.contexts[sources[m]] for m in members]
                if agent.needs_contexts and log.contexts
                else None,
            )

        agent.decided(0.0, served(range(len(arms))))
        if heard := [m for m, row in enumerate(lent) if row is not None and not math.isnan(rewards[m])]:
            agent.rewarded(0.0, served(heard), [None] * len(heard), [rewards[member] for member in heard])

    def _copies(self, rows: slice, logged: FloatArray | None) -> list[int]:
        """How often to stock each row.

        A logger that read the context showed each arm to the visitors whom it suits. A target that cannot
        read it would have shown the arm to all alike, so the visitors that the logger avoided count for more.
        """
        log, size = self._log, rows.stop - rows.start
        if logged is None or self._agent.needs_contexts:
            return [1] * size
        usual = np.nan_to_num(logged, posinf=0).mean(0)[log.arms[rows]]
        expected = np.minimum(usual / log.chances[rows], 100)
        copies: list[int] = (expected + self._rng.random(size)).astype(int).tolist()
        return copies
