"""Walk a target through a log, noting what it would have done at each row.

Whatever is used at a row, the target's chances and the reward model alike, comes from earlier rows only. That
keeps each row's term unbiased even where the logged policy was itself learning.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from twodoors.evaluation.log import Log
from twodoors.evaluation.targets import Target
from twodoors.evaluation.teacher import Teacher
from twodoors.policies import Agent, BoolArray, Context, Feedback, FloatArray, IntArray
from twodoors.policies.chances import sample

# A learner's early luck lasts, so it is run several times and its chances are averaged.
_RUNS = 5
# A batch's size, as a share of the rows before it and at most. A learner hears nothing within one.
_LEARNING_BATCH = 0.01, 64
_FIXED_BATCH = 0.25, 1024
# An arm's modelled reward leans on the mean of all arms as much as on this many rows of its own.
_BORROWED = 50


@dataclass(frozen=True, slots=True)
class Rerun:
    """Row by row. `outcomes` and `corrected` hold two lines: the reward, and whether one was recorded."""

    outcomes: FloatArray
    # The target's chance of the logged arm, over the logged chance.
    weights: FloatArray
    # What the weight's square is on average, where the log has every arm's chance.
    squares: FloatArray
    # The target's chance of an arm that the logged policy could not have served.
    uncovered: FloatArray
    # The share of runs in which the target's own draw was the logged arm.
    matched: FloatArray
    # The doubly robust terms: the model's outcome for the target, plus its weighted error on the logged arm.
    corrected: FloatArray
    # The variance between the values of a learner's runs.
    luck: float
    # How much more a learner may earn live, where every reward is fresh: its regret times the share repeated.
    handicap: float


def rerun(log: Log, target: Target, rng: np.random.Generator, *, offered_only: bool) -> Rerun:
    count, width = len(log), len(log.keys)
    # Silence is ignored, since a learner hears only those of its rewards that the log can supply.
    policy, feedback = target.over(log.keys), Feedback(log.binary, 1.0, silence_is_zero=False)
    agents = [Agent(policy, feedback, log.keys) for _ in range(_RUNS if target.learns else 1)]
    teachers = [Teacher(log, agent, rng) for agent in agents if target.learns]
    outcomes = np.stack([np.nan_to_num(log.rewards), log.rewarded])
    weights, squares, uncovered, matched = np.zeros((4, count))
    corrected, totals = np.zeros((2, count)), np.zeros((len(agents), 2))
    model, served = _Model(outcomes, width), np.bincount(log.arms, minlength=width) > 0
    shares = np.zeros(width)
    for rows in _batches(count, *(_LEARNING_BATCH if target.learns else _FIXED_BATCH)):
        arms = log.arms[rows]
        logged = None if log.vectors is None else log.vectors.dense(rows, width)
        offered = np.broadcast_to(served, (len(arms), width)) if logged is None else logged > 0
        groups = _groups(offered) if offered_only else [(np.ones(width, bool), np.arange(len(arms)))]
        slots = log.slots[rows] * target.ranks
        contexts = log.contexts[rows] if log.contexts and policy.needs_contexts else None
        runs = np.stack([_chances(agent, groups, slots, contexts, rng) for agent in agents])
        drawn = sample(runs.reshape(-1, width), 1, rng).reshape(len(agents), -1)
        run_weights = runs[:, np.arange(len(arms)), arms] / log.chances[rows]
        means, chances = model.means(), runs.mean(0)
        terms = means @ runs.transpose(0, 2, 1) + run_weights[:, None] * (outcomes[:, rows] - means[:, arms])
        totals += terms.sum(2)
        shares += chances.sum(0) / count
        weights[rows], corrected[:, rows] = run_weights.mean(0), terms.mean(0)
        uncovered[rows], matched[rows] = (chances * ~offered).sum(1), (drawn == arms).mean(0)
        if logged is not None:
            squares[rows] = (chances**2 / np.where(offered, logged, np.inf)).sum(1)
        model.add(arms, outcomes[:, rows])
        for number, teacher in enumerate(teachers):
            teacher.teach(rows, logged, drawn[number], runs[number])
    luck = handicap = 0.0
    if teachers:
        luck = float((totals[:, 0] / np.maximum(totals[:, 1], 1)).var(ddof=1))
        values = np.divide(*model.means())
        handicap = float((values.max() - shares @ values) * np.mean([each.repeated() for each in teachers]))
    return Rerun(outcomes, weights, squares, uncovered, matched, corrected, luck, handicap)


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


def _groups(offered: BoolArray) -> list[tuple[BoolArray, IntArray]]:
    """Each set of arms on offer, with the rows that offered it."""
    masks, group = np.unique(offered, axis=0, return_inverse=True)
    return [(mask, np.flatnonzero(group.ravel() == number)) for number, mask in enumerate(masks)]


def _chances(
    agent: Agent,
    groups: Sequence[tuple[BoolArray, IntArray]],
    slots: IntArray,
    contexts: Sequence[Context] | None,
    rng: np.random.Generator,
) -> FloatArray:
    """The target's chances for each row's slot, after it has filled the earlier slots in its own way."""
    chances = np.empty((len(slots), len(groups[0][0])))
    for eligible, members in groups:
        own = np.minimum(slots[members], eligible.sum() - 1)
        seen = contexts and [contexts[member] for member in members.tolist()]
        draws = agent.draw(0.0, rng, len(members), eligible, count=int(own.max()) + 1, contexts=seen)
        chances[members] = draws.vectors[draws.vector[np.arange(len(members)), own]]
    return chances
