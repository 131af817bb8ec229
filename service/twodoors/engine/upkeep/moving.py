"""Taking a SQLite database elsewhere: to a backup file, or to PostgreSQL."""

import asyncio
from collections.abc import Callable
from pathlib import Path

from sqlalchemy import Table

from twodoors.engine.upkeep.replay import WHOLE_LEDGER_SECONDS
from twodoors.errors import ConflictError, InvalidError
from twodoors.store import copying, schema, sqlite_file, tables
from twodoors.store.database import Connection, Database
from twodoors.store.sqlite import Sqlite


async def back_up(database: Database, target: Path) -> None:
    if not isinstance(database, Sqlite):
        raise InvalidError(
            "not_sqlite", "This command backs up SQLite. For PostgreSQL, use pg_dump or archive its log."
        )
    await asyncio.to_thread(sqlite_file.back_up, database.path, target)


async def copy(source: Database, target: Database, progress: Callable[[str, int], None]) -> None:
    """All or nothing. `progress` hears of each table and its number of rows. Neither may have been opened."""
    if not isinstance(source, Sqlite) or isinstance(target, Sqlite):
        raise InvalidError(
            "wrong_direction",
            "This command copies from SQLite to PostgreSQL. Set TWODOORS_DATABASE_URL to the SQLite "
            "database, and give a postgresql:// URL as the target.",
        )
    if sqlite_file.is_open_elsewhere(source.path):
        raise ConflictError(
            "database_in_use",
            f"{source.path} is in use, and what is written to it from now on would be left behind. "
            "Stop the service first.",
        )
    await schema.require_current(source)
    await schema.upgrade(target)
    # The source's write lock keeps out a service that is started meanwhile.
    async with source.write(WHOLE_LEDGER_SECONDS) as old, target.write(WHOLE_LEDGER_SECONDS) as new:
        if not await copying.lock_if_empty(new):
            raise ConflictError(
                "target_not_empty", "The target already holds twodoors data. Copy to a new, empty database."
            )
        for table in tables.metadata.sorted_tables:
            progress(table.name, await _copy_table(table, old, new))


async def _copy_table(table: Table, old: Connection, new: Connection) -> int:
    # Hashes are added up, because the two databases may put text keys in different orders.
    written = balance = 0
    async for rows in copying.rows_of(old, table):
        await new.insert(table, rows, replace=table is tables.counters)
        written += len(rows)
        balance += sum(map(hash, rows))
    await copying.analyse(new, table)
    read = 0
    async for rows in copying.rows_of(new, table):
        read += len(rows)
        balance -= sum(map(hash, rows))
    if read != written or balance:
        raise ConflictError(
            "copy_differs",
            f'The table "{table.name}" read back differently from the target, so nothing was copied. '
            "Check that the target's encoding is UTF8, and that no trigger changes its rows.",
        )
    return written
