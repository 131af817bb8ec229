import time
from contextlib import ExitStack

import pytest

from tests.faults import front
from tests.faults.load import Load
from tests.faults.outages import counted
from tests.faults.sites import PostgresSite, StandbySite, start_together
from tests.faults.storms import storm
from tests.support.api import wait_until
from tests.support.service import ServerProcess

DAY = 86400


def test_four_replicas_start_at_once_on_an_empty_database_and_make_one_key(postgres):
    url = postgres.new_database()
    with ExitStack() as stack:
        start_together(stack, replicas := [ServerProcess(url, admin_key="") for _ in range(4)])
        assert sum(replica.output.count("Admin key") for replica in replicas) == 1
    assert postgres.sql("SELECT count(*) FROM api_keys", url) == "1"


def test_the_replicas_profile_restarts_without_a_failed_request_and_falls_back_in_an_outage(needs_proxies):
    with PostgresSite(2, pooled=True) as site:
        with Load(site.url) as load:
            load.wait_for("operations", 200)
            site.restart_in_turn()
            load.wait_for("operations", 200)
        assert load.seen["failed requests"] == 0
        with site.database_down():
            wait_until(lambda: not any(replica.is_ready() for replica in site.replicas))
            # Long enough for the proxy to find that none is ready.
            time.sleep(1.5)
            assert load.choose("sticky", "new")["reason"] == "fallback"
        wait_until(lambda: all(replica.is_ready() for replica in site.replicas))
        load.audit(site.database_url)
        assert not load.violations


def test_failing_over_to_a_synchronous_standby_loses_nothing(needs_proxies):
    assert storm(StandbySite(), {"fail over": 1}, 2000).summary() == {}


def test_replicas_with_wrong_clocks_do_no_harm(postgres, monkeypatch):
    if front.missing("faketime"):
        pytest.skip("faketime is not installed")
    monkeypatch.setenv("FAKETIME_DONT_FAKE_MONOTONIC", "1")
    url = postgres.new_database()
    with ExitStack() as stack:
        ahead, behind = (ServerProcess(url, prefix=("faketime", "-f", shift)) for shift in ("+3d", "-3d"))
        start_together(stack, [ahead, behind])
        assert ahead.public.get("/healthz").headers["date"][:16] != time.strftime(
            "%a, %d %b %Y", time.gmtime()
        )
        key, brief = ahead.create(), behind.create(reward={"window_seconds": 1})
        for unit, (one, other) in enumerate([(ahead, behind), (behind, ahead)]):
            assert other.reward(counted(one, key, str(unit))) == "applied"
        closed = counted(ahead, brief, "u")
        wait_until(lambda: sum(arm["settled"] for arm in behind.stats(brief)["arms"]))
        assert behind.reward(closed) == "late"
        assert sum(arm["pending"] for arm in ahead.stats(key)["arms"]) == 2
    for query in ("min(started_at) FROM runs", "min(id) FROM decisions", "max(clock) FROM run_states"):
        assert abs(int(postgres.sql(f"SELECT {query}", url)) / 1e6 - time.time()) < DAY
