"""A scenario's visitors, one by one."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from twodoors.policies import Context, FloatArray
from twodoors.simulator.runner import step_sizes
from twodoors.simulator.world import World

_MOST_CELLS = 50_000


class Visitor(NamedTuple):
    """Arrays are by slot and arm. Every response is drawn beforehand, so no order of replies changes one."""

    number: int
    context: Context
    rewards: FloatArray
    delays: FloatArray
    means: FloatArray
    best: float
    """What the best arms for this visitor would earn on average."""


def visitors_of(world: World) -> Iterator[Visitor]:
    """The world has one run."""
    scenario, first = world.scenario, 0
    slots = np.array(scenario.slots, float)[:, None]
    arms = np.arange(len(scenario.arms))
    for size in step_sizes(scenario.visitors, limit=max(_MOST_CELLS // (len(slots) * len(arms)), 1)):
        time, shape = scenario.time_of(first), (size, len(slots), len(arms))
        contexts, lifts = world.audience.arrive(size)
        cells = (np.broadcast_to(each, shape).reshape(1, -1) for each in (arms, lifts[:, None], slots))
        rewards, delays = (drawn.reshape(shape) for drawn in world.respond(time, *cells))
        means = world.lifted_means(time, lifts[None])[0]
        best = np.sort(means)[:, -len(slots) :] @ np.sort(scenario.slots)
        numbers = range(first, first + size)
        yield from map(Visitor, numbers, contexts, rewards, delays, means[:, None] * slots, best.tolist())
        first += size
