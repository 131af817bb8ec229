"""CPU time that a policy adds to one batch of the service: python benchmarks/policy_cost.py [POLICY ...]"""

import sys
import time
from collections.abc import Callable

import numpy as np

from twodoors.policies import (
    Agent,
    DecayingEpsilon,
    EpsilonGreedy,
    Feedback,
    Fixed,
    Gradient,
    LinearThompson,
    LinUcb,
    Policy,
    Served,
    Thompson,
    Ucb,
)

NOW = 1.8e9
DAY = 86_400


def microseconds(work: Callable[[], None], calls: int = 40) -> float:
    """The best of three rounds."""
    rounds = []
    for _ in range(3):
        start = time.process_time()
        for _ in range(calls):
            work()
        rounds.append(time.process_time() - start)
    return min(rounds) / calls * 1e6


def visitor(features: dict[str, str], rng: np.random.Generator) -> dict[str, object]:
    return {
        name: rng.random() if kind == "numeric" else f"v{rng.integers(5)}" for name, kind in features.items()
    }


def policies(arms: int) -> list[Policy]:
    """The contextual ones read 15 numbers and 5 categories of 5 values, or with many arms 3 and 2."""
    numbers, kinds = (15, 5) if arms == 10 else (3, 2)
    features = {f"number{i}": "numeric" for i in range(numbers)} | {
        f"kind{i}": "categorical" for i in range(kinds)
    }
    plain = [EpsilonGreedy(), DecayingEpsilon(), Fixed(), Ucb(), Gradient(), Thompson()]
    return [*plain, LinUcb(features=features), LinearThompson(features=features)]


def costs(policy: Policy, arms: int, delay: float) -> list[float]:
    rng = np.random.default_rng(0)
    agent = Agent(policy, Feedback(True, DAY, True), [str(arm) for arm in range(arms)])
    eligible = np.ones(arms, bool)
    visitors = [visitor(policy.features, rng) for _ in range(500)] if policy.needs_contexts else []

    def choose(size: int, count: int = 1, now: float = NOW) -> Served:
        first = int(rng.integers(len(visitors) - size)) if visitors else 0
        contexts = visitors[first : first + size]
        draws = agent.draw(now, rng, size, eligible, count=count, contexts=contexts)
        drawn = draws.arms.ravel().tolist()
        rows = list(draws.vectors) if agent.needs_vectors else None
        vectors = rows and [rows[row] for row in draws.vector.ravel().tolist()]
        served = Served(drawn, list(range(count)) * size, [now] * len(drawn), vectors)
        served.contexts = [context for context in contexts for _ in range(count)]
        agent.decided(now, served)
        agent.dump()
        return served

    def reward(served: Served) -> None:
        agent.rewarded(NOW, served, [None] * len(served.arms), [1.0] * len(served.arms))
        agent.dump()

    earlier = [choose(64, now=NOW - delay) for _ in range(200)]
    for served in earlier[::20]:
        reward(served)
    one = choose(1)
    return [
        microseconds(lambda: choose(1)),
        microseconds(lambda: choose(64)),
        microseconds(lambda: choose(1, min(arms, 10)), 20),
        microseconds(lambda: reward(one)),
        microseconds(lambda: reward(choose(1))),
    ]


def main(only: list[str]) -> None:
    print("µs a batch          arms  rewards  choose 1  choose 64  slate of 10  reward 1  both in turn")
    for arms, delay in ((10, 3600), (1000, 3600), (10, 0), (1000, 0)):
        for policy in (policy for policy in policies(arms) if not only or policy.type in only):
            figures = "{:9.0f} {:10.0f} {:12.0f} {:9.0f} {:13.0f}".format(*costs(policy, arms, delay))
            print(f"{policy.type:18} {arms:5} {'late' if delay else 'prompt':>8} {figures}")


if __name__ == "__main__":
    main(sys.argv[1:])
