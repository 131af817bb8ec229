import pytest

from tests.faults.outages import counted, sit_out
from tests.faults.sites import PostgresSite, SqliteSite
from tests.support.api import refused


@pytest.fixture(scope="module")
def site(needs_postgres):
    with PostgresSite(1) as running:
        yield running


def test_every_promise_holds_while_sqlite_is_locked_or_full():
    with SqliteSite() as site:
        sit_out(site.replicas[0], site.database_locked, answers_reads=True)
        sit_out(site.replicas[0], site.file_full, answers_reads=True)


@pytest.mark.parametrize("outage", ["database_down", "database_frozen", "database_locked"])
def test_every_promise_holds_while_postgres_is_out(site, outage):
    sit_out(site.replicas[0], getattr(site, outage), answers_reads=outage == "database_locked")


@pytest.mark.parametrize("delivered", [True, False])
def test_a_commit_of_unknown_outcome_says_so_and_a_retry_settles_it(site, delivered):
    server = site.replicas[0]
    key = server.create()
    cut = site.wire.cut_commit("doubtful", delivered=delivered)
    doubtful = server.choose(key, "doubtful")
    assert doubtful["counted"] is None
    assert cut.wait(30)
    choice = counted(server, key, "doubtful")
    assert (choice["decision_id"] == doubtful["decision_id"]) == delivered

    cut = site.wire.cut_commit("an order", delivered=delivered)
    reward = {"decision_id": choice["decision_id"], "event_id": "an order", "reward": 5}
    refused(server.admin.post("/reward", json=reward), 503, "outcome_unknown")
    assert cut.wait(30)
    assert server.reward(**reward) == ("duplicate" if delivered else "applied")
    assert server.totals(key) == (1, 5)
