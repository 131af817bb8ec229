"""How often `twodoors evaluate` covers the truth, how near it comes to a live run, and what it costs.

python benchmarks/evaluate.py coverage [--logs 200]
python benchmarks/evaluate.py learning [--logs 20]
python benchmarks/evaluate.py speed [--rows 1000000]
"""

import argparse
import csv
import json
import resource
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from twodoors.evaluation import Log, evaluate, parse_target
from twodoors.evaluation.log import Vectors
from twodoors.policies import Agent, Feedback, Served

ESTIMATORS = ("doubly_robust", "self_normalised", "replay")
THREE = (0.04, 0.05, 0.06)


@dataclass(frozen=True)
class World:
    means: tuple[float, ...]
    logger: str
    rows: int = 5000
    # The σ of lognormal order sizes, or None for clicks.
    spread: float | None = None
    reverses: bool = False
    vectors: bool = True

    def means_at(self, row):
        return np.array(self.means[::-1] if self.reverses and row >= self.rows // 2 else self.means)


SKEWED = '{"type": "fixed", "weights": {"0": 2, "1": 8, "2": 90}}'
WORLDS = {
    "even split": World(THREE, "uniform"),
    "even split, 300 rows": World((0.2, 0.3, 0.5), "uniform", 300),
    "rare clicks, ten arms": World(tuple(np.linspace(0.001, 0.005, 10)), "uniform"),
    "2 / 8 / 90 split": World(THREE, SKEWED),
    "the same, rare arm best": World((0.3, 0.02, 0.01), SKEWED),
    "ε-greedy": World(THREE, "epsilon_greedy"),
    "ε-greedy, order reverses": World((0.02, 0.05, 0.1), "epsilon_greedy", reverses=True),
    "ε-greedy, revenue": World(THREE, "epsilon_greedy", spread=1.0),
    "even split, revenue, σ = 1.5": World(THREE, "uniform", spread=1.5),
    "Thompson": World(THREE, "thompson"),
    "Thompson, equal arms": World((0.05,) * 3, "thompson"),
    "Thompson, far apart": World((0.1, 0.2, 0.4), "thompson", 20_000),
    "Thompson, own chance only": World(THREE, "thompson", vectors=False),
    "Thompson, rare clicks": World(tuple(np.linspace(0.002, 0.01, 10)), "thompson"),
}


def live(world, rng):
    """Run the logger on the world. Gives its log, and the mean reward that its chances deserved."""
    width = len(world.means)
    keys, eligible = [str(arm) for arm in range(width)], np.ones(width, bool)
    agent = Agent(parse_target(world.logger).policy, Feedback(world.spread is None, 1.0, True), keys)
    parts, done, earned = [], 0, 0.0
    while done < world.rows:
        size = min(done // 20 + 5, 50, world.rows // 2 - done % (world.rows // 2))
        draws = agent.draw(0.0, rng, size, eligible)
        arms, vectors, means = draws.arms[:, 0], draws.vectors[draws.vector[:, 0]], world.means_at(done)
        rewards = (rng.random(size) < means[arms]).astype(float)
        if world.spread:
            rewards *= rng.lognormal(-(world.spread**2) / 2, world.spread, size)
        served = Served(arms.tolist(), [0] * size, [0.0] * size, list(vectors))
        agent.decided(0.0, served)
        agent.rewarded(0.0, served, [None] * size, rewards.tolist())
        parts.append((arms, rewards, vectors))
        done, earned = done + size, earned + (vectors @ means).sum()
    arms, rewards, table = map(np.concatenate, zip(*parts, strict=True))
    rows = np.arange(done)
    vectors = Vectors(rows * width, np.full(done, width), np.tile(np.arange(width), done), table.ravel())
    log = Log(keys, arms, rewards, table[rows, arms], rows * 0, rows, vectors if world.vectors else None)
    return log, earned / done


def coverage(logs):
    print("| Log | Answered | Doubly robust | Self-normalised | Replay | Worst target |\n|---|" + "--:|" * 5)
    for seed, (name, world) in enumerate(WORLDS.items()):
        rng = np.random.default_rng(seed)
        means = (world.means_at(0) + world.means_at(world.rows)) / 2
        truths = {"uniform": means.mean(), "arm:0": means[0], f"arm:{len(means) - 1}": means[-1]}
        given, covered = Counter(), Counter()
        for number in range(logs):
            for answer in evaluate(live(world, rng)[0], list(map(parse_target, truths)), number).targets:
                for estimator in ESTIMATORS:
                    if estimate := getattr(answer, estimator):
                        cells = [estimator, (estimator, answer.target)]
                        given.update(cells)
                        covered.update(
                            cells * bool(estimate.lower <= truths[answer.target] <= estimate.upper)
                        )
        shares = [f"{covered[each] / given[each]:.1%}" if given[each] else "–" for each in ESTIMATORS]
        worst = min(covered[cell] / count for cell, count in given.items() if count >= logs / 2)
        answered = given[ESTIMATORS[0]] / logs / len(truths)
        print(f"| {name} | {answered:.0%} | {' | '.join(shares)} | {worst:.1%} |", flush=True)


def learning(logs):
    print("| Log | Target | Answered | Live | Estimate | Covers live |\n|---|---|" + "--:|" * 4)
    for logger in ("uniform", "epsilon_greedy"):
        world, rng = World(THREE, logger, 10_000), np.random.default_rng(0)
        past = [live(world, rng)[0] for _ in range(logs)]
        for target in ("epsilon_greedy", "decaying_epsilon", "ucb", "gradient", "thompson"):
            truth = np.mean([live(replace(world, logger=target), rng)[1] for _ in range(logs)])
            reports = (evaluate(log, [parse_target(target)], seed) for seed, log in enumerate(past))
            given = [estimate for report in reports if (estimate := report.targets[0].doubly_robust)]
            value = np.mean([estimate.value for estimate in given])
            covers = np.mean([estimate.lower <= truth <= estimate.upper for estimate in given])
            answered = len(given) / logs
            print(
                f"| {logger} | {target} | {answered:.0%} | {truth:.2%} | {value:.2%} | {covers:.0%} |",
                flush=True,
            )


def speed(rows):
    with tempfile.TemporaryDirectory() as folder:
        for size in (rows // 10, rows):
            path = Path(folder, "log.csv")
            _write_export(path, size)
            for target in ("uniform", "thompson"):
                before = resource.getrusage(resource.RUSAGE_CHILDREN)
                command = [Path(sys.executable).with_name("twodoors"), "evaluate", path, "-t", target]
                subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
                after = resource.getrusage(resource.RUSAGE_CHILDREN)
                seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
                print(f"{size:,} rows, {target}: {seconds:.1f} s CPU, peak {after.ru_maxrss / 1024:.0f} MiB")


def _write_export(path, rows):
    rng, chances = np.random.default_rng(0), {"a": 0.05, "b": 0.05, "c": 0.9}
    keys, vector = list(chances), json.dumps(chances)
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["unit_id", "arm", "probability", "reward", "decided_at", "settled", "probabilities"])
        for row, arm in enumerate(rng.choice(3, rows, p=list(chances.values())).tolist()):
            time, click = datetime.fromtimestamp(1.8e9 + row, UTC).isoformat(), int(rng.random() < THREE[arm])
            writer.writerow([f"u{row}", keys[arm], chances[keys[arm]], click, time, "true", vector])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("measure", choices=["coverage", "learning", "speed"])
    parser.add_argument("--logs", type=int)
    parser.add_argument("--rows", type=int, default=1_000_000)
    options = parser.parse_args()
    if options.measure == "coverage":
        coverage(options.logs or 200)
    elif options.measure == "learning":
        learning(options.logs or 20)
    else:
        speed(options.rows)
