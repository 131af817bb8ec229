"""A scenario's visitors, one by one."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from twodoors.policies import FloatArray
from twodoors.simulator.runner import step_sizes
from twodoors.simulator.world import World

_MOST_CELLS = 50_000


class Visitor(NamedTuple):
    """Arrays are by arm. Every response is drawn beforehand, so the order of replies cannot change one."""

    number: int
    rewards: FloatArray
    delays: FloatArray
    means: FloatArray
    best_mean: float


def visitors_of(world: World) -> Iterator[Visitor]:
    """The world has one run."""
    scenario, first = world.scenario, 0
    arms = np.arange(len(scenario.arms))
    most = _MOST_CELLS // len(arms)
    for step in step_sizes(scenario.visitors):
        time = scenario.time_of(first)
        means = world.means(time)[0]
        best = float(means.max())
        for start in range(0, step, most):
            size = min(most, step - start)
            rewards, delays = (
                drawn.reshape(size, -1) for drawn in world.respond(time, np.tile(arms, (1, size)))
            )
            for row in range(size):
                yield Visitor(first + start + row, rewards[row], delays[row], means, best)
        first += step
