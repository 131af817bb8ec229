"""Taking a unit id, and all that was sent with it, out of the ledger."""

import os
from collections.abc import Collection, Sequence

from twodoors.domain.decisions import SECRET_BYTES
from twodoors.store.database import Connection

DecisionKey = tuple[int, int]
"""Run id and id."""


async def decisions_of(connection: Connection, unit_id: str, limit: int) -> list[DecisionKey]:
    # One branch for each partial index.
    rows = await connection.fetch(
        "SELECT run_id, id FROM decisions WHERE unit_id = $1 AND sticky UNION ALL "
        "SELECT run_id, id FROM decisions WHERE unit_id = $1 AND NOT sticky AND unit_id IS NOT NULL "
        f"LIMIT {limit}",
        unit_id,
    )
    return [(run_id, decision_id) for run_id, decision_id in rows]


async def anonymise(connection: Connection, keys: Sequence[DecisionKey]) -> None:
    """The new secret voids the decision's id: without its event id, a retried reward would count again."""
    await connection.execute_each(
        "UPDATE decisions SET unit_id = NULL, sticky = FALSE, context = NULL, secret = $3 "
        "WHERE run_id = $1 AND id = $2",
        [(*key, os.urandom(SECRET_BYTES)) for key in keys],
    )
    rewards = await connection.fetch_each(
        "SELECT run_id, id, decision_id, event_id FROM rewards "
        "WHERE run_id = $1 AND decision_id = $2 AND event_id <> ''",
        keys,
    )
    # Deliveries of one event must still share a name, so that they can be replayed.
    names: dict[tuple[int, int, str], str] = {}
    await connection.execute_each(
        "UPDATE rewards SET event_id = $3 WHERE run_id = $1 AND id = $2",
        [
            (run_id, reward_id, names.setdefault((run_id, decision_id, event_id), os.urandom(8).hex()))
            for run_id, reward_id, decision_id, event_id in rewards
        ],
    )


async def remove_events(connection: Connection, unit_id: str, limit: int) -> int:
    """Delete up to `limit` of the events sent by this unit id, and say how many."""
    rows = await connection.fetch(
        "SELECT experiment_id, unit_id, digest, keyed FROM events WHERE unit_id = $1 "
        f"AND experiment_id IN (SELECT experiment_id FROM runs UNION SELECT 0) LIMIT {limit}",
        unit_id,
    )
    await connection.execute_each(
        "DELETE FROM events WHERE experiment_id = $1 AND unit_id = $2 AND digest = $3 AND keyed = $4",
        [tuple(row) for row in rows],
    )
    return len(rows)


async def unlink(connection: Connection, unit_ids: Collection[str]) -> None:
    await connection.execute_each("DELETE FROM links WHERE unit_id = $1", [(each,) for each in unit_ids])
