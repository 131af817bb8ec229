"""The ten-armed testbed and the two doors, and the simulator's speed: python benchmarks/textbook.py

With MABWiser installed, its predict and partial_fit loop is timed on the same testbed.
"""

import importlib.util
import time

import numpy as np

from twodoors.policies import EpsilonGreedy, Gradient, Policy, Ucb
from twodoors.simulator.runner import Step, run
from twodoors.simulator.scenario import TESTBED, TWO_DOORS
from twodoors.simulator.world import World

RUNS = 2000
# Policy, shift of the true values, then the reward and percentage of best arms at step 1,000
# from an independent implementation, also over 2,000 runs.
FIGURES: list[tuple[Policy, float, float, float]] = [
    (EpsilonGreedy(epsilon=0), 0, 1.03, 36.7),
    (EpsilonGreedy(epsilon=0.01), 0, 1.33, 62.0),
    (EpsilonGreedy(epsilon=0.1), 0, 1.35, 79.6),
    (EpsilonGreedy(epsilon=0, initial_q=5, step_size=0.1), 0, 1.50, 86.6),
    (EpsilonGreedy(epsilon=0.1, step_size=0.1), 0, 1.34, 76.7),
    (Ucb(c=2, floor=0), 0, 1.51, 86.6),
    (Gradient(step_size=0.1, floor=0), 4, 5.51, 86.2),
    (Gradient(step_size=0.4, floor=0), 4, 5.44, 72.2),
    (Gradient(step_size=0.1, floor=0, baseline=False), 4, 5.22, 50.0),
    (Gradient(step_size=0.4, floor=0, baseline=False), 4, 4.81, 28.2),
]


def last_step(policy: Policy, shift: float, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Each run's last reward, and 100 where its last arm was the best."""
    arms = [arm.model_copy(update={"amounts": [shift]}) for arm in TESTBED.arms]
    last: list[Step] = []

    def keep(step: Step) -> None:
        last[:] = [step]

    run(World(TESTBED.model_copy(update={"arms": arms}), RUNS, rng), policy, rng, [keep])
    return last[0].rewards[:, 0], 100.0 * (last[0].arms[:, 0] == last[0].means.argmax(1))


def against(values: np.ndarray, expected: float) -> str:
    distance = (values.mean() - expected) / (values.std() * np.sqrt(2 / RUNS))
    return f"{values.mean():6.2f} ({expected:5.2f}, {distance:+.1f} s.e.)"


def mabwiser_step_seconds(rng: np.random.Generator, runs: int = 3) -> float:
    from mabwiser.mab import MAB, LearningPolicy

    start = time.process_time()
    for epsilon in (0, 0.01, 0.1) * runs:
        means = rng.normal(size=10)
        bandit = MAB(list(range(10)), LearningPolicy.EpsilonGreedy(epsilon))
        bandit.fit([], [])
        for _ in range(1000):
            arm = bandit.predict()
            bandit.partial_fit([arm], [means[arm] + rng.normal()])
    return (time.process_time() - start) / (3 * runs * 1000)


def main() -> None:
    rng, seconds = np.random.default_rng(0), []
    for policy, shift, reward, best in FIGURES:
        start = time.process_time()
        rewards, bests = last_step(policy, shift, rng)
        seconds.append(time.process_time() - start)
        print(f"reward {against(rewards, reward)}  best {against(bests, best)}  {policy}", flush=True)
    for epsilon in (0, 0.1):
        outcome = run(World(TWO_DOORS, 20_000, rng), EpsilonGreedy(epsilon=epsilon), rng)
        mean, on_a = outcome.rewards.mean() / 1000, outcome.allocation.mean[-1, 0]
        print(f"two doors, ε = {epsilon}: {mean:.1f} a step, door A has {on_a:.1%} at the end")
    ours = sum(seconds[:3]) / (3 * RUNS * 1000)
    print(f"three ε curves: {sum(seconds[:3]):.1f} s of CPU, {ours * 1e6:.2f} µs a step")
    if importlib.util.find_spec("mabwiser"):
        theirs = mabwiser_step_seconds(rng)
        print(f"MABWiser: {theirs * 1e6:.0f} µs a step, {theirs / ours:.0f} times as long")


if __name__ == "__main__":
    main()
