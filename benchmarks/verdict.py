"""How often the verdict names a false winner, and how soon it finds a true one.

python benchmarks/verdict.py [safety|skew|speed] [--runs 1000] [--seed 0]
"""

import argparse

import numpy as np

from twodoors.policies import EpsilonGreedy, Fixed, Thompson
from twodoors.policies.base import BasePolicy
from twodoors.simulator.analyst import ties, watch
from twodoors.simulator.daily_baseline import DailyBaseline
from twodoors.simulator.scenario import BUILT_IN, Arm, Scenario
from twodoors.stats import NOBODY

POLICIES: dict[str, BasePolicy] = {
    "fixed": Fixed(),
    "epsilon 0.1": EpsilonGreedy(),
    "thompson": Thompson(),
    "thompson, prove 0.24, floor 0.001": Thompson(prove=0.24, floor=0.001),
}


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*titles: str) -> None:
    print()
    row(*titles)
    row(*["---"] * len(titles))


def safety(runs: int, rng: np.random.Generator) -> None:
    header("Arms", "Traffic", "Policy", "False winner", "z-test", "Any false difference", "False mismatch")
    for arms in (2, 3):
        for scenario in ties(arms):
            for name, policy in POLICIES.items():
                analyst, _ = watch(scenario, policy, runs, rng)
                named = (call.arm != NOBODY for call in (analyst.verdict, analyst.z_test))
                errors = (*named, analyst.saw_difference, analyst.saw_mismatch)
                row(arms, scenario.name, name, *(f"{error.mean():.1%}" for error in errors))


def skew(runs: int, rng: np.random.Generator) -> None:
    shares = (0.5, 0.2, 0.05)
    header("Orders", *(f"{share:.0%} to the rare arm" for share in shares))
    for times, sigma in ((4, 1.5), (10, 1), (10, 0)):
        often = Arm(key="often", rate=0.08, amounts=[40], sigma=sigma)
        rare = Arm(key="rare", rate=0.08 / times, amounts=[40 * times], sigma=sigma)
        scenario = Scenario(arms=[often, rare], window_hours=1)
        splits = (Fixed(weights={"often": 1 - share, "rare": share}) for share in shares)
        calls = (watch(scenario, split, runs, rng)[0].verdict for split in splits)
        row(f"{times} times as large, σ = {sigma}", *(f"{(call.arm != NOBODY).mean():.1%}" for call in calls))


def speed(runs: int, rng: np.random.Generator) -> None:
    three = BUILT_IN["three"]
    baseline = watch(three, DailyBaseline(), runs, rng)[1].regrets.mean()
    print(f"\nThe daily baseline loses {baseline:.0f} conversions.")
    header("Window", "Policy", "Found", "Wrong", "Median visitors", "Regret", "Of the baseline's")
    policies = POLICIES | {"thompson, prove 0.2": Thompson(prove=0.2)}
    for hours in (1, 24):
        for name, policy in policies.items():
            analyst, outcome = watch(three.model_copy(update={"window_hours": hours}), policy, runs, rng)
            call, regrets = analyst.verdict, outcome.regrets
            right = call.arm == len(three.arms) - 1
            median = np.median(np.where(right, call.visitors, np.inf))
            row(
                f"{hours} h",
                name,
                f"{right.mean():.1%}",
                f"{(~right & (call.arm != NOBODY)).mean():.1%}",
                f"{median:,.0f}" if np.isfinite(median) else f"over {three.visitors:,}",
                f"{regrets.mean():.0f} ± {regrets.std() / np.sqrt(runs):.0f}",
                f"{regrets.mean() / baseline:.2f}",
            )


if __name__ == "__main__":
    tables = {"safety": safety, "skew": skew, "speed": speed}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", nargs="?", choices=tables)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for title, table in tables.items():
        if options.table in (None, title):
            table(options.runs, np.random.default_rng(options.seed))
