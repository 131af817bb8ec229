"""Several policies on the same scenario."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from twodoors.errors import InvalidError
from twodoors.policies import FloatArray, Thompson
from twodoors.policies.base import BasePolicy
from twodoors.simulator.analyst import Analyst
from twodoors.simulator.outcome import Estimate, Outcome
from twodoors.simulator.runner import Observer, run
from twodoors.simulator.scenario import DAY, Scenario
from twodoors.simulator.world import World

# Student's t at 97.5%, as a series in 1 / degrees of freedom. The last term makes it right at 1.
_T_SERIES = (1.960, 2.372, 2.823, 2.556, 1.590, 1.405)
COLUMNS = ("Policy", "Regret", "Unlucky run", "Gain over even split", "Reward a visitor", "Best arm at end")


@dataclass(frozen=True, slots=True)
class Comparison:
    """Policies and their outcomes, by the label that the user gave them."""

    scenario: Scenario
    runs: int
    seed: int
    true_means: FloatArray  # as at first, averaged over the runs
    policies: Mapping[str, BasePolicy]
    outcomes: Mapping[str, Outcome]

    @property
    def reach(self) -> float:
        """The standard errors in a 95% margin, which are more when the runs are few."""
        return float(np.polyval(_T_SERIES[::-1], 1 / max(self.runs - 1, 1)))

    def heading(self) -> str:
        scenario = self.scenario
        runs = "1 run" if self.runs == 1 else f"{self.runs:,} runs"
        return (
            f"{len(scenario.arms):,} arms, {scenario.visitors:,} visitors at "
            f"{scenario.visitors_per_day:,.0f} a day, {runs}, seed {self.seed}"
        )

    def summary(self, label: str) -> dict[str, float]:
        outcome = self.outcomes[label]
        regret = Estimate.over_runs(outcome.regrets)
        return {
            "regret": float(regret.mean),
            "regret_error": float(regret.error),
            "regret_p90": float(np.quantile(outcome.regrets, 0.9)),
            "gain": float(outcome.gains.mean()),
            "mean_reward": float(outcome.rewards.mean()) / self.scenario.visitors,
            "final_best_share": float(outcome.best_share.mean[-1]),
        }

    def rows(self) -> list[tuple[str, ...]]:
        """The cells under `COLUMNS`, least regret first."""
        rows: list[tuple[str, ...]] = []
        for label in sorted(self.outcomes, key=lambda label: self.outcomes[label].regrets.mean()):
            regret, error, unlucky, gain, reward, best = self.summary(label).values()
            digits = 0 if regret >= 100 else 1 if regret >= 1 else 3
            margin = f" ± {self.reach * error:,.{digits}f}" if self.runs > 1 else ""
            amounts = (f"{regret:,.{digits}f}{margin}", f"{unlucky:,.{digits}f}", f"{gain:+z,.{digits}f}")
            rows.append((label, *amounts, f"{reward:,.{4 if abs(reward) < 1 else 2}f}", f"{best:.1%}"))
        return rows

    def shares(self, label: str) -> FloatArray:
        return np.asarray(self.outcomes[label].served.mean(0) / self.scenario.visitors)

    def as_json(self) -> dict[str, Any]:
        return {
            "scenario": self.scenario.model_dump(),
            "runs": self.runs,
            "seed": self.seed,
            "results": [
                {
                    "label": label,
                    "policy": self.policies[label].model_dump(),
                    **self.summary(label),
                    "shares": dict(zip(self.scenario.keys, self.shares(label).tolist(), strict=True)),
                    "curves": {
                        "visitors": outcome.visitors,
                        "regret": outcome.regret.mean.tolist(),
                        "best_share": outcome.best_share.mean.tolist(),
                    },
                }
                for label, outcome in self.outcomes.items()
            ],
        }


def compare(
    scenario: Scenario,
    policies: Mapping[str, BasePolicy],
    runs: int | None = None,
    seed: int = 0,
    progress: Callable[[str], Observer] | None = None,
) -> Comparison:
    """Run each policy from the same seed, so that its figures do not depend on its company."""
    runs = _checked_runs(scenario, runs)
    outcomes = {}
    for label, policy in policies.items():
        world_rng, policy_rng = np.random.default_rng(seed).spawn(2)
        world = World(scenario, runs, world_rng)
        observers = [progress(label)] if progress else []
        if isinstance(policy, Thompson) and policy.prove:
            observers.append(Analyst(scenario, runs))
        outcomes[label] = run(world, policy, policy_rng, observers)
    return Comparison(scenario, runs, seed, world.usual_means().mean(0), policies, outcomes)


def _checked_runs(scenario: Scenario, runs: int | None) -> int:
    """By default, as many as take a few seconds. At most, as many as fit in memory and in minutes."""
    arms, days = len(scenario.arms), scenario.time_of(scenario.visitors) / DAY
    slowest_days = min(max(arm.delay_hours for arm in scenario.arms), scenario.window_hours) / 24
    in_transit = min(slowest_days, days) * scenario.visitors_per_day * max(arm.rate for arm in scenario.arms)
    most = int(min(1e9 / scenario.visitors, 1e5 / arms, 1e7 / max(in_transit, days * arms)))
    usual = min(2000, 20_000_000 // scenario.visitors, 20_000 // arms)
    if scenario.personal:
        # These are served visitor by visitor, which is far dearer.
        work = scenario.visitors * (len(scenario.slots) * (1 + arms / 50) + len(scenario.features) / 4)
        most, usual = min(most, int(1e8 / work), 500), min(int(600_000 / work), 10)
    if runs is None:
        runs = max(min(usual, most), 1)
    if runs > most:
        remedy = f"Use --runs {most} or fewer" if most else "Use fewer visitors, or shorter delays"
        raise InvalidError("too_large", f"This scenario is too large to simulate {runs:,} times. {remedy}.")
    return runs
