import asyncio
import sqlite3
import threading
from contextlib import closing

import pytest
from typer.testing import CliRunner

from tests.support import ledgers
from tests.support.api import ok, wait_until
from tests.support.service import Service, migrate, twodoors
from twodoors.cli.commands.db import app
from twodoors.errors import TwodoorsError
from twodoors.store import tables


def db(*arguments, url):
    return CliRunner().invoke(app, list(map(str, arguments)), env={"TWODOORS_DATABASE_URL": url})


def succeeds(*arguments, url):
    done = db(*arguments, url=url)
    assert done.exit_code == 0, done.exception
    return done.output


def fails(*arguments, url):
    done = db(*arguments, url=url)
    assert isinstance(done.exception, TwodoorsError), done
    return done.exception.detail


@pytest.fixture
def url(tmp_path):
    return f"sqlite:///{tmp_path}/twodoors.db"


def test_only_upgrade_creates_a_database(url, tmp_path):
    assert "TWODOORS_DATABASE_URL" in fails("backup", tmp_path / "backup.db", url=url)
    assert list(tmp_path.iterdir()) == []
    succeeds("upgrade", url=url)
    assert "Runs: 0." in succeeds("verify", url=url)


def test_a_backup_taken_under_load_restores_all_that_was_acknowledged_before_it(url, tmp_path):
    backup, stop, acknowledged = tmp_path / "backup.db", threading.Event(), []
    with Service(url) as service:
        key = service.create()

        def visit():
            while not stop.is_set():
                choice = service.choose(key, len(acknowledged))
                service.reward(choice)
                acknowledged.append(choice)

        first = service.choose(key, "first")
        visitor = threading.Thread(target=visit)
        visitor.start()
        try:
            wait_until(lambda: len(acknowledged) > 20)
            succeeds("verify", url=url)
            earlier = list(acknowledged)
            succeeds("backup", backup, url=url)
        finally:
            stop.set()
            visitor.join()
        assert "already exists" in fails("backup", backup, url=url)
    assert backup.stat().st_mode & 0o777 == 0o600
    with Service(f"sqlite:///{backup}") as restored:
        assert restored.choose(key, "first") == first | {"reason": "sticky"}
        assert {restored.reward(choice) for choice in earlier} == {"duplicate"}
        assert ledgers.differences(restored, key) == []


def test_prune_reports_what_went_and_verify_names_a_difference(url, tmp_path):
    with Service(url) as service:
        service.clock.skip(-3 * 86400)
        key = ledgers.create(service)
        ledgers.fill(service, key)
    assert "pruned: 60." in succeeds("prune", "--older-than-days", 2.5, url=url)
    with closing(sqlite3.connect(tmp_path / "twodoors.db")) as database, database:
        database.execute("UPDATE pruned_totals SET n = n + 1")
    done = twodoors("db", "verify", database_url=url)
    assert done.returncode == 1
    assert f'{key}, run 1: arm "a"' in done.stdout


def test_a_copy_on_postgres_has_every_row_and_carries_on(url, postgres):
    target = postgres.new_database()
    with Service(url) as service:
        key, pruned = ledgers.create(service, sticky=True), ledgers.create(service)
        choices = ledgers.fill(service, key)
        ledgers.fill(service, pruned)
        ledgers.prune(service, pruned)
        service.link(f"{key}-7", "Ünï/码")
        ok(service.admin.post("/keys", json={"name": "reports", "role": "analyst"}))
        before = ledgers.reports(service, key)
        assert "Stop the service" in fails("copy", target, url=url)
        rows = {name: set(service.query(f"SELECT * FROM {name}")) for name in tables.metadata.tables}
    assert [name for name, found in rows.items() if not found] == ["sessions"]
    succeeds("copy", target, url=url)
    assert "already holds" in fails("copy", target, url=url)
    with Service(target) as moved:
        assert {name: set(moved.query(f"SELECT * FROM {name}")) for name in rows} == rows
        assert ledgers.reports(moved, key) == before
        assert moved.choose(key, "Ünï/码")["decision_id"] == choices[7]["decision_id"]
        assert moved.reward(experiment=key, unit_id=f"{key}-5", event_id="u") == "duplicate"
        assert ok(moved.admin.get(f"/experiments/{moved.create()}"))
        assert ledgers.differences(moved, key) == ledgers.differences(moved, pruned) == []


def test_a_copy_that_reads_back_differently_leaves_the_target_empty(url, postgres):
    target = postgres.new_database()
    with Service(url) as service:
        service.choose(service.create(), "u")
    asyncio.run(migrate(target))
    postgres.sql("ALTER TABLE decisions ALTER vector_id TYPE real", target)
    assert '"decisions" read back differently' in fails("copy", target, url=url)
    assert postgres.sql("SELECT count(*) FROM arms", target) == "0"


def test_a_malformed_target_is_refused_without_quoting_its_password(url):
    succeeds("upgrade", url=url)
    detail = fails("copy", "postgresql://user:hun/ter@127.0.0.1/name", url=url)
    assert "percent-encoded" in detail
    assert "hun" not in detail
