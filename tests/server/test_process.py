import json
import os
import signal
import socket

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.api import ADMIN_KEY, refused, wait_until
from tests.support.postgres import PostgresServer, free_port
from tests.support.service import ServerProcess, twodoors
from twodoors.errors import InvalidError
from twodoors.settings import load_settings


def scrape(server):
    text = httpx.get(f"{server.url}/metrics", headers={"X-API-Key": ADMIN_KEY}, timeout=30).text
    return {
        " ".join((sample.name.removeprefix("twodoors_"), *sample.labels.values())): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("DATABSE_URL", "x", "Did you mean TWODOORS_DATABASE_URL"),
        ("DB_URL", "x", "not a setting"),
        ("KEYLESS_RATE", "fast", "TWODOORS_KEYLESS_RATE"),
        ("ALLOWED_ORIGINS", "shop.example", "not an origin"),
        ("TRUSTED_PROXIES", "*", "TWODOORS_TRUSTED_PROXIES"),
        ("DATABASE_URL", "postgres://me:secret#1@localhost/db", "percent-encoded"),
    ],
)
def test_a_wrong_setting_is_named(monkeypatch, name, value, message):
    monkeypatch.setenv(f"TWODOORS_{name}", value)
    with pytest.raises(InvalidError, match=message) as caught:
        load_settings()
    assert "secret" not in caught.value.detail


def test_a_port_in_use_stops_start_up_before_a_key_is_made(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = twodoors("serve", "--port", taken.getsockname()[1], cwd=tmp_path)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert not list(tmp_path.iterdir())


def test_an_unreachable_database_stops_start_up_with_one_line():
    done = twodoors(
        "serve", "--port", free_port(), database_url=f"postgres://u:secret@127.0.0.1:{free_port()}/d"
    )
    [line] = done.stderr.splitlines()
    assert "TWODOORS_DATABASE_URL" in line
    assert "secret" not in line


def test_sigterm_fails_readiness_but_goes_on_serving_and_ctrl_c_does_not_wait(tmp_path):
    with ServerProcess(f"sqlite:///{tmp_path}/t.db", drain_seconds="300") as server:
        key = server.create()
        server.process.terminate()
        wait_until(lambda: not server.is_ready())
        refused(server.public.get("/readyz"), 503, "draining")
        assert server.choose(key)["counted"]
        server.kill()
        server.start()
        server.process.send_signal(signal.SIGINT)
        assert server.process.wait(30) == 0


def test_workers_share_metrics_and_an_outage_leaks_nothing(needs_postgres):
    with PostgresServer() as postgres, ServerProcess(postgres.url(), workers=2, drain_seconds="0") as server:
        wait_until(lambda: scrape(server)["workers"] == 2, 60)
        key = server.create()
        for _ in range(20):
            httpx.post(f"{server.url}/choose", json={"experiment": key, "force": "a"}, timeout=30)
        server.batch("reward", [{"experiment": key, "unit_id": "private-unit"}, {}])
        server.admin.get(f"/experiments/{key}/units/private-unit")
        expected = {"decisions_total forced": 20, "rewards_total ignored": 1, "rewards_total refused": 1}
        wait_until(lambda: expected.items() <= scrape(server).items())
        postgres.stop()
        for _ in range(40):
            detail = refused(
                server.public.post("/reward", json={"experiment": key, "unit_id": "private-unit"}), 503
            )
            assert "127.0.0.1" not in detail
        wait_until(lambda: scrape(server)["database_up"] == 0)
        assert "private-unit" not in str(scrape(server)) + server.output
        os.kill(server.process.pid, signal.SIGTERM)
        assert server.process.wait(30) == 0
        messages = [json.loads(line)["message"] for line in server.output.splitlines()]
        assert 0 < sum("failed" in message for message in messages) < 20
