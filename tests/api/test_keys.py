import asyncio

import pytest

from tests.support.api import ok, refused, wait_until
from tests.support.service import Service, twodoors
from twodoors.domain.callers import key_hash


def make(service, role="admin", **fields):
    made = ok(service.admin.post("/keys", json={"role": role} | fields))
    return made, {"X-API-Key": made["key"]}


def test_a_key_works_on_another_replica_at_once_and_until_it_is_revoked(service):
    with Service(service.database_url) as other:
        made, headers = make(service)
        ok(other.public.get("/experiments", headers=headers))
        assert service.admin.delete(f"/keys/{made['id']}").status_code == 204
        refused(service.public.get("/experiments", headers=headers), 401, "invalid_key")
        wait_until(lambda: other.public.post("/choose", json={}, headers=headers).status_code == 401)
    listed = service.admin.get("/keys")
    assert ok(listed)["keys"][-1]["revoked_at"]
    assert made["key"] not in listed.text + str(service.query("SELECT * FROM api_keys"))


def test_the_history_tells_keys_with_one_name_apart(sqlite_service):
    key, ids = sqlite_service.create(), []
    for action in ("pause", "resume"):
        made, headers = make(sqlite_service, name="ci")
        ok(sqlite_service.public.post(f"/experiments/{key}/{action}", headers=headers))
        ids.append(made["id"])
    history = ok(sqlite_service.admin.get(f"/experiments/{key}/history"))["history"]
    assert [change["actor"] for change in history[1:]] == [f"ci #{each}" for each in ids]


@pytest.mark.parametrize("name", ['""', r'"a\u0000"', r'"\ud800"', f'"{"x" * 257}"'], ids=range(4))
def test_a_name_is_checked_like_any_text(sqlite_service, name):
    refused(sqlite_service.admin.post("/keys", content=f'{{"role": "admin", "name": {name}}}'), 422)


def test_revoking_a_key_that_never_was_is_refused(service):
    for key_id in (999_999, 10**30):
        refused(service.admin.delete(f"/keys/{key_id}"), 404, "unknown_key")


def test_wrong_keys_share_a_database_read_and_lock_nobody_out(sqlite_service, monkeypatch):
    reads = []
    catalogs, fresh = sqlite_service.engine.catalogs, sqlite_service.engine.catalogs.fresh
    made, _ = make(sqlite_service)
    monkeypatch.setattr(catalogs, "fresh", lambda: reads.append(1) or fresh())

    async def guess(engine):
        secrets = [*map(str, range(200)), made["key"]]
        attempts = (engine.keys.by_hash(key_hash(secret)) for secret in secrets)
        return await asyncio.gather(*attempts, return_exceptions=True)

    *wrong, right = sqlite_service.call(guess)
    assert (wrong[0].status, wrong[-1].status, right.role) == (401, 401, "admin")
    assert len(reads) < 5


def test_the_command_line_makes_lists_and_revokes_keys(sqlite_service):
    def keys(*arguments):
        return twodoors("keys", *arguments, database_url=sqlite_service.database_url).stdout

    headers = {"X-API-Key": keys("create", "--role", "analyst", "--name", "bi\x1b[2J").strip()}
    ok(sqlite_service.public.get("/experiments", headers=headers))
    key_id, role, *_, name = keys("list").splitlines()[-1].split()
    assert (role, name) == ("analyst", r"'bi\x1b[2J'")
    keys("revoke", key_id)
    wait_until(lambda: sqlite_service.public.get("/experiments", headers=headers).status_code == 401)
