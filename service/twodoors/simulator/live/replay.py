"""A whole replay: a new experiment, its traffic, and the check."""

import asyncio
import re
import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from twodoors.client import Stats
from twodoors.errors import ConflictError
from twodoors.simulator.live.books import Account
from twodoors.simulator.live.connections import Address
from twodoors.simulator.live.plan import Plan
from twodoors.simulator.live.traffic import Traffic

_PROGRESS_SECONDS = 0.1
_DIFFERENCES_SHOWN = 3


class ArmResult(NamedTuple):
    key: str
    share: float
    n: int
    q: float
    true_mean: float
    """Averaged over the arm's own visitors, which is what Q estimates where rates move."""


@dataclass(frozen=True, slots=True)
class Replay:
    traffic: Traffic
    seconds: float
    stats: Stats

    @property
    def differences(self) -> list[str]:
        traffic = self.traffic
        return list(traffic.books.differences(self.stats, traffic.meter.lost if traffic.plan.slates else 0))

    @property
    def requests(self) -> int:
        return len(self.traffic.meter.choose) + len(self.traffic.meter.reward)

    def arms(self) -> list[ArmResult]:
        """N and Q are the service's."""
        traffic, results = self.traffic, []
        usual = dict(zip(traffic.plan.scenario.keys, traffic.world.usual_means()[0].tolist(), strict=True))
        decisions = max(sum(account.n for account in traffic.books.arms.values()), 1)
        for arm in self.stats["arms"]:
            key, account = arm["key"], traffic.books.arms.get(arm["key"], Account())
            mean = account.expected / account.n if account.n else usual.get(key, 0.0)
            results.append(ArmResult(key, account.n / decisions, arm["n"], arm["q"], mean))
        return results

    def as_json(self) -> dict[str, Any]:
        plan, books, meter = self.traffic.plan, self.traffic.books, self.traffic.meter
        counts = ("visitors", "uncounted", "rewards", "late", "returns", "retries")
        return {
            "experiment": self.traffic.key,
            **plan.settings(),
            "arms": [arm._asdict() for arm in self.arms()],
            "regret": books.regret,
            **{name: getattr(books, name) for name in counts},
            "hurried": self.traffic.outbox.hurried,
            "resent": meter.resent,
            "seconds": self.seconds,
            "batch": plan.batch_size,
            "pace": plan.pace,
            "requests": self.requests,
            "requests_per_second": self.requests / self.seconds,
            "visitors_per_second": books.visitors / self.seconds,
            "latency_ms": {
                route: {"p50": latencies.milliseconds(0.5), "p99": latencies.milliseconds(0.99)}
                for route, latencies in (("choose", meter.choose), ("reward", meter.reward))
            },
            "differences": self.differences,
        }

    def require_agreement(self) -> None:
        if differences := self.differences:
            raise ConflictError(
                "tally_differs",
                f'Experiment "{self.traffic.key}" differs from the replay\'s own tally. '
                f"{' '.join(differences[:_DIFFERENCES_SHOWN])} "
                "Unless somebody else used it meanwhile, run `twodoors db verify`.",
            )


async def create(address: Address, plan: Plan, key: str | None = None, **settings: Any) -> str:
    """Start the plan's experiment. The service refuses a key in use, so no other is ever touched."""
    name = "-".join(re.findall("[a-z0-9]+", plan.scenario.name.lower()))[:40] or "scenario"
    key = key or f"sim-{name}-{secrets.token_hex(4)}"
    settings = {"description": "Simulated visitors, from `twodoors simulate`."} | plan.settings() | settings
    async with address.client() as client:
        await client.create_experiment(key, plan.scenario.keys, **settings)
    return key


async def replay(
    address: Address, plan: Plan, key: str, progress: Callable[[int], None] = lambda _: None
) -> Replay:
    """Send the plan's traffic to an experiment that has had none. `progress` hears of the visitors so far."""
    traffic, started = Traffic(plan, key), time.perf_counter()

    async def report() -> None:
        while True:
            progress(traffic.books.visitors)
            await asyncio.sleep(_PROGRESS_SECONDS)

    reporting = asyncio.create_task(report())
    try:
        await traffic.send(address)
    finally:
        reporting.cancel()
    seconds = time.perf_counter() - started
    async with address.client() as client:
        return Replay(traffic, seconds, await client.stats(key))
