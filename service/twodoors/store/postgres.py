"""PostgreSQL, directly or through a pooler in transaction mode."""

import asyncio
import re
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import lru_cache
from itertools import count
from typing import Any, Literal, TypeAlias, cast

import asyncpg
import sqlalchemy
from sqlalchemy import Table
from sqlalchemy.ext.asyncio import create_async_engine

from twodoors.errors import TwodoorsError
from twodoors.store.database import (
    DEFAULT_LIMIT,
    Connection,
    ContendedError,
    Row,
    UnknownOutcomeError,
    insert_sql,
    unreachable,
)

Driver: TypeAlias = "asyncpg.Connection[asyncpg.Record]"

_WRITERS = 4
_READERS = 6
_CONNECT_SECONDS = 5
_CLOCK_CHECK_SECONDS = 1
_SCHEMA_LOCK = int.from_bytes(b"twodoors")
_RACES = (asyncpg.UniqueViolationError, asyncpg.TransactionRollbackError)
_FAILURES = (asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.InternalClientError, OSError)
_KEY_TYPES = {int: "bigint", str: "text", bytes: "bytea"}
_DIALECT = sqlalchemy.make_url("postgresql+asyncpg://").get_dialect()()


@lru_cache(maxsize=128)
def _inserts(tables: tuple[tuple[Table, bool], ...]) -> str:
    """One statement that adds rows to each table, from an array for each column."""
    numbers, statements = count(1), []
    for table, replace in tables:
        arrays = ", ".join(f"${next(numbers)}::{column.type.compile(_DIALECT)}[]" for column in table.columns)
        statements.append(insert_sql(table, f"SELECT * FROM unnest({arrays})", replace))
    last = statements.pop()
    others = ", ".join(f"step{i} AS ({statement})" for i, statement in enumerate(statements))
    return f"WITH {others} {last}" if others else last


@lru_cache(maxsize=128)
def _for_each(sql: str, kinds: tuple[type, ...], lock: bool) -> str:
    """One query that runs `sql` for each key in turn. The OFFSET keeps the planner from making it a scan."""
    arrays = ", ".join(f"${i}::{_KEY_TYPES[kind]}[]" for i, kind in enumerate(kinds, 1))
    names = ", ".join(f"part{i}" for i in range(1, len(kinds) + 1))
    query = re.sub(r"\$(?=\d)", "wanted.part", sql) + " OFFSET 0" + " FOR UPDATE" * lock
    return f"SELECT found.* FROM unnest({arrays}) AS wanted({names}), LATERAL ({query}) AS found"


@lru_cache(maxsize=32)
def _begin(writes: bool, limit: float) -> str:
    """Settings are local to the transaction, since a pooler shares the session with others."""
    settings: dict[str, object] = {
        "statement_timeout": round(limit * 1000),
        # A frozen replica must not keep its locks.
        "idle_in_transaction_session_timeout": round(limit * 1000),
        "jit": "off",
        # A plan made while a table was small would go on scanning it once it is large.
        "enable_seqscan": "off",
    }
    if writes:
        settings |= {"synchronous_commit": "on", "plan_cache_mode": "force_generic_plan"}
    mode = "READ COMMITTED" if writes else "REPEATABLE READ READ ONLY"
    return f"BEGIN ISOLATION LEVEL {mode}" + "".join(f"; SET LOCAL {k} = {v}" for k, v in settings.items())


class _Connection:
    dialect: Literal["sqlite", "postgresql"] = "postgresql"

    def __init__(self, driver: Driver) -> None:
        self.driver = driver
        self.wrote = False
        self._unsent: dict[Table, bool] = {}
        self._columns: list[Row] = []

    async def fetch(self, sql: str, *parameters: Any) -> Sequence[Row]:
        await self.flush()
        return cast("list[Row]", await self.driver.fetch(sql, *parameters))

    async def fetch_each(self, sql: str, keys: Sequence[Row], *, lock: bool = False) -> Sequence[Row]:
        if not keys:
            return []
        return await self.fetch(_for_each(sql, tuple(map(type, keys[0])), lock), *zip(*keys, strict=True))

    async def execute(self, sql: str, *parameters: Any) -> Sequence[Row]:
        self.wrote = True
        return await self.fetch(sql, *parameters)

    async def execute_each(self, sql: str, rows: Sequence[Row]) -> None:
        if rows:
            self.wrote = True
            await self.flush()
            await self.driver.executemany(sql, rows)

    async def insert(self, table: Table, rows: Sequence[Row], *, replace: bool = False) -> None:
        if not rows:
            return
        # The parts of one statement do not see each other's rows.
        if table in self._unsent:
            await self.flush()
        self._unsent[table] = replace
        self._columns += zip(*rows, strict=True)

    async def flush(self) -> None:
        if self._unsent:
            sql, columns = _inserts(tuple(self._unsent.items())), self._columns
            self._unsent, self._columns = {}, []
            await self.execute(sql, *columns)


class Postgres:
    shared = True

    def __init__(self, dsn: str, clock: Callable[[], int] | None = None) -> None:
        self._dsn = dsn
        self._clock = clock
        self._pooled: bool | None = None
        self._idle: list[Driver] = []
        self._writer_turns = asyncio.Semaphore(_WRITERS)
        self._reader_turns = asyncio.Semaphore(_READERS)
        self._clock_offset = (time.time_ns() - time.monotonic_ns()) // 1000
        self._clock_checked = float("-inf")

    def now(self) -> int:
        return self._clock() if self._clock else time.monotonic_ns() // 1000 + self._clock_offset

    def write(self, limit: float = DEFAULT_LIMIT) -> AbstractAsyncContextManager[Connection]:
        return self._transaction(self._writer_turns, _begin(True, limit), limit)

    def read(self, limit: float = DEFAULT_LIMIT) -> AbstractAsyncContextManager[Connection]:
        return self._transaction(self._reader_turns, _begin(False, limit), limit)

    async def change_schema(self, change: Callable[[sqlalchemy.Connection], None]) -> None:
        engine = create_async_engine(
            "postgresql+asyncpg://",
            async_creator=lambda: self._connect(cache=False),
            poolclass=sqlalchemy.NullPool,
        )
        try:
            async with engine.begin() as connection:
                await connection.exec_driver_sql("SET LOCAL lock_timeout = '60s'")
                await connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_SCHEMA_LOCK})")
                await connection.run_sync(change)
        except sqlalchemy.exc.DBAPIError as error:
            raise unreachable(error.orig or error) from error
        except (*_FAILURES, ValueError) as error:
            raise unreachable(error) from error

    async def scrub(self) -> None:
        """PostgreSQL's own vacuum does this, in its own time."""

    async def close(self) -> None:
        while self._idle:
            self._idle.pop().terminate()

    @asynccontextmanager
    async def _transaction(
        self, turns: asyncio.Semaphore, begin: str, limit: float
    ) -> AsyncIterator[Connection]:
        driver: Driver | None = None
        committing = False
        try:
            async with asyncio.timeout(limit), turns:
                driver = await self._take()
                await driver.execute(begin)
                await self._check_clock(driver)
                connection = _Connection(driver)
                try:
                    yield connection
                except TwodoorsError:
                    await driver.execute("ROLLBACK")
                    self._idle.append(driver)
                    driver = None
                    raise
                await connection.flush()
                # Rolling back a transaction that only locked rows saves a flush of the log.
                committing = connection.wrote
                await driver.execute("COMMIT" if committing else "ROLLBACK")
                self._idle.append(driver)
                driver = None
        except _RACES as error:
            raise ContendedError from error
        except _FAILURES as error:
            # Whatever broke this connection has probably broken the idle ones too.
            await self.close()
            raise (UnknownOutcomeError() if committing else unreachable(error)) from error
        finally:
            if driver is not None:
                driver.terminate()

    async def _take(self) -> Driver:
        while self._idle:
            if not (driver := self._idle.pop()).is_closed():
                return driver
        if self._pooled is None:
            probe = await self._connect(cache=False)
            try:
                # A pooler makes up the process id that it announces, and keeps no prepared statements.
                await probe.execute("BEGIN")
                self._pooled = await probe.fetchval("SELECT pg_backend_pid()") != probe.get_server_pid()
                await probe.execute("ROLLBACK")
            finally:
                probe.terminate()
        return await self._connect(cache=not self._pooled)

    async def _connect(self, *, cache: bool) -> Driver:
        return await asyncpg.connect(
            self._dsn,
            timeout=_CONNECT_SECONDS,
            statement_cache_size=256 if cache else 0,
            max_cached_statement_lifetime=0,
            server_settings={"application_name": "twodoors"},
        )

    async def _check_clock(self, driver: Driver) -> None:
        if time.monotonic() - self._clock_checked > _CLOCK_CHECK_SECONDS:
            now = await driver.fetchval("SELECT (extract(epoch FROM clock_timestamp()) * 1000000)::bigint")
            # Read after the reply, so that this clock may lag the database's but never leads it.
            self._clock_offset = now - time.monotonic_ns() // 1000
            self._clock_checked = time.monotonic()
