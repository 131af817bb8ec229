"""What one process has answered, in plain numbers, which are cheap enough to keep for every request."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any, get_args

from twodoors.domain.choices import Reason
from twodoors.domain.rewards import RewardStatus

LATENCY_BOUNDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0)
Outcomes = Callable[[Any], Iterable[object]]

# What became of each item in a route's answer. An item that was refused gives something else, or nothing.
_REASONS: dict[str, Outcomes] = {
    "/choose": lambda choice: (choice["reason"],),
    "/choose/batch": lambda batch: (choice.get("reason") for choice in batch["results"]),
    "/ofrep/v1/evaluate/flags/{key}": lambda flag: (flag["metadata"].get("reason"),),
    "/ofrep/v1/evaluate/flags": lambda bulk: (
        flag.get("metadata", {}).get("reason") for flag in bulk["flags"]
    ),
}
_STATUSES: dict[str, Outcomes] = {
    "/reward": lambda receipt: (receipt["status"],),
    "/reward/batch": lambda batch: (receipt["status"] for receipt in batch["results"]),
}


class RouteMeter:
    def __init__(self, route: str) -> None:
        self.statuses: defaultdict[int, int] = defaultdict(int)
        self.latencies = [0] * (len(LATENCY_BOUNDS) + 1)
        self.seconds = 0.0
        self.outcomes: defaultdict[object, int] = defaultdict(int)
        self._outcomes_of: Outcomes = _REASONS.get(route) or _STATUSES.get(route) or (lambda _: ())

    def record(self, status: int, seconds: float) -> None:
        self.statuses[status] += 1
        self.latencies[bisect_left(LATENCY_BOUNDS, seconds)] += 1
        self.seconds += seconds

    def answered(self, answer: object, seconds: float) -> None:
        for outcome in self._outcomes_of(answer):
            self.outcomes[outcome] += 1
        self.record(200, seconds)

    def refused(self, status: int, seconds: float) -> None:
        self.outcomes[status] += 1
        self.record(status, seconds)


class Meters:
    def __init__(self) -> None:
        self.routes: dict[str, RouteMeter] = {}
        self.shed: defaultdict[str, int] = defaultdict(int)
        """Connections that were cut short before any route answered, by cause."""

    def route(self, pattern: str) -> RouteMeter:
        return self.routes.get(pattern) or self.routes.setdefault(pattern, RouteMeter(pattern))

    def decisions(self) -> dict[str, int]:
        return {
            reason: sum(self.route(route).outcomes.get(reason, 0) for route in _REASONS)
            for reason in get_args(Reason)
        }

    def rewards(self) -> dict[str, int]:
        counts = dict.fromkeys((*get_args(RewardStatus), "refused", "failed"), 0)
        for route in _STATUSES:
            for outcome, count in self.route(route).outcomes.items():
                if isinstance(outcome, int):
                    outcome = "failed" if outcome >= 500 else "refused"
                counts[str(outcome)] += count
        return counts
