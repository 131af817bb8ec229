"""Running statements on SQLite: on the connection that writes, or on one that reads."""

import asyncio
import re
import sqlite3
import time
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any, Literal

from sqlalchemy import Table

from twodoors.store.database import Row, UnknownOutcomeError, insert_sql
from twodoors.store.sqlite_lock import LogLock
from twodoors.store.sqlite_pacing import Pacing

STATEMENTS = 256
_KEYS_A_QUERY = 64
POLL_SECONDS = 0.005
_WRITER_PRAGMAS = (
    "synchronous = FULL",
    "fullfsync = ON",
    "secure_delete = ON",
    "cache_size = -32768",
    # A long read lets the log grow, and it would otherwise never shrink again.
    "journal_size_limit = 67108864",
)
# A commit that fails with one of these never wrote its last frame, so it cannot come back after a crash.
_NOT_WRITTEN = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_WRITE)


@lru_cache(maxsize=512)
def _dialect(sql: str) -> str:
    return re.sub(r"\$(?=\d)", "?", sql)


@lru_cache(maxsize=STATEMENTS)
def _for_each(sql: str, width: int, keys: int) -> str:
    """One query that runs `sql` for several keys. The CROSS JOIN keeps them as its outer loop."""
    wanted = ", ".join([f"({', '.join('?' * width)})"] * keys)
    query = re.sub(r"\$(?=\d)", "wanted.column", sql)
    return re.sub(r"\bFROM\b", f"FROM (VALUES {wanted}) AS wanted CROSS JOIN", query, count=1)


@lru_cache(maxsize=128)
def _insert(table: Table, replace: bool) -> str:
    return insert_sql(table, f"VALUES ({', '.join('?' * len(table.columns))})", replace)


class _Connection:
    """Runs statements on the event loop: in a thread, each row would wait its turn for the GIL."""

    dialect: Literal["sqlite", "postgresql"] = "sqlite"

    def __init__(self, driver: sqlite3.Connection) -> None:
        self.driver = driver

    async def fetch(self, sql: str, *parameters: Any) -> Sequence[Row]:
        return await self.fetch_each(sql, [parameters])

    async def fetch_each(self, sql: str, keys: Sequence[Row], *, lock: bool = False) -> Sequence[Row]:
        return self._rows(sql, keys)

    execute = fetch

    async def execute_each(self, sql: str, rows: Sequence[Row]) -> None:
        if rows:
            self.driver.executemany(_dialect(sql), rows)

    async def insert(self, table: Table, rows: Sequence[Row], *, replace: bool = False) -> None:
        if rows:
            self.driver.executemany(_insert(table, replace), rows)

    async def flush(self) -> None:
        """Nothing is held back, since there is no round trip to save."""

    def _rows(self, sql: str, keys: Sequence[Row]) -> list[Row]:
        execute = self.driver.cursor().execute
        if len(keys) < 2 or "ORDER BY" in sql:
            sql = _dialect(sql)
            return [row for key in keys for row in execute(sql, key)]
        rows: list[Row] = []
        done = 0
        while left := len(keys) - done:
            # Powers of two, so that few statements need preparing.
            size = min(1 << (left.bit_length() - 1), _KEYS_A_QUERY)
            parameters = [*chain.from_iterable(keys[done : (done := done + size)])]
            rows += execute(_for_each(sql, len(keys[0]), size), parameters)
        return rows


class WriteConnection(_Connection):
    """Holds the log's lock from `begin` until `commit`, `rollback` or `empty_log` has ended."""

    def __init__(self, driver: sqlite3.Connection, path: Path) -> None:
        super().__init__(driver)
        for pragma in _WRITER_PRAGMAS:
            driver.execute(f"PRAGMA {pragma}")
        self._lock = LogLock(path)
        self._pacing = Pacing(path)
        self._checkpoint_pages = 0
        self._began = 0.0

    def begin(self) -> bool:
        if self._checkpoint_pages != self._pacing.pages:
            self.driver.execute(f"PRAGMA wal_autocheckpoint = {self._pacing.pages}").close()
            self._checkpoint_pages = self._pacing.pages
        if not self._lock.take():
            return False
        try:
            self.driver.execute("BEGIN IMMEDIATE")
        except sqlite3.Error:
            self._lock.release()
            raise
        self._began = time.monotonic()
        return True

    def commit(self) -> None:
        started = time.monotonic()
        try:
            self.driver.commit()
            self._pacing.committed(started - self._began, time.monotonic() - started)
        except sqlite3.Error as error:
            if error.sqlite_errorcode in _NOT_WRITTEN:
                raise
            raise UnknownOutcomeError from error
        finally:
            self.rollback()

    def rollback(self) -> None:
        try:
            self.driver.rollback()
        finally:
            self._lock.release()

    def empty_log(self) -> bool:
        try:
            self.driver.rollback()
            [(busy, _, _)] = self.driver.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            return not busy
        finally:
            self._lock.release()

    def close(self) -> None:
        self.driver.close()
        self._lock.close()


class ReadConnection(_Connection):
    """Runs queries in a thread, since a report's may be long."""

    async def fetch_each(self, sql: str, keys: Sequence[Row], *, lock: bool = False) -> Sequence[Row]:
        query = asyncio.get_running_loop().run_in_executor(None, self._rows, sql, keys)
        try:
            return await asyncio.shield(query)
        except asyncio.CancelledError:
            # The thread must be done with the connection before anything closes it.
            while not query.done():
                self.driver.interrupt()
                await asyncio.wait([query], timeout=POLL_SECONDS)
            query.exception()
            raise
