"""Filling a ledger with every kind of row, and running the `db` commands' work on a service's own clock."""

import random

from tests.support.api import ok
from tests.support.service import Service
from twodoors.domain.time import SECOND
from twodoors.engine.upkeep import pruning, verifying

WINDOW = 60


def create(service: Service, *, sticky: bool = False, reward: dict | None = None, **fields: object) -> str:
    rules = {"window_seconds": WINDOW, "secondary_goals": ["extra"]} | (reward or {})
    return service.create(arms=list("abc"), sticky=sticky, segments=["tier"], reward=rules, **fields)


def fill(service: Service, key: str, units: range = range(60)) -> list[dict]:
    """Plain, deferred and exposed decisions, with rewards that repeat, refund, supersede and come late."""
    rng = random.Random(units.start)
    choices = service.batch(
        "choose",
        [
            {"experiment": key, "unit_id": f"{key}-{i}", "context": {"tier": i % 3}, "defer": i % 10 < 2}
            for i in units
        ],
    )
    for choice in choices[::10]:
        ok(service.public.post("/expose", json={"decision_id": choice["decision_id"]}))
    keyless = [{"decision_id": choice["decision_id"], "event_id": "e0"} for choice in choices[:20]]
    ok(service.public.post("/reward/batch", json={"requests": keyless}))
    rewards = [
        {
            "decision_id": rng.choice(choices)["decision_id"],
            "event_id": f"e{rng.randrange(3)}",
            "goal": rng.choice([None, None, "extra"]),
            "reward": rng.choice([0, 1, 1, 0.1, 59.9, -3]),
        }
        for _ in range(min(3 * len(choices), 900))
    ]
    service.batch("reward", [*rewards, {"experiment": key, "unit_id": f"{key}-{units[5]}", "event_id": "u"}])
    settle(service)
    service.batch(
        "reward", [{"decision_id": each["decision_id"], "event_id": "late"} for each in choices[:9]]
    )
    settle(service)
    return choices


def settle(service: Service) -> None:
    service.clock.skip(WINDOW + 1)
    service.call(lambda engine: engine.settler.catch_up())


def differences(service: Service, key: str) -> list[str]:
    async def work(engine):
        audits = [audit async for audit in verifying.verify(engine.catalogs) if audit.run.spec.key == key]
        assert audits
        return [difference for audit in audits for difference in audit.differences]

    return service.call(work)


def prune(service: Service, key: str, seconds: float = 0, **options: bool) -> int:
    """How many of this experiment's decisions went."""

    async def work(engine):
        runs = pruning.prune(engine.database, engine.catalogs, round(seconds * SECOND), **options)
        return sum([removed async for run, removed in runs if run.spec.key == key])

    return service.call(work)


def run_id(service: Service, key: str) -> int:
    return service.engine.catalogs.catalog.run(key).id


def execute(service: Service, sql: str, *parameters: object) -> None:
    async def work(engine):
        async with engine.database.write() as connection:
            await connection.execute(sql, *parameters)

    service.call(work)


def reports(service: Service, key: str) -> list:
    """All that a reader sees of an experiment's results."""
    stats = service.stats(key)
    return [
        [(arm["n"], arm["q"], arm["settled"], arm["pending"]) for arm in stats["arms"]],
        stats["comparisons"],
        stats["verdict"]["status"],
        ok(service.admin.get(f"/experiments/{key}/segments", params={"by": "tier"})),
        service.query(
            "SELECT * FROM buckets WHERE run_id = $1 AND width >= 900000000 ORDER BY width, start, arm",
            run_id(service, key),
        ),
    ]
