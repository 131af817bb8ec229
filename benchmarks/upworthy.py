"""Clicks gained over an even split on real headline tests: python benchmarks/upworthy.py FILE

FILE has the columns test_id, arm, impressions and clicks. The figures in the docs are from the Upworthy
Research Archive (Matias, Munger, Aubin Le Quere and Ebersole, 2021; CC BY 4.0).

Each test is run again for as many visitors as it had. Observed rates overstate how far arms differ, so it
is also run with rates shrunk towards the test's mean by the share of their spread that is sampling noise.
"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np

from twodoors.policies import DecayingEpsilon, EpsilonGreedy, Gradient, Policy, Thompson, Ucb
from twodoors.simulator.runner import Step, run
from twodoors.simulator.scenario import Arm, Scenario
from twodoors.simulator.world import World
from twodoors.tabular import read_table

POLICIES: dict[str, Policy] = {
    "epsilon_greedy": EpsilonGreedy(),
    "decaying_epsilon": DecayingEpsilon(),
    "ucb": Ucb(),
    "gradient": Gradient(),
    "thompson:textbook=true": Thompson(textbook=True),
    "thompson": Thompson(),
}


def read_tests(path: Path) -> list[np.ndarray]:
    """Impressions and clicks as [2, tests, arms], in groups with the same arms and similar traffic."""
    tests, groups = defaultdict(list), defaultdict(list)
    for row in read_table(path, ["test_id", "impressions", "clicks"]):
        tests[row.text("test_id")].append((row.count("impressions"), row.count("clicks")))
    for arms in tests.values():
        if len(arms) > 1:
            groups[len(arms), sum(shown for shown, _ in arms) > 25_000].append(arms)
    return [np.array(group, float).transpose(2, 0, 1) for group in groups.values()]


def shrunk(impressions: np.ndarray, clicks: np.ndarray) -> np.ndarray:
    rates, mean = clicks / impressions, clicks.sum(1, keepdims=True) / impressions.sum(1, keepdims=True)
    noise = (mean * (1 - mean) / impressions).mean(1, keepdims=True)
    real_share = np.maximum(1 - noise / np.maximum(rates.var(1, ddof=1, keepdims=True), 1e-18), 0)
    return mean + np.sqrt(real_share) * (rates - mean)


def gains(policy: Policy, rates: np.ndarray, visitors: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Expected clicks above an even split, for each test."""
    arms = [Arm(key=str(arm)) for arm in range(rates.shape[1])]
    world = World(Scenario(arms=arms, visitors=int(visitors.max())), len(rates), rng)
    world.rates[:] = rates
    above_even, gained = rates - rates.mean(1, keepdims=True), np.zeros(len(rates))

    def add(step: Step) -> None:
        within = np.arange(step.visitors - step.arms.shape[1], step.visitors) < visitors[:, None]
        gained[:] += (np.take_along_axis(above_even, step.arms, 1) * within).sum(1)

    run(world, policy, rng, [add], effort=0)
    return gained


def main(path: Path) -> None:
    groups, rng = read_tests(path), np.random.default_rng(0)
    tests, (impressions, clicks) = sum(g.shape[1] for g in groups), sum(g.sum((1, 2)) for g in groups)
    print(f"{tests:,} tests, {impressions:,.0f} impressions, {clicks:,.0f} clicks")
    print("| Policy | Observed rates | Shrunk rates |")
    for label, policy in POLICIES.items():
        cells = []
        for truth in (lambda shown, clicked: clicked / shown, shrunk):
            gain = sum(gains(policy, truth(*group), group[0].sum(1), rng).sum() for group in groups)
            cells.append(f"{gain:+,.0f} ({gain / clicks:+.1%})")
        print(f"| `{label}` | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
