"""Regret of each policy on the seven web scenarios: python benchmarks/regret.py [RUNS [POLICY ...]]"""

import sys

import numpy as np

from twodoors.policies import EpsilonGreedy
from twodoors.simulator.comparison import compare
from twodoors.simulator.runner import run
from twodoors.simulator.scenario import BUILT_IN, WEB
from twodoors.simulator.sources import parse_policy
from twodoors.simulator.world import World

POLICIES = (
    "fixed",
    "epsilon_greedy",
    "decaying_epsilon",
    "ucb",
    "gradient",
    "thompson",
    "thompson:textbook=true",
    "thompson:half_life=20000",
    "thompson:prove=0.2",
)
# The policies' constants were chosen on other seeds.
SEED = 2027


def regrets(text: str, runs: int) -> np.ndarray:
    """The mean and its standard error, by scenario."""
    found = [compare(web, {text: parse_policy(text, web)}, runs, SEED).summary(text) for web in WEB]
    return np.array([(summary["regret"], summary["regret_error"]) for summary in found]).T


def main(runs: int, policies: list[str]) -> None:
    print("| Policy |", " | ".join(web.name for web in WEB), "| Against baseline |")
    baseline = regrets("daily_baseline", runs)
    for text in ("daily_baseline", *policies):
        means, errors = baseline if text == "daily_baseline" else regrets(text, runs)
        ratio = np.exp(np.log(means / baseline[0]).mean())
        error = ratio * np.linalg.norm([errors / means, baseline[1] / baseline[0]]) / len(WEB)
        cells = " | ".join(f"{mean:,.0f}" for mean in means)
        print(f"| `{text}` | {cells} | {ratio:.3f} ± {error:.3f} |", flush=True)
    rng = np.random.default_rng(SEED)
    blind = run(World(BUILT_IN["slow-best"], runs, rng), EpsilonGreedy(), rng, delay_aware=False)
    print(f"epsilon_greedy on slow-best with pending decisions counted as 0: {blind.regrets.mean():.0f}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 400, sys.argv[2:] or list(POLICIES))
