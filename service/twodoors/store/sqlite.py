"""SQLite: one connection for all of a process's writes, and read-only ones beside it."""

import asyncio
import sqlite3
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy

from twodoors.store.database import (
    DEFAULT_LIMIT,
    Connection,
    ContendedError,
    unreachable,
)
from twodoors.store.sqlite_connections import POLL_SECONDS, STATEMENTS, ReadConnection, WriteConnection

T = TypeVar("T")

_READERS = 6


class Sqlite:
    shared = False

    def __init__(self, path: Path, clock: Callable[[], int] | None = None) -> None:
        self.path = path.resolve()
        self._clock = clock
        self._writer: WriteConnection | None = None
        self._turn = asyncio.Lock()
        self._committer = ThreadPoolExecutor(1, "commit")
        self._flush: asyncio.Future[Any] | None = None
        self._readers: list[ReadConnection] = []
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
                reader = self._readers.pop() if self._readers else ReadConnection(self._connect("ro", limit))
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
            timeout=lock_wait,
            isolation_level=None,
            check_same_thread=False,
            cached_statements=STATEMENTS,
            uri=True,
        )

    async def _begin(self) -> WriteConnection:
        if self._flush is not None and not self._flush.done():
            await asyncio.wait([self._flush])
        while True:
            try:
                self._writer = self._writer or WriteConnection(self._connect("rw", 0), self.path)
                if self._writer.begin():
                    return self._writer
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY:
                    raise
            # SQLite's own wait for another process's lock would block the event loop.
            await asyncio.sleep(POLL_SECONDS)

    async def _empty_log(self) -> None:
        while True:
            async with self._turn:
                if await self._off_loop((await self._begin()).empty_log):
                    return
            # A reader's snapshot keeps the log in use. Others may write between tries.
            await asyncio.sleep(POLL_SECONDS)

    def _off_loop(self, flush: Callable[[], T]) -> Awaitable[T]:
        """Wait for the disk in a thread. If the caller gives up, the next transaction waits in its place."""
        self._flush = asyncio.get_running_loop().run_in_executor(self._committer, flush)
        return asyncio.shield(self._flush)
