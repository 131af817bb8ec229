"""Filling an experiment with traffic, closing its windows and reading its results."""

import json
from collections.abc import Callable

from tests.support.api import ok
from tests.support.service import Service

WINDOW = 3600
HOURLY = {"window_seconds": WINDOW}
EVEN = {"type": "fixed"}


def visit(
    service: Service,
    key: str,
    visitors: int,
    earns: Callable[[str, int], float | None] = lambda arm, nth: None,
    ask: Callable[[int], dict] = lambda visitor: {},
) -> list[dict]:
    """The choices of new visitors. `earns` is given an arm, and how many of them it has had so far."""
    choices, seen = [], {}
    for start in range(0, visitors, 1000):
        asks = [{"experiment": key} | ask(visitor) for visitor in range(start, min(start + 1000, visitors))]
        rewards = []
        for choice in service.batch("choose", asks):
            choices.append(choice)
            seen[choice["arm"]] = seen.get(choice["arm"], 0) + 1
            if (reward := earns(choice["arm"], seen[choice["arm"]])) is not None:
                rewards.append({"decision_id": choice["decision_id"], "reward": reward})
        if rewards:
            assert {receipt["status"] for receipt in service.batch("reward", rewards)} == {"applied"}
    return choices


def one_in(**every: int) -> Callable[[str, int], float | None]:
    """Each arm converts exactly one visitor in so many."""
    return lambda arm, nth: 1 if nth % every[arm] == 0 else None


def settle(service: Service, after: float = WINDOW + 1) -> None:
    service.clock.skip(after)
    service.call(lambda engine: engine.settler.catch_up())


def read(service: Service, key: str, route: str, **query: object) -> dict:
    return ok(service.admin.get(f"/experiments/{key}/{route}", params=query))


def export(service: Service, key: str, kind: str, **query: object) -> bytes:
    response = service.admin.get(f"/experiments/{key}/export", params={"format": kind, **query})
    assert response.is_success, response.text
    return response.content


def exported_rows(service: Service, key: str, **query: object) -> list[dict]:
    return [json.loads(line) for line in export(service, key, "jsonl", **query).splitlines()]


def counts(service: Service, key: str, **query: object) -> tuple[int, int]:
    """Pending and settled decisions, over all arms."""
    arms = service.stats(key, **query)["arms"]
    return sum(arm["pending"] for arm in arms), sum(arm["settled"] for arm in arms)
