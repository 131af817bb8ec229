"""Each run's totals, and what its policy has learned."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from twodoors.store import tables
from twodoors.store.database import Connection, Row

_STATE = f"SELECT {', '.join(tables.run_states.columns.keys())} FROM run_states WHERE run_id = $1"


class StateRow(NamedTuple):
    run_id: int
    revision: int
    clock: int
    decisions: int
    rewards: int
    late: int
    refused: int
    beaten: bytes
    memory: bytes


async def read(connection: Connection, run_ids: Iterable[int], *, lock: bool) -> dict[int, StateRow]:
    # Sorted, so that two replicas lock rows in the same order.
    rows = await connection.fetch_each(_STATE, [(run_id,) for run_id in sorted(run_ids)], lock=lock)
    return {row[0]: StateRow._make(row) for row in rows}


async def arms_changed(connection: Connection, since: Sequence[tuple[int, int]]) -> Sequence[Row]:
    """(run id, arm, memory) for the arms that changed after each (run id, time)."""
    return await connection.fetch_each(
        "SELECT run_id, arm, memory FROM arms WHERE run_id = $1 AND changed_at > $2", since
    )


async def save(connection: Connection, states: Sequence[StateRow], arms: Sequence[Row]) -> None:
    await connection.insert(tables.run_states, states, replace=True)
    await connection.insert(tables.arms, arms, replace=True)


async def delete(connection: Connection, run_ids: Iterable[int]) -> None:
    await connection.execute_each(
        "DELETE FROM run_states WHERE run_id = $1", [(run_id,) for run_id in run_ids]
    )
