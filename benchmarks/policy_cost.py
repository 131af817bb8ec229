"""CPU time that a policy adds to one batch of the service: python benchmarks/policy_cost.py"""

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
    Policy,
    Served,
    Thompson,
    Ucb,
)

NOW = 1.8e9
DAY = 86_400


def microseconds(work: Callable[[], None], calls: int = 100) -> float:
    """The best of five rounds."""
    rounds = []
    for _ in range(5):
        start = time.process_time()
        for _ in range(calls):
            work()
        rounds.append(time.process_time() - start)
    return min(rounds) / calls * 1e6


def costs(policy: Policy, arms: int, delay: float) -> list[float]:
    rng = np.random.default_rng(0)
    agent = Agent(policy, Feedback(True, DAY, True), [str(arm) for arm in range(arms)])
    eligible = np.ones(arms, bool)

    def choose(size: int, count: int = 1, now: float = NOW) -> Served:
        draws = agent.draw(now, rng, size, eligible, count=count)
        drawn = draws.arms.ravel().tolist()
        vectors = list(draws.vectors[draws.vector.ravel()]) if agent.needs_vectors else None
        served = Served(drawn, list(range(count)) * size, [now] * len(drawn), vectors, None)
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


def main() -> None:
    print("µs a batch          arms  rewards  choose 1  choose 64  slate of 10  reward 1  both in turn")
    for policy in (EpsilonGreedy(), DecayingEpsilon(), Fixed(), Ucb(), Gradient(), Thompson()):
        for arms, delay in ((10, 0), (10, 3600), (1000, 0), (1000, 3600)):
            figures = "{:9.0f} {:10.0f} {:12.0f} {:9.0f} {:13.0f}".format(*costs(policy, arms, delay))
            print(f"{policy.type:18} {arms:5} {'late' if delay else 'prompt':>8} {figures}")


if __name__ == "__main__":
    main()
