import pytest

from tests.support import ledgers
from tests.support.api import ok, refused
from tests.support.ledgers import differences, prune
from twodoors.errors import ConflictError


def rows(service, key, table):
    return service.query(f"SELECT count(*) FROM {table} WHERE run_id = $1", ledgers.run_id(service, key))[0][
        0
    ]


@pytest.mark.parametrize("reward", [{}, {"missing": "ignore"}], ids=str)
def test_pruning_empties_the_ledger_and_changes_no_result(service, reward):
    key = ledgers.create(service, reward=reward)
    ledgers.fill(service, key, range(700))
    before = ledgers.reports(service, key)
    assert prune(service, key, 3600) == 0
    assert prune(service, key, dry_run=True) == rows(service, key, "decisions") == 700
    assert prune(service, key) == 700
    assert [rows(service, key, table) for table in ("decisions", "rewards", "outcomes", "vectors")] == [0] * 4
    assert ledgers.reports(service, key) == before
    assert differences(service, key) == []
    ledgers.fill(service, key, range(700, 760))
    assert differences(service, key) == []
    assert prune(service, key) == 60
    assert differences(service, key) == []


def test_a_unit_keeps_its_arm_until_the_experiment_is_concluded(service):
    key = ledgers.create(service, sticky=True)
    choices = ledgers.fill(service, key)
    service.act(key, "pause")
    assert prune(service, key) == 0
    service.act(key, "resume")
    for unit in (1, 7):
        assert service.choose(key, f"{key}-{unit}")["decision_id"] == choices[unit]["decision_id"]
    service.act(key, "conclude", winner="b")
    assert prune(service, key) == 59, "the one that was counted a moment ago is still open"
    assert differences(service, key) == []


def test_what_is_open_or_not_yet_folded_stays(service):
    key = ledgers.create(service)
    ledgers.fill(service, key)
    fresh, deferred = service.choose(key), service.choose(key, defer=True)
    assert prune(service, key) == 60
    assert service.reward(fresh) == "applied"
    assert ok(service.public.post("/expose", json={"decision_id": deferred["decision_id"]}))["counted"]

    async def no_settling():
        return False

    settler = service.engine.settler
    settler.step = no_settling
    service.clock.skip(ledgers.WINDOW * 2)
    assert prune(service, key) == 0
    del settler.step
    ledgers.settle(service)
    assert prune(service, key) == 2
    assert differences(service, key) == []


def test_a_writer_does_not_go_on_using_a_pruned_vector(service):
    key = ledgers.create(service, policy={"type": "fixed"})
    service.choose(key, defer=True)
    service.clock.skip(ledgers.WINDOW + 1)
    assert prune(service, key) == 1
    service.choose(key)
    assert differences(service, key) == []


@pytest.mark.parametrize("first_with_key", [True, False])
def test_an_event_retried_after_pruning_does_not_reach_a_newer_decision(service, first_with_key):
    key = ledgers.create(service)
    old = service.choose(key, "u")
    event = {"experiment": key, "unit_id": "u", "event_id": "order"}
    assert ok((service.admin if first_with_key else service.public).post("/reward", json=event))
    ledgers.settle(service)
    assert prune(service, key) == 1
    service.choose(key, "u")
    assert service.reward(**event) == "ignored"
    refused(service.admin.post("/reward", json={"decision_id": old["decision_id"]}), 404)
    assert service.totals(key) == (2, 1)


def test_a_damaged_ledger_is_kept_as_evidence(service):
    key = ledgers.create(service)
    ledgers.fill(service, key)
    ledgers.execute(service, "UPDATE outcomes SET raw = 7 WHERE run_id = $1", ledgers.run_id(service, key))
    with pytest.raises(ConflictError, match="db verify"):
        prune(service, key)
    assert rows(service, key, "decisions") == 60
    assert service.admin.delete(f"/experiments/{key}", params={"confirm": key}).is_success
