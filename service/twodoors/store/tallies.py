"""What has been folded out of the ledger, and how far."""

import json
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from twodoors.domain.runs import Run
from twodoors.stats import OverlapSums
from twodoors.store import tables
from twodoors.store.columns import fetch_columns
from twodoors.store.database import Connection


class Cursor(NamedTuple):
    position: int = 0
    """Decisions counted up to this time are in the tally, and no others."""
    first_at: int | None = None
    """When the first of them was counted."""


class Part(NamedTuple):
    label: str | None
    sums: OverlapSums


async def clocks(connection: Connection) -> dict[int, int]:
    """Every run's clock, by id."""
    columns = await fetch_columns(
        connection, {"run_id": int, "clock": int}, "SELECT run_id, clock FROM run_states"
    )
    return dict(zip(*columns, strict=True))


async def fence(connection: Connection, run_ids: Iterable[int], now: int) -> None:
    """Move these runs' clocks up to now, after which no reward can enter a window that has closed."""
    # Sorted, so that two replicas lock rows in the same order.
    await connection.execute_each(
        "UPDATE run_states SET clock = $2 WHERE run_id = $1 AND clock < $2",
        [(run_id, now) for run_id in sorted(run_ids)],
    )


async def mark_beaten(connection: Connection, run: Run, beaten: bytes) -> None:
    """The tick makes every writer read the state again."""
    await connection.execute(
        "UPDATE run_states SET beaten = $3, clock = clock + 1 WHERE run_id = $1 AND revision = $2",
        run.id,
        run.revision,
        beaten,
    )


async def cursors(connection: Connection, run_id: int) -> dict[str, Cursor]:
    """By tally. One that has folded nothing yet has none."""
    rows = await connection.fetch("SELECT tally, position, first_at FROM cursors WHERE run_id = $1", run_id)
    return {tally: Cursor(position, first_at) for tally, position, first_at in rows}


async def advance(connection: Connection, run_id: int, tally: str, old: int, new: Cursor) -> bool:
    """Move a cursor, unless someone else has moved it from `old` or the run has been deleted."""
    moved = await connection.execute(
        "INSERT INTO cursors SELECT run_id, $2, $4, $5 FROM run_states WHERE run_id = $1 "
        "ON CONFLICT (run_id, tally) DO UPDATE SET position = $4, first_at = $5 WHERE cursors.position = $3 "
        "RETURNING 1",
        run_id,
        tally,
        old,
        *new,
    )
    return bool(moved)


async def parts(connection: Connection, run_id: int, tally: str) -> dict[int, Part]:
    rows = await connection.fetch(
        "SELECT part, label, data FROM sums WHERE run_id = $1 AND tally = $2 ORDER BY part", run_id, tally
    )
    return {part: Part(label, OverlapSums.from_bytes(data)) for part, label, data in rows}


async def save_parts(connection: Connection, run_id: int, tally: str, changed: Mapping[int, Part]) -> None:
    rows = [(run_id, tally, number, label, sums.to_bytes()) for number, (label, sums) in changed.items()]
    await connection.insert(tables.sums, rows, replace=True)


async def goals_declared_at(connection: Connection, run: Run) -> dict[str, int]:
    """Since when each secondary goal has been recorded without a break, or 0 if from the run's start."""
    declared = dict.fromkeys(run.spec.reward.secondary_goals, 0)
    if declared:
        edits = await connection.fetch(
            "SELECT at, changes FROM history WHERE run_id = $1 AND action = 'edited' "
            "AND changes LIKE '%reward.secondary_goals%' ORDER BY revision",
            run.id,
        )
        for at, changes in edits:
            if change := json.loads(changes).get("reward.secondary_goals"):
                declared |= {goal: at for goal in declared if goal not in change["from"]}
    return declared
