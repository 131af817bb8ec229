"""The Python clients. Each test that takes `connect` runs on both."""

import asyncio
import inspect
import json
import os
import re
import subprocess
import sys
import warnings
from contextlib import ExitStack
from datetime import UTC, datetime
from decimal import Decimal
from uuid import UUID

import httpx
import pytest

from tests.support.api import ADMIN_KEY, wait_until
from tests.support.sites import dripping, hanging, stopped
from twodoors import AsyncClient, Client, errors
from twodoors.client import admin, shapes

BUSY = {"status": 503, "code": "database_unavailable", "detail": "Try again."}


class Awaited:
    """An AsyncClient that is called like a Client."""

    def __init__(self, client, runner):
        self._client, self._runner = client, runner

    def __getattr__(self, name):
        async def finish(started):
            return [piece async for piece in started] if inspect.isasyncgen(started) else await started

        return lambda *args, **kwargs: self._runner.run(finish(getattr(self._client, name)(*args, **kwargs)))


@pytest.fixture(params=["sync", "async"])
def connect(request):
    with ExitStack() as stack:

        def make(*args, **kwargs):
            if request.param == "sync":
                return stack.enter_context(Client(*args, **kwargs))
            client = Awaited(AsyncClient(*args, **kwargs), stack.enter_context(asyncio.Runner()))
            stack.callback(client.aclose)
            return client

        yield make


@pytest.fixture
def client(connect, sqlite_service):
    return connect(sqlite_service.url, ADMIN_KEY)


def scripted(connect, *responses, **settings):
    """A client that gets these responses in turn, and the requests that it has sent."""
    sent = []

    def answer(request):
        sent.append(request)
        return responses[min(len(sent), len(responses)) - 1]

    return connect("http://service/ab", transport=httpx.MockTransport(answer), **settings), sent


def test_a_visitor_is_chosen_exposed_linked_and_rewarded(client, sqlite_service):
    key = sqlite_service.create()
    guest, account = UUID(int=hash(key) % 2**64), f"../{key}?#%2F é"
    choice = client.choose(key, guest, defer=True, context={"cart": 3}, eligible=("b",), timeout=30)
    assert (choice["arm"], choice["counted"]) == ("b", False)
    assert client.expose(choice["decision_id"])["status"] == "applied"
    assert client.link(guest, account) == []
    assert client.look_up(key, account)["decision_id"] == choice["decision_id"]
    order = {"unit_id": account, "experiment": key, "reward": Decimal("59.90"), "event_id": 1}
    assert [client.reward(**order)["status"] for _ in range(2)] == ["applied", "duplicate"]
    assert sqlite_service.totals(key) == (1, 59.9)


def test_a_batch_gives_a_result_or_an_error_for_each_request(client, sqlite_service):
    key = sqlite_service.create()
    choice, error = client.choose_batch(
        [{"experiment": key}, {"experiment": "no", "default": "a"}], timeout=30
    )
    assert isinstance(error, errors.NotFoundError)
    receipt, error = client.reward_batch([{"decision_id": choice["decision_id"]}, {"reward": 1}])
    assert (receipt["status"], type(error)) == ("applied", errors.InvalidError)


def test_an_experiment_is_managed_from_start_to_end(client, sqlite_service, monkeypatch):
    monkeypatch.setattr(admin, "PAGE_SIZE", 1)
    others = {sqlite_service.create(), sqlite_service.create()}
    key = client.create_experiment("v1.0", ["a", {"key": "b", "payload": 1}], traffic=0.5)["key"]
    assert others | {key} <= {experiment["key"] for experiment in client.experiments()}
    client.update_experiment(key, traffic=1)
    client.add_arms(key, [".."])
    assert client.update_arm(key, "..", retired=True)["arms"][2]["retired"]
    assert [client.pause(key)["status"], client.resume(key)["status"]] == ["paused", "running"]
    client.choose(key, timeout=30)
    assert client.conclude(key, "b")["winner"] == "b"
    assert client.reset(key, sticky=False)["run"] == 2
    assert client.experiment(key, run=1)["sticky"]
    assert client.history(key)[-1]["action"] == "reset"
    with pytest.raises(errors.ConflictError, match="confirm"):
        client.delete_experiment(key)
    assert client.delete_experiment(key, confirm=key) is None


def test_the_results_of_an_earlier_run_are_read(client, sqlite_service):
    key = sqlite_service.create(segments=["country"])
    sqlite_service.choose(key, "u-17", context={"country": "DE"})
    client.reset(key)
    assert sum(arm["n"] for arm in client.stats(key, run=1)["arms"]) == 1
    [start] = wait_until(
        lambda: client.timeseries(key, interval="day", timezone="Asia/Tokyo", run=1)["starts"]
    )
    assert start.endswith("T00:00:00+09:00")
    assert not client.timeseries(key, before=datetime(2020, 1, 1, tzinfo=UTC), run=1)["starts"]
    assert client.segments(key, "country", run=1)["run"] == 1
    assert json.loads(b"".join(client.export(key, "jsonl", run=1)))["unit_id"] == "u-17"
    with pytest.raises(errors.NotFoundError, match="does not exist"):
        list(client.export("misspelt"))


def test_an_export_that_is_cut_short_raises(connect):
    class CutShort(httpx.SyncByteStream, httpx.AsyncByteStream):
        def __iter__(self):
            yield b"decision_id,arm\n"
            raise httpx.RemoteProtocolError("incomplete chunked read")

        async def __aiter__(self):
            for piece in self:
                yield piece

    client, _ = scripted(connect, httpx.Response(200, stream=CutShort()))
    with pytest.raises(errors.UnavailableError, match="before the answer was complete"):
        list(client.export("e"))


def test_keys_are_made_and_revoked_and_a_unit_is_erased(connect, client, sqlite_service):
    made, key = client.create_key("server", "shop"), sqlite_service.create()
    assert made["id"] in [each["id"] for each in client.api_keys()]
    shop = connect(sqlite_service.url, made["key"])
    shop.choose(key, "leaver", timeout=30)
    client.erase_unit("leaver")
    with pytest.raises(errors.NotFoundError):
        shop.look_up(key, "leaver")
    client.revoke_key(made["id"])
    with pytest.raises(errors.UnauthorizedError):
        shop.look_up(key, "leaver")
    assert "# TYPE" in client.metrics()
    assert client.health() == client.ready() == {"status": "ok"}


@pytest.mark.parametrize(
    ("outage", "code", "counted"),
    [(stopped, "cannot_connect", False), (hanging, "timed_out", None), (dripping, "timed_out", None)],
)
def test_an_outage_gives_the_default_and_a_warning_or_else_an_error(connect, caplog, outage, code, counted):
    seconds = 30 if outage is stopped else 0.1
    with outage() as url:
        client = connect(url.replace("//", "//proxy:hunter2@"))
        choice = client.choose(
            "shelf", default=[{"key": "a", "payload": 1}, "b", "c"], count=2, timeout=seconds
        )
        with pytest.raises(errors.UnavailableError) as raised:
            client.choose("shelf", timeout=seconds)
    assert (choice["arm"], choice["payload"], choice["reason"], choice["counted"]) == (
        "a",
        1,
        "fallback",
        counted,
    )
    assert [item["arm"] for item in choice["items"]] == ["a", "b"]
    assert raised.value.code == code
    assert url in raised.value.detail
    assert "hunter2" not in raised.value.detail
    assert 'default for "shelf"' in caplog.text


@pytest.mark.parametrize("status", [200, 302, 404, 502])
def test_a_proxys_own_page_is_an_outage(connect, status):
    client, _ = scripted(connect, httpx.Response(status, html="<h1>Back soon</h1>"))
    with_default, without = client.choose_batch([{"experiment": "e", "default": "a"}, {"experiment": "f"}])
    assert (with_default["arm"], without.code) == ("a", "unexpected_response")


def test_a_default_never_hides_a_callers_bug(connect, client, sqlite_service):
    key = sqlite_service.create()
    with pytest.raises(errors.NotFoundError, match='"chekout" does not exist') as raised:
        client.choose("chekout", default="a", timeout=30)
    assert raised.value.code == "unknown_experiment"
    for mistake in (
        {"unit_id": ""},
        {"context": {"cart": float("nan")}},
        {"deffer": True},
        {"default": True},
    ):
        with pytest.raises(errors.InvalidError):
            client.choose(key, **{"default": "a", "timeout": 30} | mistake)
    with pytest.raises(errors.UnauthorizedError):
        connect(sqlite_service.url, "wrong").choose(key, default="a", timeout=30)
    with pytest.raises(errors.InvalidError, match="no slash"):
        client.experiment(f"{key}/history")


@pytest.mark.parametrize("named", [{"decision_id": "d"}, {"unit_id": "u", "goal": "g", "event_id": 0}])
def test_a_reward_that_is_safe_to_repeat_is_sent_again_unchanged(connect, named):
    client, sent = scripted(
        connect, httpx.Response(503, json=BUSY), httpx.Response(200, json={"status": "late"})
    )
    assert client.reward(**named) == {"status": "late"}
    assert [(str(each.url), each.content) for each in sent] == 2 * [
        ("http://service/ab/reward", sent[0].content)
    ]
    assert json.loads(sent[0].content)["event_id"] == named.get("event_id")


def test_nothing_else_is_sent_again(connect):
    client, sent = scripted(connect, httpx.Response(503, json=BUSY))
    calls = [
        lambda: client.reward(unit_id="u", experiment="e"),
        lambda: client.reward_batch([{"decision_id": "d"}, {"unit_id": "u", "goal": "g"}]),
        lambda: client.choose("e", "u"),
        lambda: client.reset("e"),
    ]
    for call in calls:
        with pytest.raises(errors.UnavailableError, match="Try again"):
            call()
    assert len(sent) == len(calls)


def test_a_retry_after_beyond_the_timeout_ends_the_call(connect):
    client, sent = scripted(connect, httpx.Response(503, json=BUSY, headers={"retry-after": "3600"}))
    with pytest.raises(errors.UnavailableError):
        client.reward("d")
    assert len(sent) == 1


def test_settings_come_from_the_environment(connect, sqlite_service, monkeypatch):
    monkeypatch.setenv("TWODOORS_URL", f"{sqlite_service.url}/")
    monkeypatch.setenv("TWODOORS_API_KEY", f"{ADMIN_KEY}\n")
    assert connect().experiment(sqlite_service.create())["status"] == "running"
    monkeypatch.setenv("TWODOORS_URL", "localhost:8000")
    with pytest.raises(errors.InvalidError, match="TWODOORS_URL"):
        connect()


def test_calls_that_are_given_up_at_any_moment_leave_no_connection_stuck(sqlite_service):
    async def give_up_at_each_step():
        async with AsyncClient(sqlite_service.url) as client:
            transport = client._http._transport
            for steps in range(30):
                call = asyncio.ensure_future(client.health())
                for _ in range(steps):
                    await asyncio.sleep(0)
                call.cancel()
                await asyncio.gather(call, *client._sending, return_exceptions=True)
                assert all(each.is_idle() for each in transport._pool.connections)
                await transport.aclose()

    asyncio.run(give_up_at_each_step())


def test_a_forked_worker_has_connections_of_its_own():
    with Client("http://service") as client, warnings.catch_warnings(action="ignore"):
        inherited = client._pool
        if (child := os.fork()) == 0:
            os._exit(client._pool is inherited)
        assert os.waitpid(child, 0)[1] == 0


def test_the_client_has_every_route_and_the_fields_of_its_answers(sqlite_service, connect):
    reference = sqlite_service.public.get("/openapi.json").json()
    client, sent = scripted(connect, httpx.Response(404, json=BUSY | {"status": 404}))
    for name, method in inspect.getmembers(Client, inspect.isfunction):
        if not name.startswith("_") and name != "close":
            parameters = list(inspect.signature(method).parameters.values())[1:]
            needed = [p for p in parameters if p.default is p.empty and p.kind is not p.VAR_KEYWORD]
            with pytest.raises(errors.NotFoundError):
                list(getattr(client, name)(*([] if "batch" in name else "X" for _ in needed)))
    assert {(request.method.lower(), request.url.path.removeprefix("/ab")) for request in sent} == {
        (method, re.sub(r"\{.*?\}", "X", path))
        for path, operations in reference["paths"].items()
        for method in operations
        if not path.startswith(("/ofrep", "/twodoors."))
    }
    for name in ("Choice", "Slot", "Exposure", "Receipt", "Assignment", "Experiment", "Stats", "ArmStats"):
        fields = reference["components"]["schemas"][name]["properties"]
        assert getattr(shapes, name).__annotations__.keys() == fields.keys(), name


def test_importing_the_client_loads_no_server_code():
    code = "import sys; from twodoors import AsyncClient, Client; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert not {"pydantic", "numpy", "fastapi", "starlette", "sqlalchemy"} & set(loaded)
    assert {name.split(".")[1] for name in loaded if name.startswith("twodoors.")} == {"client", "errors"}
