"""How a scenario's visitors respond. It knows nothing of policies, so any runner can drive it."""

import math

import numpy as np

from twodoors.policies import FloatArray, IntArray
from twodoors.simulator.audience import Audience
from twodoors.simulator.scenario import DAY, HOUR, Scenario


class World:
    """`runs` independent copies of a scenario. Times are seconds from its start."""

    def __init__(self, scenario: Scenario, runs: int, rng: np.random.Generator) -> None:
        arms = scenario.arms
        self.scenario = scenario
        self.runs = runs
        self.rates = np.tile([arm.rate for arm in arms], (runs, 1))
        self.audience = Audience(scenario, rng)
        self._rng = rng
        self._shifts = rng.normal(0, scenario.spread, self.rates.shape)
        if len({arm.model_dump_json(exclude={"key"}) for arm in arms}) == 1:
            # Such arms are interchangeable, and in order their shares can be averaged over the runs.
            self._shifts.sort()
        self._mean_amounts = self._shifts + [np.mean(arm.amounts) for arm in arms]
        self._amounts = np.concatenate([arm.amounts for arm in arms])
        self._choices = np.array([len(arm.amounts) for arm in arms])
        self._first_choice = self._choices.cumsum() - self._choices
        self._sigmas = np.array([arm.sigma for arm in arms])
        self._noises = np.array([arm.noise for arm in arms])
        self._delays = np.array([arm.delay_hours * HOUR for arm in arms])
        self._binary = scenario.feedback.binary

    def usual_means(self) -> FloatArray:
        """`means` before any reversal, and without the seasons."""
        means: FloatArray = self.rates * self.audience.usual_lifts() * self._mean_amounts
        return means

    def means(self, time: float) -> FloatArray:
        """The true mean reward of each run's arms."""
        means: FloatArray = self._rates_at(time) * self._mean_amounts
        return means[:, ::-1] if self._reversed(time) else means

    def lifted_means(self, time: float, lifts: FloatArray) -> FloatArray:
        """`means` for each run's visitors, given their lifts by run, visitor and arm."""
        order = slice(None, None, -1 if self._reversed(time) else 1)
        rates, amounts = self._rates_at(time)[:, None, order], self._mean_amounts[:, None, order]
        means: FloatArray = np.minimum(rates * lifts, 1) * amounts
        return means

    def respond(
        self, time: float, arms: IntArray, lifts: FloatArray | None = None, attention: FloatArray | float = 1
    ) -> tuple[FloatArray, FloatArray]:
        """For the arms served, a row for each run: the eventual rewards, and the seconds that each takes."""
        if self._reversed(time):
            arms = len(self._choices) - 1 - arms
        cells = arms + np.arange(self.runs)[:, None] * len(self._choices)
        rates = self._rates_at(time).take(cells)
        if lifts is not None:
            rates = np.minimum(rates * lifts, 1) * attention
        paying = np.flatnonzero(self._rng.random(arms.shape) < rates)
        paid_arms = arms.take(paying)
        rewards, delays = np.zeros(arms.shape), np.zeros(arms.shape)
        rewards.put(
            paying, 1 if self._binary else self._pay(paid_arms) + self._shifts.take(cells.take(paying))
        )
        if self._delays.any():
            delays.put(paying, self._wait(paid_arms))
        return rewards, delays

    def _reversed(self, time: float) -> bool:
        scenario = self.scenario
        share = scenario.reverse_at
        return share is not None and time >= scenario.time_of(round(share * scenario.visitors))

    def _rates_at(self, time: float) -> FloatArray:
        angle = 2 * math.pi * time / DAY
        season = 1 - self.scenario.weekly * math.cos(angle / 7) + self.scenario.daily * math.sin(angle)
        return self.rates if season == 1 else np.minimum(self.rates * season, 1)

    def _pay(self, arms: IntArray) -> FloatArray:
        rng, choice = self._rng, self._first_choice[arms]
        if len(self._amounts) > len(self._choices):
            choice = choice + rng.integers(self._choices[arms])
        amounts: FloatArray = self._amounts[choice]
        if self._sigmas.any():
            sigmas = self._sigmas[arms]
            amounts = amounts * rng.lognormal(-(sigmas**2) / 2, sigmas)
        if self._noises.any():
            amounts = amounts + self._noises[arms] * rng.standard_normal(len(arms))
        return amounts

    def _wait(self, arms: IntArray) -> FloatArray:
        """Exponential delays, conditioned on the window, so that an arm's rate is what can be observed."""
        means = self._delays[arms]
        inside = -np.expm1(-self.scenario.window_hours * HOUR / np.maximum(means, 1e-9))
        delays: FloatArray = -means * np.log1p(-inside * self._rng.random(len(arms)))
        return delays
