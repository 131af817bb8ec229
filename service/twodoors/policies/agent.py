"""One run's policy and evidence, as the service uses and stores them."""

import struct
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from twodoors.policies.base import BasePolicy
from twodoors.policies.chances import sample
from twodoors.policies.evidence import COMMON_ROWS, Feedback, Lesson
from twodoors.policies.features import Context
from twodoors.policies.linear import Linear
from twodoors.stats.arrays import BoolArray, FloatArray, IntArray

# Dear scores are reused until this many decisions and rewards, or 1% of all decisions, have come since.
_REUSE = 128
_STATS_EFFORT = 16
_TOTALS = struct.Struct("<3d")


@dataclass(slots=True)
class Draws:
    """`arms[i, slot]` was drawn from the chances `vectors[vector[i, slot]]`."""

    arms: IntArray
    vectors: FloatArray
    vector: IntArray


@dataclass(slots=True)
class Served:
    """Counted decisions. Vectors and contexts are given only to an agent that needs them."""

    arms: Sequence[int]
    slots: Sequence[int]
    times: Sequence[float]
    vectors: Sequence[FloatArray] | None = None
    contexts: Sequence[Context] | None = None


class Agent:
    """Everything that one run has learned."""

    def __init__(self, policy: BasePolicy, feedback: Feedback, arms: Sequence[str]) -> None:
        self.policy = policy
        self.needs_vectors = policy.needs_vectors
        self.needs_contexts = policy.needs_contexts
        self._linear = policy if isinstance(policy, Linear) else None
        self._learns = policy.learns()
        self._evidence = policy.new_evidence(feedback, arms)
        self._author = zlib.crc32(policy.signature().encode()).to_bytes(4, "little")
        self._changed = set(range(len(arms)))
        self._scores: FloatArray | None = None
        self._reuses_left = 0

    def totals(self) -> list[tuple[int, int, float]]:
        """Each arm's counted decisions, N and Q."""
        return [(int(served), int(n), q) for served, n, q in self._evidence.table[:3].T.tolist()]

    def epsilon(self) -> float | None:
        return self.policy.epsilon_at(self._evidence.decisions)

    def chances(
        self, now: float, rng: np.random.Generator, eligible: BoolArray, beaten: BoolArray | None = None
    ) -> FloatArray:
        """Each arm's chance of being drawn next, on average over the visitors."""
        if not eligible.any():
            return np.zeros(len(eligible))
        self._advance(now)
        scores = self.policy.score(self._evidence, rng, _STATS_EFFORT)
        chances = self.policy.spread(scores, eligible, self._evidence.decisions, beaten)
        return chances.mean(0) if self._linear else chances

    def draw(
        self,
        now: float,
        rng: np.random.Generator,
        size: int,
        eligible: BoolArray,
        *,
        count: int = 1,
        contexts: Sequence[Context] | None = None,
        beaten: BoolArray | None = None,
    ) -> Draws:
        """Draw `count` distinct arms for each of `size` requests. Nothing is learned."""
        self._advance(now)
        decisions, vector = self._evidence.decisions, np.zeros((size, count), np.intp)
        if self._linear:
            scores = self._linear.score_each(self._evidence, contexts or [{}] * size, rng)
            first = self.policy.spread(scores, eligible, decisions, beaten)
            arms, vector[:, 0] = sample(first, 1, rng), np.arange(size)
        else:
            scores = self._score(rng)
            first = self.policy.spread(scores, eligible, decisions, beaten)[None]
            arms = sample(first[0], size, rng)[:, None]
        if count == 1:
            return Draws(arms, first, vector)
        slots, vectors = [arms], [first]
        left, requests = np.tile(eligible, (size, 1)), np.arange(size)
        for slot in range(1, count):
            left[requests, slots[-1][:, 0]] = False
            vectors.append(self.policy.spread(scores, left, decisions, beaten))
            slots.append(sample(vectors[-1], 1, rng))
            vector[:, slot] = len(first) + (slot - 1) * size + requests
        return Draws(np.hstack(slots), np.vstack(vectors), vector)

    def decided(self, now: float, served: Served) -> None:
        """Count these decisions."""
        evidence, size = self._evidence, len(served.arms)
        self._advance(now)
        counts: dict[int, float] = {}
        for arm in served.arms:
            counts[arm] = counts.get(arm, 0.0) + 1
        for arm, decisions in counts.items():
            evidence.count(arm, decisions)
        evidence.decisions += size
        self._changed.update(counts)
        self._reuses_left -= size
        if evidence.model and served.contexts:
            # A slate's context is met once.
            met = [context for context, slot in zip(served.contexts, served.slots, strict=True) if not slot]
            if evidence.model.meet(met, min(served.times)):
                self._changed.update(range(len(evidence.keys)))
        if (self._learns or any(served.slots)) and evidence.feedback.silence_is_zero:
            self._learn(served, np.ones(size), np.zeros(size))
        if self.policy.review(evidence, size):
            self._changed.update(range(len(evidence.keys)))

    def rewarded(
        self, now: float, served: Served, before: Sequence[float | None], after: Sequence[float]
    ) -> None:
        """Move each decision's reward from `before`, which is None for its first, to `after`."""
        evidence = self._evidence
        silence_is_zero = evidence.feedback.silence_is_zero
        groups: dict[tuple[int, int], list[float]] = {}
        for arm, time, earlier, new in zip(served.arms, served.times, before, after, strict=True):
            old = earlier or 0.0
            sums = groups.setdefault((arm, evidence.delays.age_bin(now - time)), [0.0, 0.0, 0.0, 0.0])
            sums[0] += earlier is None
            sums[1] += new - old
            sums[2] += new * new - old * old
            sums[3] += abs(new - old)
        for (arm, age_bin), (firsts, change, square_change, size) in groups.items():
            evidence.credit(arm, firsts, change, square_change)
            if silence_is_zero and size:
                evidence.delays.arrive(age_bin, arm, size)
            self._changed.add(arm)
        self._reuses_left -= len(after)
        if self._learns or any(served.slots):
            observed = np.array([old is None and not silence_is_zero for old in before], float)
            self._learn(served, observed, np.subtract(after, [old or 0.0 for old in before]))

    def dump(self) -> tuple[bytes, list[tuple[int, int, int, float, bytes]]]:
        """The shared state, and (arm, served, N, Q, state) of each arm changed since it was last stored."""
        arms = []
        for arm in sorted(self._changed):
            state = self._state(arm)
            served, n, q = _TOTALS.unpack_from(state)
            arms.append((arm, int(served), int(n), q, state))
        self._changed.clear()
        return self._shared(), arms

    def load(self, shared: bytes, arms: Iterable[tuple[int, bytes]]) -> None:
        """Overwrite the shared state and these arms. State stored under another policy keeps its numbers."""
        evidence = self._evidence
        same_author = shared[:4] == self._author
        rows = len(evidence.table) if same_author else COMMON_ROWS
        states = dict(arms)
        for arm, state in states.items():
            evidence.table[:rows, arm] = np.frombuffer(state, "<f8", rows)
        loaded = list(states)
        if loaded:
            evidence.delays.restored(np.array(loaded))
            evidence.slots.restored(np.array(loaded))
        known, evidence.decisions = evidence.decisions, int(evidence.served.sum())
        self._reuses_left -= abs(evidence.decisions - known) + len(loaded)
        if same_author:
            if evidence.model:
                evidence.model.load(shared[4:], ((arm, state[8 * rows :]) for arm, state in states.items()))
            else:
                notes = np.frombuffer(shared, "<f8", offset=4)
                evidence.shared_notes[: len(notes)] = notes
            self._changed.difference_update(loaded)
        else:
            self.policy.start_notes(evidence)
            self._scores = None
            self._changed.update(range(len(evidence.keys)))

    def edited(self, policy: BasePolicy, arms: Sequence[str]) -> "Agent":
        """The same numbers under another policy, or with arms appended."""
        evidence = self._evidence
        agent = Agent(policy, evidence.feedback, arms)
        agent.load(self._shared(), enumerate(map(self._state, range(len(evidence.keys)))))
        agent._changed.update(range(len(arms)))
        return agent

    def _shared(self) -> bytes:
        model = self._evidence.model
        return self._author + (model.columns.dump() if model else self._evidence.shared_notes.tobytes())

    def _state(self, arm: int) -> bytes:
        state, model = self._evidence.table[:, arm].tobytes(), self._evidence.model
        return state + model.dump(arm) if model else state

    def _advance(self, now: float) -> None:
        delays = self._evidence.delays
        if delays.advance(now) and delays.seen:
            self._scores = None

    def _score(self, rng: np.random.Generator) -> FloatArray:
        if self._scores is None or self._reuses_left <= 0:
            self._scores = self.policy.score(self._evidence, rng)
            self._reuses_left = min(self._evidence.decisions // 100, _REUSE) * self.policy.reuses_scores
        return self._scores

    def _learn(self, served: Served, observed: FloatArray, change: FloatArray) -> None:
        slots = self._evidence.slots
        if ranked := any(served.slots):
            slots.add(served.arms, served.slots, observed, change)
        if not self._learns:
            return
        cells, times = np.array(served.arms, np.intp), np.array(served.times)
        attention = slots.attention(served.slots) if ranked else 1.0
        lesson = Lesson(cells, observed, change, times, served.vectors, served.contexts, attention)
        self.policy.learn(self._evidence, lesson)
