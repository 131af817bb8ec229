import asyncio
import sqlite3
from contextlib import suppress

import pytest

from tests.support.service import migrate
from twodoors.domain.decisions import Decision
from twodoors.domain.rewards import Outcome
from twodoors.errors import UnavailableError
from twodoors.store import decisions, erasing, pruning, rewards, tables
from twodoors.store.database import ContendedError
from twodoors.store.sqlite_lock import LogLock
from twodoors.store.urls import database_at


def decision(number):
    return Decision(1, number, b"secret", 0, str(number), True, number, 0.5, 1, None, None)


def with_database(url, work):
    async def run():
        await migrate(url)
        database = database_at(url)
        try:
            await work(database)
        finally:
            await database.close()

    asyncio.run(run())


async def fill(connection, size):
    await decisions.add(connection, [decision(number) for number in range(size)])
    await rewards.add(
        connection,
        [(1, number, number, "", "", False, 1.0, True, False, 1.0) for number in range(size)],
        {(1, number, ""): Outcome(1.0, 0.0, 1.0) for number in range(size)},
    )


async def look_up(connection, numbers):
    by_id = await decisions.by_id(connection, [(1, number) for number in numbers])
    by_unit = await decisions.by_unit(connection, [(1, str(number)) for number in numbers], sticky=True)
    _, deliveries = await rewards.earlier(connection, [(1, number, "", "") for number in numbers])
    return sorted(by_id.values()), sorted(by_unit), sorted(key[1] for key in deliveries)


def test_any_number_of_keys_finds_each_of_their_rows_once(database_url):
    async def work(database):
        async with database.write(30) as connection:
            await fill(connection, 200)
            for size in (0, 1, 2, 3, 63, 64, 65, 191, 300):
                found = range(min(size, 200))
                expected = [decision(number) for number in found]
                assert await look_up(connection, range(size)) == (expected, expected, list(found))

    with_database(database_url, work)


def test_sqlite_takes_no_more_steps_to_find_erase_and_prune_rows_in_a_larger_ledger(tmp_path):
    steps = []

    def count_step():
        steps[-1] += 1

    for size in (200, 5000):

        async def work(database, size=size):
            async with database.write(30) as connection:
                await fill(connection, size)
                steps.append(0)
                connection.driver.set_progress_handler(count_step, 10)
                await look_up(connection, range(100))
                await erasing.anonymise(connection, [(1, number) for number in range(100)])
                await pruning.remove(connection, 1, range(100), [])

        with_database(f"sqlite:///{tmp_path}/{size}.db", work)
    assert 0 < steps[1] <= 1.1 * steps[0]


def test_a_transaction_sees_its_inserts_and_a_later_one_replaces_an_earlier(database_url):
    async def work(database):
        async with database.write() as connection:
            await connection.insert(tables.sessions, [("a", "first", 1)])
            await connection.insert(tables.links, [("u", "u", 0)])
            await connection.insert(tables.sessions, [("a", "second", 1)], replace=True)
            assert [tuple(row) for row in await connection.fetch("SELECT key_hash FROM sessions")] == [
                ("second",)
            ]
            await connection.insert(tables.links, [("v", "u", 1)])
        async with database.read() as connection:
            assert len(await connection.fetch("SELECT * FROM links")) == 2

    with_database(database_url, work)


def test_a_last_insert_that_clashes_saves_nothing_and_is_known_to_have_failed(database_url):
    async def clash(database):
        async with database.write() as connection:
            await connection.insert(tables.links, [("u", "u", 0)])
            await connection.insert(tables.sessions, [("a", "key", 1), ("a", "key", 2)])

    async def work(database):
        with pytest.raises(ContendedError):
            await clash(database)
        async with database.read() as connection:
            assert not await connection.fetch("SELECT * FROM links")

    with_database(database_url, work)


def test_sqlite_writes_only_with_the_logs_lock_and_always_gives_it_back(tmp_path):
    async def write(database, limit=30):
        async with database.write(limit) as connection:
            await connection.insert(tables.sessions, [("a", "key", 1)])

    async def work(database):
        async with database.write():
            other = LogLock(database.path)
            assert not other.take()
        assert other.take()
        with pytest.raises(UnavailableError):
            await write(database, 0.05)
        other.release()

        outsider = sqlite3.connect(database.path, isolation_level=None)
        outsider.execute("BEGIN IMMEDIATE")
        with pytest.raises(UnavailableError):
            await write(database, 0.05)
        outsider.close()
        for step in (write(database), write(database), database.scrub()):
            assert other.take()
            other.release()
            with suppress(ContendedError):
                await step
        assert other.take()
        other.close()

    with_database(f"sqlite:///{tmp_path}/t.db", work)
