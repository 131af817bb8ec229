"""Regret beside MABWiser and Vowpal Wabbit: python benchmarks/contextual_peers.py [RUNS [LEARNER ...]]

The peers are no dependencies of twodoors, so use a scratch environment:

    python -m venv /tmp/peers && /tmp/peers/bin/pip install . mabwiser vowpalwabbit scikit-learn

Every learner has its default settings, meets the same visitors, and learns after the same batches. twodoors
gets the raw contexts. The peers get them standardised and one-hot, which they need. `digits` is the UCI
set of handwritten digits (Alpaydin and Kaynak, 1998; CC BY 4.0) that scikit-learn ships.
"""

import sys
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from mabwiser.mab import MAB, LearningPolicy
from sklearn.datasets import load_digits
from vowpalwabbit import Workspace

from twodoors.policies import Agent, Feedback, LinearThompson, LinUcb, Served

# The policies' constants were chosen on other seeds.
SEED = 2027


@dataclass
class Problem:
    numbers: np.ndarray  # [visitors, features]
    categories: np.ndarray  # [visitors, features]
    means: np.ndarray  # [visitors, arms]
    rewards: np.ndarray  # [visitors, arms]

    @cached_property
    def prepared(self) -> np.ndarray:
        spread = self.numbers.std(0)
        standard = (self.numbers - self.numbers.mean(0)) / np.where(spread > 0, spread, 1)
        return np.hstack([standard, *(np.eye(kind.max() + 1)[kind] for kind in self.categories.T)])


def digits(rng: np.random.Generator) -> Problem:
    """Name the digit in 64 pixels: one pass over the 1,797 images."""
    pixels, labels = load_digits(return_X_y=True)
    order = rng.permutation(len(labels))
    right = np.eye(10)[labels[order]]
    return Problem(pixels[order], np.zeros((len(order), 0), int), right, right)


def conversions(rng: np.random.Generator, visitors: int = 50_000) -> Problem:
    """Four arms convert at 4%, and at 8% in a segment of their own. One also depends on a number."""
    numbers, categories = rng.random((visitors, 3)), rng.integers(4, size=(visitors, 2))
    means = 0.04 + 0.04 * np.eye(4)[categories[:, 0]]
    means[:, 0] *= 0.5 + numbers[:, 0]
    return Problem(100 * numbers, categories, means, 1.0 * (rng.random(means.shape) < means))


def gaussian(rng: np.random.Generator, visitors: int = 5000) -> Problem:
    """Eight arms, each linear in ten numbers, with signal and noise of variance 1."""
    numbers = rng.normal(size=(visitors, 10))
    means = numbers @ rng.normal(0, 10**-0.5, (10, 8))
    return Problem(numbers, np.zeros((visitors, 0), int), means, rng.normal(means))


def clicks(rng: np.random.Generator, visitors: int = 20_000) -> Problem:
    """Ten arms with logistic click rates near 12%. All 20 features move the rate, and 4 the ranking."""
    numbers, categories = rng.normal(size=(visitors, 15)), rng.integers(5, size=(visitors, 5))
    common = numbers @ rng.normal(0, 0.1, 15) + rng.normal(0, 0.1, 5)[categories].sum(1)
    own = numbers[:, :3] @ rng.normal(0, 0.3, (3, 10)) + rng.normal(0, 0.3, (5, 10))[categories[:, 0]]
    means = 1 / (1 + np.exp(2.2 - common[:, None] - own - rng.normal(0, 0.2, 10)))
    return Problem(numbers, categories, means, 1.0 * (rng.random(means.shape) < means))


class Twodoors:
    def __init__(self, policy: type, problem: Problem, rng: np.random.Generator) -> None:
        features = {f"number{i}": "numeric" for i in range(problem.numbers.shape[1])}
        features |= {f"kind{i}": "categorical" for i in range(problem.categories.shape[1])}
        rows = zip(problem.numbers.tolist(), problem.categories.tolist(), strict=True)
        self.contexts = [dict(zip(features, numbers + kinds, strict=True)) for numbers, kinds in rows]
        self.eligible, self.rng = np.ones(problem.means.shape[1], bool), rng
        feedback = Feedback(bool(np.isin(problem.rewards, (0, 1)).all()), 86_400, silence_is_zero=True)
        keys = [str(arm) for arm in range(len(self.eligible))]
        self.agent = Agent(policy(features=features), feedback, keys)

    def choose(self, rows: slice) -> np.ndarray:
        contexts = self.contexts[rows]
        return self.agent.draw(0, self.rng, len(contexts), self.eligible, contexts=contexts).arms[:, 0]

    def learn(self, rows: slice, arms: np.ndarray, rewards: np.ndarray) -> None:
        served = Served(arms.tolist(), [0] * len(arms), [0.0] * len(arms), None, self.contexts[rows])
        self.agent.decided(0, served)
        self.agent.rewarded(0, served, [None] * len(arms), rewards.tolist())


class Mabwiser:
    def __init__(self, policy: type, problem: Problem, rng: np.random.Generator) -> None:
        # Its regressions have no intercept of their own.
        self.rows = np.column_stack([np.ones(len(problem.means)), problem.prepared])
        self.bandit = MAB(list(range(problem.means.shape[1])), policy(), seed=int(rng.integers(2**31)))
        self.rng = rng

    def choose(self, rows: slice) -> np.ndarray:
        if not rows.start:
            return self.rng.integers(len(self.bandit.arms), size=rows.stop)
        return np.atleast_1d(self.bandit.predict(self.rows[rows]))

    def learn(self, rows: slice, arms: np.ndarray, rewards: np.ndarray) -> None:
        self.bandit.partial_fit(arms, rewards, self.rows[rows])


class Vowpal:
    def __init__(self, problem: Problem, rng: np.random.Generator) -> None:
        # Without the interaction of visitor and arm, it could not use the context at all.
        self.workspace = Workspace("--cb_explore_adf -q UA --quiet")
        self.rows, self.rng = problem.prepared, rng
        self.actions = [f"|Action arm{arm}" for arm in range(problem.means.shape[1])]
        self.shown: list[tuple[str, np.ndarray]] = []

    def choose(self, rows: slice) -> np.ndarray:
        self.shown = []
        for row in self.rows[rows].tolist():
            shared = "shared |User " + " ".join(f"f{i}:{value:.4f}" for i, value in enumerate(row) if value)
            self.shown.append((shared, np.array(self.workspace.predict([shared, *self.actions]))))
        return np.array([self.rng.choice(len(odds), p=odds / odds.sum()) for _, odds in self.shown])

    def learn(self, rows: slice, arms: np.ndarray, rewards: np.ndarray) -> None:
        for (shared, odds), arm, reward in zip(self.shown, arms, rewards, strict=True):
            actions = list(self.actions)
            actions[arm] = f"0:{-reward}:{odds[arm]} {actions[arm]}"
            self.workspace.learn([shared, *actions])


PROBLEMS = (digits, conversions, gaussian, clicks)
LEARNERS = {
    "linucb": partial(Twodoors, LinUcb),
    "linear_thompson": partial(Twodoors, LinearThompson),
    "mabwiser_linucb": partial(Mabwiser, LearningPolicy.LinUCB),
    "mabwiser_lints": partial(Mabwiser, LearningPolicy.LinTS),
    "vowpal_wabbit": Vowpal,
}


def regret(problem: Problem, learner: Twodoors | Mabwiser | Vowpal) -> float:
    """A batch is 5 visitors, or 2% of those so far."""
    start, lost, total = 0, 0.0, len(problem.means)
    while start < total:
        rows = slice(start, start := min(start + max(start // 50, 5), total))
        arms = learner.choose(rows)
        chosen = np.arange(len(arms)), arms
        learner.learn(rows, arms, problem.rewards[rows][chosen])
        lost += (problem.means[rows].max(1) - problem.means[rows][chosen]).sum()
    return lost


def main(runs: int, names: list[str]) -> None:
    print("| Learner |", " | ".join(make.__name__ for make in PROBLEMS), "|")
    for name in names:
        cells = []
        for make in PROBLEMS:
            rngs = [np.random.default_rng([SEED, run]) for run in range(runs)]
            lost = [regret(problem := make(rng), LEARNERS[name](problem, rng)) for rng in rngs]
            cells.append(f"{np.mean(lost):,.0f} ± {np.std(lost) / max(runs - 1, 1) ** 0.5:.0f}")
        print(f"| {name} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 5, sys.argv[2:] or list(LEARNERS))
