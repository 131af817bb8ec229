"""The ledger's decisions."""

from collections.abc import Collection, Iterable, Sequence

from twodoors.domain.decisions import Decision
from twodoors.store import tables
from twodoors.store.database import Connection, Row, indexed_by

SELECT = f"SELECT {', '.join(Decision._fields)} FROM decisions"
_BY_ID = f"{SELECT} WHERE run_id = $1 AND id = $2"
_STICKY = f"{SELECT} WHERE run_id = $1 AND unit_id = $2 AND sticky"
_LATEST = (
    f"{SELECT} WHERE run_id = $1 AND unit_id = $2 AND NOT sticky AND counted_at IS NOT NULL "
    "ORDER BY counted_at DESC LIMIT 1"
)


async def by_id(connection: Connection, keys: Collection[tuple[int, int]]) -> dict[tuple[int, int], Decision]:
    """By (run id, id)."""
    return {
        (row[0], row[1]): Decision._make(row) for row in await connection.fetch_each(_BY_ID, sorted(keys))
    }


async def by_unit(
    connection: Connection, keys: Collection[tuple[int, str]], *, sticky: bool
) -> list[Decision]:
    """For each (run id, unit id), its one decision in a sticky run, or else its latest counted one."""
    return list(map(Decision._make, await connection.fetch_each(_STICKY if sticky else _LATEST, list(keys))))


async def unshown(connection: Connection, keys: Collection[tuple[int, str]]) -> list[Decision]:
    """For each (run id, unit id) of a run that is not sticky, the newest that is still deferred."""
    index = indexed_by(connection, "decisions_repeated")
    query = (
        f"{SELECT} {index} WHERE run_id = $1 AND unit_id = $2 AND NOT sticky AND counted_at IS NULL "
        "AND slot IS NULL ORDER BY id DESC LIMIT 1"
    )
    return list(map(Decision._make, await connection.fetch_each(query, list(keys))))


async def add(connection: Connection, decisions: Sequence[Row]) -> None:
    await connection.insert(tables.decisions, decisions)


async def mark_counted(connection: Connection, decisions: Iterable[Decision]) -> None:
    await connection.execute_each(
        "UPDATE decisions SET counted_at = $3 WHERE run_id = $1 AND id = $2",
        [(decision.run_id, decision.id, decision.counted_at) for decision in decisions],
    )
