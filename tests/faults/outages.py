"""What a caller is promised while the database cannot be written, and once it can again."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import NamedTuple

import httpx

from tests.support.api import Api, ok, refused, wait_until


class Seconds(NamedTuple):
    fallback: float
    refusal: float
    resumption: float


PROMISED = Seconds(1, 3, 2)


def counted(server: Api, key: str, unit_id: str) -> dict:
    """On a busy machine even a sound database may earn a fallback."""
    return wait_until(lambda: (choice := server.choose(key, unit_id))["counted"] and choice)


def sit_out(server: Api, outage: Callable[[], AbstractContextManager], *, answers_reads: bool) -> Seconds:
    """Assert each promise's outcome, and give the time that it took."""
    key, concluded = server.create(policy={"type": "fixed"}), server.create()
    server.act(concluded, "conclude", winner="b")
    earlier = counted(server, key, "earlier")
    reward = {"decision_id": earlier["decision_id"], "reward": 5}

    def choose(experiment: str) -> httpx.Response:
        return server.public.post("/choose", json={"experiment": experiment, "unit_id": "dropped"})

    with outage():
        chosen = choose(key)
        choice = ok(chosen)
        assert (choice["arm"], choice["reason"], choice["counted"]) == ("a", "fallback", False), choice
        assert choice["decision_id"] is None
        rewarded = server.admin.post("/reward", json=reward)
        refused(rewarded, 503)
        assert int(rewarded.headers["retry-after"]) > 0
        assert ok(choose(concluded))["arm"] == "b"
        assert server.public.get("/healthz").status_code == 200
        if answers_reads:
            assert server.public.get("/readyz").status_code == 200
        else:
            refused(server.public.get("/readyz"), 503)
            refused(choose("never-seen"), 503)
    back_at = time.monotonic()
    counted(server, key, "later")
    resumption = time.monotonic() - back_at
    wait_until(lambda: server.public.get("/readyz").is_success)
    assert server.totals(key) == (2, 0), "work that was refused must never be committed"
    assert server.reward(**reward) == "applied"
    return Seconds(chosen.elapsed.total_seconds(), rewarded.elapsed.total_seconds(), resumption)
