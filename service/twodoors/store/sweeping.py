"""Removing a deleted experiment's rows, a few at a time."""

from sqlalchemy import Table

from twodoors.store import tables
from twodoors.store.database import Connection

_ROWS_A_STEP = 1000


async def unswept(connection: Connection) -> list[tuple[int, int]]:
    """(run id, experiment id) of each deleted run that may still have rows."""
    rows = await connection.fetch("SELECT id, experiment_id FROM runs WHERE status = 'deleted'")
    return [(run_id, experiment_id) for run_id, experiment_id in rows]


async def step(connection: Connection, run_id: int, experiment_id: int) -> bool:
    """Remove some of the run's rows, and say whether more may be left."""
    for table in tables.metadata.sorted_tables:
        if "run_id" in table.columns and await _remove_some(connection, table, "run_id", run_id):
            return True
    if await _remove_some(connection, tables.events, "experiment_id", experiment_id):
        return True
    await connection.execute("UPDATE runs SET status = 'swept' WHERE id = $1", run_id)
    return False


async def _remove_some(connection: Connection, table: Table, column: str, value: int) -> bool:
    key = table.primary_key.columns.keys()
    rows = await connection.fetch(
        f"SELECT {', '.join(key)} FROM {table.name} WHERE {column} = $1 LIMIT {_ROWS_A_STEP}", value
    )
    match = " AND ".join(f"{name} = ${i}" for i, name in enumerate(key, 1))
    await connection.execute_each(f"DELETE FROM {table.name} WHERE {match}", [tuple(row) for row in rows])
    return bool(rows)
