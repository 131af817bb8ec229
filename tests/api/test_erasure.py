import random
import subprocess
from pathlib import Path

from tests.support import ledgers
from tests.support.api import ok, refused
from twodoors.store import tables

MARK = "private"


def everything(service):
    return str([service.query(f"SELECT * FROM {table}") for table in tables.metadata.tables])


def test_erasure_leaves_nothing_of_a_person_and_every_total(service):
    sticky = ledgers.create(service, sticky=True, reward={"goal": "buy"})
    repeated = ledgers.create(service)
    guest, user, context = f"{MARK}-guest", f"{MARK}/user é", {"email": f"{MARK}@example.com"}
    ledgers.fill(service, sticky)
    service.choose(sticky, guest, context=context)
    service.act(sticky, "reset")
    choice = service.choose(sticky, guest, context=context)
    other = service.choose(sticky, "someone else")
    service.batch("choose", [{"experiment": repeated, "unit_id": user, "context": context}] * 450)
    service.link(guest, user)
    event = {"decision_id": choice["decision_id"], "event_id": f"{MARK}-order"}
    ok(service.public.post("/reward", json=event))
    service.reward(**event, reward=30)
    service.reward(unit_id=user, goal="buy", event_id=f"{MARK}-goal")
    service.reward(unit_id=guest, experiment=repeated, event_id=f"{MARK}-click")
    before = service.totals(sticky), service.totals(sticky, run=1), service.totals(repeated)
    assert MARK in everything(service)

    assert ok(service.admin.delete(f"/units/{user}")) == {"ids": 2, "decisions": 452}

    assert MARK not in everything(service)
    refused(service.admin.post("/reward", json=event | {"reward": 30}), 404, "unknown_decision")
    refused(service.admin.get(f"/experiments/{sticky}/units/{guest}"), 404)
    assert service.choose(sticky, "someone else")["decision_id"] == other["decision_id"]
    ledgers.settle(service)
    assert (service.totals(sticky), service.totals(sticky, run=1), service.totals(repeated)) == before
    assert ledgers.differences(service, sticky) == ledgers.differences(service, repeated) == []
    assert ok(service.admin.delete(f"/units/{user}")) == {"ids": 0, "decisions": 0}


def test_erasure_needs_an_admin_key(sqlite_service):
    refused(sqlite_service.public.delete("/units/u"), 401)


def test_no_byte_of_an_erased_person_is_left_in_the_sqlite_files(sqlite_service):
    service, rng = sqlite_service, random.Random(0)
    key = service.create()
    units = [f"person-{rng.getrandbits(64):016x}" for _ in range(3000)]
    for start in range(0, len(units), 250):
        some = units[start : start + 250]
        named = [{"experiment": key, "unit_id": unit} for unit in some]
        service.batch("choose", [each | {"context": {"name": each["unit_id"]}} for each in named])
        service.batch("reward", [each | {"event_id": each["unit_id"]} for each in named])
    erased = rng.sample(units, 100)
    for unit in erased:
        ok(service.admin.delete(f"/units/{unit}"))
    folder = Path(service.database_url.removeprefix("sqlite:///")).parent
    # Read by another process: closing a file in this one would drop the service's locks on it.
    stored = subprocess.check_output(["cat", *folder.iterdir()])
    assert [unit for unit in erased if unit.encode() in stored] == []
    assert all(unit.encode() in stored for unit in set(units[:100]) - set(erased))
