"""What the rest of the program needs of a database.

Statements are plain SQL that both dialects accept, with `$1` parameters. They go straight to the driver,
because building and adapting them through SQLAlchemy would cost more than running them.
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Any, Literal, Protocol

import sqlalchemy
from sqlalchemy import Table

from twodoors.errors import UnavailableError

Row = Sequence[Any]
DEFAULT_LIMIT = 2.5


class ContendedError(UnavailableError):
    """The transaction lost a race with another and was rolled back. Running it again will settle that."""

    def __init__(self) -> None:
        super().__init__("database_busy", "Another request changed the same data at that moment. Try again.")


class UnknownOutcomeError(UnavailableError):
    """COMMIT was sent and never answered."""

    def __init__(self) -> None:
        super().__init__(
            "outcome_unknown", "The database did not confirm the write, which may have been saved. Try again."
        )


def unreachable(cause: BaseException) -> UnavailableError:
    reason = str(cause).partition("\n")[0] or "it did not answer in time"
    return UnavailableError("database_unavailable", f"The database is out of reach ({reason}). Try again.")


class Connection(Protocol):
    """An open transaction."""

    dialect: Literal["sqlite", "postgresql"]

    async def fetch(self, sql: str, *parameters: Any) -> Sequence[Row]:
        """Run a query."""

    async def fetch_each(self, sql: str, keys: Sequence[Row], *, lock: bool = False) -> Sequence[Row]:
        """Run a query once for each key, in one round trip. `lock` holds its rows until the end.

        The query is one plain SELECT. An ORDER BY, and a LIMIT with it, apply to each key's rows.
        """

    async def execute(self, sql: str, *parameters: Any) -> Sequence[Row]:
        """Run a statement that writes, and give what it returns."""

    async def execute_each(self, sql: str, rows: Sequence[Row]) -> None:
        """Run a statement that writes once for each row, in one round trip."""

    async def insert(self, table: Table, rows: Sequence[Row], *, replace: bool = False) -> None:
        """Add whole rows. With `replace`, each overwrites the row that has its primary key.

        They may be held back until the next statement or the commit, to share a round trip with others.
        """

    async def flush(self) -> None:
        """Send the rows that are held back."""


class Database(Protocol):
    """Transactions that end within `limit` seconds. Driver failures become `UnavailableError`."""

    shared: bool
    """Whether several processes may serve from it."""

    def write(self, limit: float = DEFAULT_LIMIT) -> AbstractAsyncContextManager[Connection]:
        """A transaction that is on disk once the block has ended without an error."""

    def read(self, limit: float = DEFAULT_LIMIT) -> AbstractAsyncContextManager[Connection]:
        """A consistent, read-only view that blocks no writer."""

    def now(self) -> int:
        """The time by the database's clock, which all replicas share."""

    async def change_schema(self, change: Callable[[sqlalchemy.Connection], None]) -> None:
        """Run `change` in one transaction, one process at a time. It alone may create the database."""

    async def scrub(self) -> None:
        """Drop the old copies of deleted rows that the database keeps, where it can."""

    async def close(self) -> None: ...


def indexed_by(connection: Connection, index: str) -> str:
    """For look-ups in which SQLite would rather walk the whole run by its primary key."""
    return f"INDEXED BY {index}" if connection.dialect == "sqlite" else ""


def insert_sql(table: Table, source: str, replace: bool) -> str:
    sql = f"INSERT INTO {table.name} ({', '.join(table.columns.keys())}) {source}"
    if not replace:
        return sql
    key = ", ".join(column.name for column in table.primary_key)
    changes = ", ".join(f"{c.name} = excluded.{c.name}" for c in table.columns if not c.primary_key)
    return f"{sql} ON CONFLICT ({key}) DO UPDATE SET {changes}"
