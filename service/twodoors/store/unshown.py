"""Deferred decisions of runs that are not sticky."""

from collections.abc import Collection

from twodoors.domain.decisions import Decision
from twodoors.store.database import Connection
from twodoors.store.decisions import SELECT

_LATEST = (
    f"{SELECT} WHERE run_id = $1 AND unit_id = $2 AND NOT sticky AND counted_at IS NULL AND slot IS NULL "
    "ORDER BY id DESC LIMIT 1"
)


async def latest(connection: Connection, keys: Collection[tuple[int, str]]) -> list[Decision]:
    """For each (run id, unit id), the newest that has not been exposed."""
    return [Decision._make(row) for row in await connection.fetch_each(_LATEST, list(keys))]
