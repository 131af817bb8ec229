"""What contexts and slates cost and gain: python benchmarks/contextual.py irrelevant|slates|ties [RUNS]"""

import sys

import numpy as np

from twodoors.simulator.analyst import watch
from twodoors.simulator.comparison import compare
from twodoors.simulator.scenario import BUILT_IN, Arm, Scenario
from twodoors.simulator.sources import parse_policy
from twodoors.stats import NOBODY

# The policies' constants were chosen on other seeds.
SEED = 2027
CONTEXTUAL = ("linucb", "linear_thompson")
PLAIN = ("epsilon_greedy", "decaying_epsilon", "ucb", "gradient", "thompson")


def report(scenario: Scenario, text: str, runs: int) -> None:
    summary = compare(scenario, {text: parse_policy(text, scenario)}, runs, SEED).summary(text)
    print(
        f"{scenario.name:15} {text:17} regret {summary['regret']:.0f} ± {summary['regret_error']:.0f}, "
        f"best arm first at the end {summary['final_best_share']:.0%}",
        flush=True,
    )


def irrelevant(runs: int) -> None:
    """The arms of `three`, with four features that do not matter."""
    report(BUILT_IN["three"], "thompson", 10 * runs)
    for text in CONTEXTUAL:
        report(BUILT_IN["no-segments"], text, runs)


def slates(runs: int) -> None:
    for text in ("fixed", *PLAIN):
        report(BUILT_IN["shelf"], text, runs)
    for text in ("thompson", *CONTEXTUAL):
        report(BUILT_IN["personal-shelf"], text, runs)


def ties(runs: int) -> None:
    """False winners among three equal arms, looking every hour."""
    arms = [Arm(key=key, rate=0.1) for key in "abc"]
    tie = Scenario(arms=arms, visitors=10_000, visitors_per_day=2000, window_hours=1)
    features = {"features": BUILT_IN["no-segments"].features}
    cases = [("contexts", features, text) for text in CONTEXTUAL]
    cases += [("slates", {"slots": [1, 0.3]}, text) for text in ("epsilon_greedy", "thompson")]
    cases += [("both", features | {"slots": [1, 0.3]}, "linear_thompson")]
    for name, changes, text in cases:
        scenario = tie.model_copy(update=changes)
        analyst, _ = watch(scenario, parse_policy(text, scenario), runs, np.random.default_rng(SEED))
        verdict, z_test = ((call.arm != NOBODY).sum() for call in (analyst.verdict, analyst.z_test))
        print(f"{name:9} {text:17} verdict {verdict} of {runs}, z-test {z_test}", flush=True)


if __name__ == "__main__":
    {"irrelevant": irrelevant, "slates": slates, "ties": ties}[sys.argv[1]](
        int(sys.argv[2]) if sys.argv[2:] else 20
    )
