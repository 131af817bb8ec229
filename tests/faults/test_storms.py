"""The short form of `python -m tests.faults`."""

from tests.faults.sites import PostgresSite, SqliteSite
from tests.faults.storms import storm


def test_replicas_on_postgres_lose_nothing_and_count_nothing_twice(needs_proxies):
    faults = {
        "kill a replica": 1,
        "crash the database": 1,
        "freeze the database": 1,
        "cut before COMMIT arrives": 3,
        "cut after COMMIT arrives": 3,
    }
    outcome = storm(PostgresSite(), faults, 5000)
    assert outcome.summary() == {}
    assert outcome.seen["in doubt"] > 0


def test_sqlite_loses_nothing_and_counts_nothing_twice():
    faults = {"kill a replica": 1, "hold the lock": 1, "exhaust the file size": 2}
    assert storm(SqliteSite(), faults, 2000).summary() == {}


def test_a_planted_bug_is_caught(needs_postgres):
    outcome = storm(PostgresSite(1, bug="acknowledge_unconfirmed"), {"cut before COMMIT arrives": 3}, 0)
    assert any("was lost" in violation for violation in outcome.violations)
