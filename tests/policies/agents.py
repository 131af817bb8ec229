"""Drive an agent as the service does."""

import numpy as np

from twodoors.policies import (
    Agent,
    DecayingEpsilon,
    EpsilonGreedy,
    Feedback,
    Fixed,
    Gradient,
    Served,
    Thompson,
    Ucb,
)

START = 1.8e9
HOUR = 3600
WINDOW = 24 * HOUR
NUMERIC = Feedback(binary=False, window=WINDOW, silence_is_zero=True)
BINARY = Feedback(binary=True, window=WINDOW, silence_is_zero=True)
RATINGS = Feedback(binary=False, window=WINDOW, silence_is_zero=False)

LEARNING = [
    EpsilonGreedy(),
    EpsilonGreedy(initial_q=2, step_size=0.02),
    DecayingEpsilon(steps=100),
    Ucb(),
    Gradient(),
    Thompson(),
    Thompson(half_life=500, prove=0.1, textbook=True),
]
POLICIES = [*LEARNING, Fixed(weights={"a": 3, "b": 1})]


def served(arms, time=START, vector=None):
    size = len(arms)
    return Served(list(arms), [0] * size, [time] * size, None if vector is None else [vector] * size, None)


def observe(agent, arm, rewards, time=START, vector=None):
    """Count a decision on the arm for each reward, and reward them all at once."""
    decisions = served([arm] * len(rewards), time, vector)
    agent.decided(time, decisions)
    agent.rewarded(time, decisions, [None] * len(rewards), list(rewards))


def everyone(agent):
    return np.ones(len(agent.totals()), bool)


def chances(agent, now=START, beaten=None):
    return agent.chances(now, np.random.default_rng(0), everyone(agent), beaten)


def play(agent, rates, rng, batches, now=START, delay=0, size=10):
    """Serve batches of visitors, each of whom then sends 1 or 0."""
    for _ in range(batches):
        draws = agent.draw(now, rng, size, everyone(agent))
        arms = draws.arms[:, 0]
        decisions = served(arms.tolist(), now, draws.vectors[0])
        agent.decided(now, decisions)
        now += delay
        rewards = (rng.random(size) < np.take(rates, arms)).astype(float).tolist()
        agent.rewarded(now, decisions, [None] * size, rewards)
    return now


def trained(policy, feedback=BINARY, delay=0):
    agent = Agent(policy, feedback, "abc")
    play(agent, (0.2, 0.8, 0.4), np.random.default_rng(1), 60, delay=delay)
    return agent


def copy_changes(source, target):
    shared, arms = source.dump()
    target.load(shared, [(arm, state) for arm, *_, state in arms])
