"""Removing old decisions, and keeping what they had added up to."""

from collections.abc import Sequence

from twodoors.store import tables
from twodoors.store.database import Connection, Row, indexed_by


async def totals(connection: Connection, run_id: int) -> Sequence[Row]:
    """The arm, then its sums in the order of the table's columns."""
    columns = ", ".join(tables.pruned_totals.columns.keys()[1:])
    return await connection.fetch(f"SELECT {columns} FROM pruned_totals WHERE run_id = $1", run_id)


async def remove(connection: Connection, run_id: int, ids: Sequence[int], pruned: Sequence[Row]) -> None:
    """Delete these decisions with their rewards, and store the arms' new `totals`."""
    keys = [(run_id, each) for each in ids]
    rewards = f"rewards {indexed_by(connection, 'rewards_by_event')}"
    for table, column in (("decisions", "id"), (rewards, "decision_id"), ("outcomes", "decision_id")):
        await connection.execute_each(f"DELETE FROM {table} WHERE run_id = $1 AND {column} = $2", keys)
    await connection.insert(tables.pruned_totals, [(run_id, *row) for row in pruned], replace=True)


async def tick(connection: Connection, run_id: int) -> int | None:
    """Move the run's clock, so that no writer goes on using a vector that it stored before this time."""
    rows = await connection.execute(
        "UPDATE run_states SET clock = clock + 1 WHERE run_id = $1 RETURNING clock", run_id
    )
    return rows[0][0] if rows else None


async def oldest_vector_in_use(connection: Connection, run_id: int) -> int | None:
    [(oldest,)] = await connection.fetch("SELECT min(vector_id) FROM decisions WHERE run_id = $1", run_id)
    return None if oldest is None else int(oldest)


async def remove_vectors(connection: Connection, run_id: int, before: int, limit: int) -> int:
    """Delete up to `limit` vectors with an id below `before`, and say how many."""
    rows = await connection.execute(
        "DELETE FROM vectors WHERE run_id = $1 AND id IN "
        f"(SELECT id FROM vectors WHERE run_id = $1 AND id < $2 ORDER BY id LIMIT {limit}) RETURNING id",
        run_id,
        before,
    )
    return len(rows)
