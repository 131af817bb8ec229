"""Someone who checks the verdict every hour, and the scenarios in which there is nothing to find."""

from collections import deque

import numpy as np

from twodoors.policies import BoolArray, IntArray
from twodoors.policies.base import BasePolicy
from twodoors.simulator.outcome import Outcome
from twodoors.simulator.runner import Step, run
from twodoors.simulator.scenario import HOUR, Arm, Scenario
from twodoors.simulator.world import World
from twodoors.stats import NOBODY, OverlapSums, Totals, beaten_soon, compare, winner
from twodoors.stats.arrays import ratio
from twodoors.stats.sample_ratio import mismatched
from twodoors.stats.sums import Moments

_Z_CRITICAL = 1.96
_Z_LEAST_DECISIONS = 100


class FirstCall:
    """The first winner named in each run, and after how many visitors, pending ones included."""

    def __init__(self, runs: int) -> None:
        self.arm = np.full(runs, NOBODY)
        self.visitors = np.full(runs, np.inf)

    def note(self, winners: IntArray, visitors: int) -> None:
        new = (self.arm == NOBODY) & (winners != NOBODY)
        self.arm[new], self.visitors[new] = winners[new], visitors


class Analyst:
    """An observer that settles decisions as their windows close, and tells the policy who is beaten."""

    def __init__(self, scenario: Scenario, runs: int) -> None:
        self.sums = OverlapSums.empty(len(scenario.arms), (runs,))
        self.verdict, self.z_test = FirstCall(runs), FirstCall(runs)
        self.saw_difference = np.zeros(runs, bool)
        self.saw_mismatch = np.zeros(runs, bool)
        self._scenario = scenario
        self._pending: deque[tuple[float, OverlapSums]] = deque()
        self._served = np.zeros((runs, len(scenario.arms)))
        self._next_look = HOUR

    def __call__(self, step: Step) -> BoolArray | None:
        now = self._scenario.time_of(step.visitors)
        batch = _sums_of(step)
        self._pending.append((now + self._scenario.window_hours * HOUR, batch))
        self._served += batch.totals.decisions
        if now < self._next_look:
            return None
        self._next_look = (int(now // HOUR) + 1) * HOUR
        while self._pending and self._pending[0][0] <= now:
            self.sums += self._pending.popleft()[1]
        intervals = compare(self.sums)
        self.verdict.note(winner(intervals), step.visitors)
        self.z_test.note(z_test_winner(self.sums.totals), step.visitors)
        self.saw_difference |= ((intervals.lower > 0) | (intervals.upper < 0)).any(axis=-1)
        self.saw_mismatch |= mismatched(self.sums).any(axis=-1)
        return beaten_soon(self.sums, self._served)


def _sums_of(step: Step) -> OverlapSums:
    if step.vectors.ndim == 2:
        return OverlapSums.of_batch(
            step.vectors, Totals.by_run(step.arms, step.rewards, step.vectors.shape[1])
        )
    each = np.arange(step.arms.shape[1])
    runs = [OverlapSums.fold(*run, each) for run in zip(step.arms, step.rewards, step.vectors, strict=True)]
    return OverlapSums(
        Totals._make(np.stack([run.totals for run in runs], 1)),
        np.stack([run.expected for run in runs]),
        np.stack([run.expected_variance for run in runs]),
        Moments._make(np.stack([run.moments for run in runs], 1)),
    )


def watch(
    scenario: Scenario, policy: BasePolicy, runs: int, rng: np.random.Generator
) -> tuple[Analyst, Outcome]:
    """Run a scenario to its end under an analyst's eyes."""
    analyst = Analyst(scenario, runs)
    return analyst, run(World(scenario, runs, rng), policy, rng, [analyst])


def z_test_winner(totals: Totals) -> IntArray:
    """The usual method, as a yardstick: the arm whose plain mean beats every other's at p < 0.05."""
    means = ratio(totals.total, totals.observed)
    noise = ratio(np.maximum(ratio(totals.squares, totals.observed) - means**2, 0), totals.observed)
    leader = means.argmax(axis=-1, keepdims=True)
    lead = np.take_along_axis(means, leader, -1) - means
    wins = lead > _Z_CRITICAL * np.sqrt(np.take_along_axis(noise, leader, -1) + noise)
    enough = totals.observed.min(axis=-1) >= _Z_LEAST_DECISIONS
    return np.where(enough & (wins.sum(axis=-1) == means.shape[-1] - 1), leader[..., 0], NOBODY)


def ties(arms: int, visitors: int = 100_000) -> list[Scenario]:
    """Arms of exactly equal worth. In the last two, the final arm earns it in another way."""

    def tie(name: str, usual: Arm, last: Arm | None = None, weekly: float = 0, hours: float = 1) -> Scenario:
        kinds = [*[usual] * (arms - 1), last or usual]
        named = [kind.model_copy(update={"key": f"arm-{number}"}) for number, kind in enumerate(kinds, 1)]
        return Scenario(name=name, arms=named, visitors=visitors, weekly=weekly, window_hours=hours)

    plain = Arm(key="plain", rate=0.05)
    quick, slow = Arm(key="quick", rate=0.05, delay_hours=2), Arm(key="slow", rate=0.05, delay_hours=24)
    small = Arm(key="small", rate=0.08, amounts=[40], sigma=1.5)
    large = Arm(key="large", rate=0.02, amounts=[160], sigma=1.5)
    return [
        tie("flat", plain),
        tie("weekly drift", plain, weekly=0.3),
        tie("unequal delays", quick, slow, hours=72),
        tie("skewed revenue", small, large),
    ]
