"""Run a policy through a world in this process, on virtual time, with all runs at once."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from twodoors.policies import BoolArray, FloatArray, IntArray
from twodoors.policies.base import BasePolicy
from twodoors.simulator.learners import Learners
from twodoors.simulator.outcome import Outcome, Tally
from twodoors.simulator.world import World

_STEPS = 1000
_LARGEST_STEP = 5000


@dataclass(frozen=True, slots=True)
class Step:
    """Visitors who arrive together and are drawn from one vector, like a batch of the service."""

    time: float
    visitors: int  # so far in each run, these included
    arms: IntArray  # [runs, size]
    vectors: FloatArray  # [runs, arms]
    rewards: FloatArray  # [runs, size], what each decision is worth in the end
    delays: FloatArray  # [runs, size], in seconds
    means: FloatArray  # [runs, arms], the truth


# It may return the [runs, arms] mask of beaten arms, which then holds until it returns another.
Observer: TypeAlias = Callable[[Step], BoolArray | None]


def step_sizes(visitors: int) -> Iterator[int]:
    """Steps grow with the evidence, so that none holds more than 2% of the visitors before it."""
    largest, done = min(max(visitors // _STEPS, 1), _LARGEST_STEP), 0
    while done < visitors:
        size = min(max(done // 50, 1), largest, visitors - done)
        done += size
        yield size


def run(
    world: World,
    policy: BasePolicy,
    rng: np.random.Generator,
    observers: Sequence[Observer] = (),
    *,
    effort: float = 1 / 16,
    delay_aware: bool = True,
) -> Outcome:
    """Serve all of the scenario's visitors in each of the world's runs.

    `effort` is the share of the service's random samples behind a Thompson vector. Any number of them gives
    each arm the same chance on average, and fewer are quicker. Without `delay_aware`, pending counts as 0.
    """
    scenario = world.scenario
    learners = Learners(policy, scenario, world.runs, delay_aware=delay_aware)
    tally = Tally(scenario, world.runs)
    beaten, visitors = None, 0
    for size in step_sizes(scenario.visitors):
        now = scenario.time_of(visitors)
        visitors += size
        arms, vectors = learners.draw(now, rng, size, beaten, effort)
        counts = learners.decided(now, arms, vectors)
        rewards, delays = world.respond(now, arms)
        learners.send(now, arms, vectors, rewards, delays)
        step = Step(now, visitors, arms, vectors, rewards, delays, world.means(now))
        tally.add(visitors, counts, step.means, rewards.sum(1))
        for observer in observers:
            if (mask := observer(step)) is not None:
                beaten = mask
    return tally.outcome()
