"""Walk a target through a log, noting what it would have done at each row.

Whatever is used at a row, the target's chances and the reward model alike, comes from earlier rows only. That
keeps each row's term unbiased even where the logged policy was itself learning.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from twodoors.evaluation.log import Log
from twodoors.evaluation.targets import Target
from twodoors.policies import Agent, BoolArray, Feedback, FloatArray, IntArray, Served
from twodoors.policies.chances import sample

# A batch's size, as a share of the rows before it and at most. A learner hears nothing within one.
_LEARNING_BATCH = 0.01, 64
_FIXED_BATCH = 0.25, 1024
# An arm's modelled reward leans on the mean of all arms as much as on this many rows of its own.
_BORROWED = 50


@dataclass(slots=True)
class Rerun:
    """Row by row. `outcomes` and the models hold two lines: the reward, and whether one was recorded."""

    outcomes: FloatArray
    # The target's chance of the logged arm, over the logged chance.
    weights: FloatArray
    # What the weight's square is on average, where the log has every arm's chance.
    squares: FloatArray
    # The target's chance of an arm that the logged policy could not have served.
    uncovered: FloatArray
    # Whether the target's own draw was the logged arm.
    matched: BoolArray
    model_of_logged: FloatArray
    model_of_target: FloatArray
    learned_from: int = 0


def rerun(log: Log, target: Target, rng: np.random.Generator, *, offered_only: bool) -> Rerun:
    count, width = len(log), len(log.keys)
    # Silence is ignored, since the target hears only those of its rewards that the log can supply.
    agent = Agent(target.over(log.keys), Feedback(log.binary, 1.0, silence_is_zero=False), log.keys)
    outcomes = np.stack([np.nan_to_num(log.rewards), log.rewarded])
    weights, squares, uncovered = np.zeros((3, count))
    run = Rerun(outcomes, weights, squares, uncovered, np.zeros(count, bool), *np.zeros((2, 2, count)))
    model, served = _Model(outcomes, width), np.bincount(log.arms, minlength=width) > 0
    ranks = target.learns or (target.arm is None and bool(getattr(target.policy, "weights", None)))
    for rows in _batches(count, *(_LEARNING_BATCH if target.learns else _FIXED_BATCH)):
        arms = log.arms[rows]
        logged = None if log.vectors is None else log.vectors.dense(rows, width)
        offered = np.broadcast_to(served, (len(arms), width)) if logged is None else logged > 0
        chances = _chances(agent, log, rows, offered if offered_only else None, rng, ranks=ranks)
        drawn = sample(chances, 1, rng)[:, 0]
        weights[rows] = chances[np.arange(len(arms)), arms] / log.chances[rows]
        uncovered[rows] = (chances * ~offered).sum(1)
        if logged is not None:
            squares[rows] = (chances**2 / np.where(offered, logged, np.inf)).sum(1)
        run.matched[rows] = drawn == arms
        means = model.means()
        run.model_of_logged[:, rows], run.model_of_target[:, rows] = means[:, arms], means @ chances.T
        model.add(arms, outcomes[:, rows])
        if target.learns:
            run.learned_from += _teach(agent, log, rows, chances, weights[rows], rng)
    return run


class _Model:
    """Each arm's mean outcome so far."""

    def __init__(self, outcomes: FloatArray, width: int) -> None:
        self._counts = np.full(width, float(_BORROWED))
        self._sums = np.outer(outcomes.mean(1), self._counts)

    def means(self) -> FloatArray:
        means: FloatArray = self._sums / self._counts
        return means

    def add(self, arms: IntArray, outcomes: FloatArray) -> None:
        np.add.at(self._counts, arms, 1.0)
        np.add.at(self._sums.T, arms, outcomes.T)


def _batches(count: int, share: float, largest: int) -> Iterator[slice]:
    start = 0
    while start < count:
        stop = min(start + min(int(start * share) + 1, largest), count)
        yield slice(start, stop)
        start = stop


def _chances(
    agent: Agent, log: Log, rows: slice, offered: BoolArray | None, rng: np.random.Generator, *, ranks: bool
) -> FloatArray:
    """The target's chances for each row's slot, after it has filled the earlier slots in its own way."""
    size, width = rows.stop - rows.start, len(log.keys)
    groups = [(np.ones(width, bool), np.arange(size))]
    if offered is not None:
        masks, group = np.unique(offered, axis=0, return_inverse=True)
        groups = [(mask, np.flatnonzero(group.ravel() == number)) for number, mask in enumerate(masks)]
    chances = np.empty((size, width))
    for eligible, members in groups:
        slots = np.minimum(log.slots[rows][members], eligible.sum() - 1) * ranks
        contexts = None
        if agent.needs_contexts and log.contexts is not None:
            contexts = [log.contexts[rows.start + member] for member in members.tolist()]
        draws = agent.draw(0.0, rng, len(members), eligible, count=int(slots.max()) + 1, contexts=contexts)
        chances[members] = draws.vectors[draws.vector[np.arange(len(members)), slots]]
    return chances


def _teach(
    agent: Agent, log: Log, rows: slice, chances: FloatArray, weights: FloatArray, rng: np.random.Generator
) -> int:
    """Let the target hear of each arm as often as it would serve it, or as the log did if that is less."""
    kept = np.flatnonzero(rng.random(len(weights)) < weights)
    if not len(kept):
        return 0

    def served(members: IntArray) -> Served:
        at = (rows.start + members).tolist()
        contexts = [log.contexts[row] for row in at] if agent.needs_contexts and log.contexts else None
        vectors = list(chances[members]) if agent.needs_vectors else None
        return Served(log.arms[at].tolist(), log.slots[at].tolist(), [0.0] * len(at), vectors, contexts)

    agent.decided(0.0, served(kept))
    heard = kept[~np.isnan(log.rewards[rows][kept])]
    if len(heard):
        agent.rewarded(0.0, served(heard), [None] * len(heard), log.rewards[rows][heard].tolist())
    return len(heard)
