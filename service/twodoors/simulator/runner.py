"""Run a policy through a world in this process, on virtual time, with all runs at once."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

import numpy as np

from twodoors.policies import BoolArray, FloatArray, IntArray
from twodoors.policies.base import BasePolicy
from twodoors.simulator.learners import Learners
from twodoors.simulator.outcome import Outcome, Tally
from twodoors.simulator.personal import Ranker
from twodoors.simulator.world import World

_STEPS = 1000
# Each step of a personal scenario costs a call for every run, so there are fewer.
_PERSONAL_STEPS = 200
_PERSONAL_CELLS = 20_000
_LARGEST_STEP = 5000


@dataclass(frozen=True, slots=True)
class Step:
    """Visitors who arrive together and are drawn from the same evidence, like a batch of the service."""

    time: float
    visitors: int  # so far in each run, these included
    arms: IntArray  # [runs, size], where each slot of a slate is a decision
    vectors: FloatArray  # [runs, arms], or [runs, size, arms] in a personal scenario
    rewards: FloatArray  # [runs, size], what each decision is worth in the end
    delays: FloatArray  # [runs, size], in seconds
    means: FloatArray  # [runs, arms], the truth


# It may return the [runs, arms] mask of beaten arms, which then holds until it returns another.
Observer: TypeAlias = Callable[[Step], BoolArray | None]


def step_sizes(visitors: int, steps: int = _STEPS, limit: int = _LARGEST_STEP) -> Iterator[int]:
    """Steps grow with the evidence, so that none holds more than 2% of the visitors before it."""
    largest, done = min(max(visitors // steps, 1), limit), 0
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
    tally = Tally(scenario, world.runs)
    if scenario.personal:
        rankers = [Ranker(policy, scenario) for _ in range(world.runs)]
        limit = max(_PERSONAL_CELLS // (len(scenario.arms) * len(scenario.slots)), 1)
        sizes = step_sizes(scenario.visitors, _PERSONAL_STEPS, limit)
        serve = partial(_personal_step, world, rankers, tally, rng)
    else:
        learners = Learners(policy, scenario, world.runs, delay_aware=delay_aware)
        sizes, serve = step_sizes(scenario.visitors), partial(_step, world, learners, tally, rng, effort)
    beaten, visitors = None, 0
    for size in sizes:
        step = serve(visitors, size, beaten)
        visitors += size
        for observer in observers:
            if (mask := observer(step)) is not None:
                beaten = mask
    return tally.outcome()


def _step(
    world: World,
    learners: Learners,
    tally: Tally,
    rng: np.random.Generator,
    effort: float,
    done: int,
    size: int,
    beaten: BoolArray | None,
) -> Step:
    now = world.scenario.time_of(done)
    arms, vectors = learners.draw(now, rng, size, beaten, effort)
    counts = learners.decided(now, arms, vectors)
    rewards, delays = world.respond(now, arms)
    learners.send(now, arms, vectors, rewards, delays)
    step = Step(now, done + size, arms, vectors, rewards, delays, world.means(now))
    tally.add(step.visitors, counts, step.means, rewards.sum(1))
    return step


def _personal_step(
    world: World,
    rankers: Sequence[Ranker],
    tally: Tally,
    rng: np.random.Generator,
    done: int,
    size: int,
    beaten: BoolArray | None,
) -> Step:
    now, slots = world.scenario.time_of(done), np.array(world.scenario.slots, float)
    everyone, all_lifts = world.audience.arrive(world.runs * size)
    contexts = [everyone[start : start + size] for start in range(0, len(everyone), size)]
    served = [
        ranker.serve(now, rng, contexts[run], None if beaten is None else beaten[run])
        for run, ranker in enumerate(rankers)
    ]
    arms, vectors = map(np.stack, zip(*served, strict=True))
    slates, lifts = arms.reshape(world.runs, size, -1), all_lifts.reshape(world.runs, size, -1)
    met = np.take_along_axis(lifts, slates, -1).reshape(arms.shape)
    rewards, delays = world.respond(now, arms, met, np.tile(slots, size))
    for run, ranker in enumerate(rankers):
        ranker.send(now, contexts[run], served[run], rewards[run], delays[run])
    means = world.lifted_means(now, lifts)
    tally.add_slates(done + size, slates, means, slots, rewards.sum(1))
    return Step(now, done + size, arms, vectors, rewards, delays, means.mean(1))
