"""SQLite: one connection for all of a process's writes, and read-only ones beside it."""

import asyncio
import re
import sqlite3
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any, Literal, TypeVar

import sqlalchemy
from sqlalchemy import Table

from twodoors.store.database import (
    DEFAULT_LIMIT,
    Connection,
    ContendedError,
    Row,
    UnknownOutcomeError,
    insert_sql,
    unreachable,
)
from twodoors.store.sqlite_lock import LogLock

T = TypeVar("T")

_READERS = 6
_STATEMENTS = 256
_KEYS_A_QUERY = 64
_LOCK_POLL_SECONDS = 0.005
_WRITER_PRAGMAS = (
    "synchronous = FULL",
    "fullfsync = ON",
    "secure_delete = ON",
    "cache_size = -32768",
    "wal_autocheckpoint = 4000",
    # A long read lets the log grow, and it would otherwise never shrink again.
    "journal_size_limit = 67108864",
)
# A commit that fails with one of these never wrote its last frame, so it cannot come back after a crash.
_NOT_WRITTEN = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_WRITE)


@lru_cache(maxsize=512)
def _dialect(sql: str) -> str:
    return re.sub(r"\$(?=\d)", "?", sql)


@lru_cache(maxsize=_STATEMENTS)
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


class _Writer(_Connection):
    """Holds the log's lock from `begin` until `commit`, `rollback` or `empty_log` has ended."""

    def __init__(self, driver: sqlite3.Connection, path: Path) -> None:
        super().__init__(driver)
        for pragma in _WRITER_PRAGMAS:
            driver.execute(f"PRAGMA {pragma}")
        self._lock = LogLock(path)

    def begin(self) -> bool:
        if not self._lock.take():
            return False
        try:
            self.driver.execute("BEGIN IMMEDIATE")
        except sqlite3.Error:
            self._lock.release()
            raise
        return True

    def commit(self) -> None:
        try:
            self.driver.commit()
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


class _Reader(_Connection):
    """Runs queries in a thread, since a report's may be long."""

    async def fetch_each(self, sql: str, keys: Sequence[Row], *, lock: bool = False) -> Sequence[Row]:
        query = asyncio.get_running_loop().run_in_executor(None, self._rows, sql, keys)
        try:
            return await asyncio.shield(query)
        except asyncio.CancelledError:
            # The thread must be done with the connection before anything closes it.
            while not query.done():
                self.driver.interrupt()
                await asyncio.wait([query], timeout=_LOCK_POLL_SECONDS)
            query.exception()
            raise


class Sqlite:
    shared = False

    def __init__(self, path: Path, clock: Callable[[], int] | None = None) -> None:
        self.path = path.resolve()
        self._clock = clock
        self._writer: _Writer | None = None
        self._turn = asyncio.Lock()
        self._committer = ThreadPoolExecutor(1, "commit")
        self._flush: asyncio.Future[Any] | None = None
        self._readers: list[_Reader] = []
        self._reader_turns = asyncio.Semaphore(_READERS)

    def now(self) -> int:
        return self._clock() if self._clock else time.time_ns() // 1000

    @asynccontextmanager
    async def write(self, limit: float = DEFAULT_LIMIT) -> AsyncIterator[Connection]:
        try:
            async with asyncio.timeout(limit) as timeout, self._turn:
                connection = await self._begin()
                changes = connection.driver.total_changes
                try:
                    yield connection
                except BaseException:
                    connection.rollback()
                    raise
                timeout.reschedule(None)
                if connection.driver.total_changes == changes:
                    connection.commit()
                else:
                    await self._off_loop(connection.commit)
        except sqlite3.IntegrityError as error:
            raise ContendedError from error
        except (sqlite3.OperationalError, TimeoutError) as error:
            raise unreachable(error) from error

    @asynccontextmanager
    async def read(self, limit: float = DEFAULT_LIMIT) -> AsyncIterator[Connection]:
        try:
            async with asyncio.timeout(limit), self._reader_turns:
                reader = self._readers.pop() if self._readers else _Reader(self._connect("ro", limit))
                reader.driver.execute("BEGIN")
                try:
                    yield reader
                finally:
                    reader.driver.rollback()
                    self._readers.append(reader)
        except (sqlite3.DatabaseError, TimeoutError) as error:
            raise unreachable(error) from error

    async def change_schema(self, change: Callable[[sqlalchemy.Connection], None]) -> None:
        engine = sqlalchemy.create_engine("sqlite://", creator=lambda: self._connect("rwc", DEFAULT_LIMIT))
        try:
            if not self.path.exists():
                self.path.touch(0o600)
            with engine.begin() as connection:
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")
                connection.exec_driver_sql("BEGIN IMMEDIATE")
                change(connection)
        except sqlalchemy.exc.DBAPIError as error:
            raise unreachable(error.orig or error) from error
        except OSError as error:
            raise unreachable(error) from error
        finally:
            engine.dispose()

    async def scrub(self) -> None:
        try:
            async with asyncio.timeout(DEFAULT_LIMIT):
                await self._empty_log()
        except (sqlite3.OperationalError, TimeoutError) as error:
            raise unreachable(error) from error

    async def close(self) -> None:
        self._committer.shutdown()
        for reader in self._readers:
            reader.driver.close()
        # The writer goes last, so that it folds the write-ahead log into the main file.
        if self._writer is not None:
            self._writer.close()

    def _connect(self, mode: str, lock_wait: float) -> sqlite3.Connection:
        uri = f"{self.path.as_uri()}?mode={mode}"
        return sqlite3.connect(
            uri,
            lock_wait,
            isolation_level=None,
            check_same_thread=False,
            cached_statements=_STATEMENTS,
            uri=True,
        )

    async def _begin(self) -> _Writer:
        if self._flush is not None and not self._flush.done():
            await asyncio.wait([self._flush])
        while True:
            try:
                self._writer = self._writer or _Writer(self._connect("rw", 0), self.path)
                if self._writer.begin():
                    return self._writer
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY:
                    raise
            # SQLite's own wait for another process's lock would block the event loop.
            await asyncio.sleep(_LOCK_POLL_SECONDS)

    async def _empty_log(self) -> None:
        while True:
            async with self._turn:
                if await self._off_loop((await self._begin()).empty_log):
                    return
            # A reader's snapshot keeps the log in use. Others may write between tries.
            await asyncio.sleep(_LOCK_POLL_SECONDS)

    def _off_loop(self, flush: Callable[[], T]) -> Awaitable[T]:
        """Wait for the disk in a thread. If the caller gives up, the next transaction waits in its place."""
        self._flush = asyncio.get_running_loop().run_in_executor(self._committer, flush)
        return asyncio.shield(self._flush)
