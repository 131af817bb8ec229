"""Recompute N, Q and the intervals from an export, by the formulas in docs/statistics.md.

    twodoors export checkout -o checkout.jsonl
    python examples/recompute.py checkout.jsonl control green

List all of the run's arms, the control first. Nothing here imports twodoors.
"""

import json
import sys
from math import log, sqrt
from types import SimpleNamespace

import numpy as np


def side(rows: list[dict], arm: str, other: str) -> SimpleNamespace | None:
    """One arm's settled rewards, each weighed by the other arm's share of the pair's chances."""
    rows = [row for row in rows if row["arm"] == arm and row["settled"]]
    r = np.array([row["reward"] for row in rows])
    rival = np.array([row["probabilities"].get(other, 0) for row in rows])
    u = rival / (rival + np.array([row["probability"] for row in rows]))
    if not u.any():
        return None
    m, n = np.average(r, weights=u), u.sum() ** 2 / (u**2).sum()
    v, mean, size, square, paid = np.average([(r - m) ** 2, r, abs(r), r**2, r != 0], axis=1, weights=u**2)
    z, e, k = (square / size, size**2 / (square * paid), n * size**2 / square) if size else (0, 0, 0)
    return SimpleNamespace(m=m, n=n, v=v, z=z, e=e, k=k, mean=mean, size=size, binary=square == paid)


def compare(a: SimpleNamespace | None, b: SimpleNamespace | None, arms: int) -> dict:
    if a is None or b is None:
        return {"difference": None, "lower": None, "upper": None}
    d, information = a.m - b.m, 1 / (1 / a.n + 1 / b.n)
    lumpiest = max(a.z, b.z) * max(a.size, b.size) - max(a.mean**2, b.mean**2)
    variance = max(a.v, b.v, (a.v + b.v) / 2 + d**2 / 4, lumpiest)
    if not (a.binary and b.binary):
        variance *= 1 + 20 * (1 - min(a.e, b.e)) / (1 + min(a.k, b.k))
    if information < 100 or variance <= 1e-12 * max(a.m**2, b.m**2):
        return {"difference": d, "lower": None, "upper": None}
    boundary = (1 + 500 / information) * log((1 + information / 500) / (0.05 / (arms - 1)) ** 2)
    radius = sqrt(variance * boundary / information)
    return {"difference": d, "lower": d - radius, "upper": d + radius}


def recompute(path: str, control: str, *others: str) -> dict:
    with open(path, encoding="utf-8") as lines:  # noqa: PTH123
        rows = [row for row in map(json.loads, lines) if row["reward"] is not None]
    rewards = {arm: [row["reward"] for row in rows if row["arm"] == arm] for arm in (control, *others)}
    return {
        "arms": [{"key": arm, "n": len(r), "q": np.mean(r) if r else 0} for arm, r in rewards.items()],
        "comparisons": [
            {"arm": arm, "against": control}
            | compare(side(rows, arm, control), side(rows, control, arm), len(rewards))
            for arm in others
        ],
    }


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    print(json.dumps(recompute(*sys.argv[1:]), indent=2))
