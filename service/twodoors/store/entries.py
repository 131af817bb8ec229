"""The ledger in pages by id: each decision together with everything that it earned."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from twodoors.domain.rewards import Outcome
from twodoors.store.database import Connection, Row

END_OF_TIME = 2**62
_IN_PAGE = "WHERE run_id = $1 AND decision_id > $2 AND decision_id <= $3"


class StoredReward(NamedTuple):
    id: int
    goal: str
    event_id: str
    amount: float
    keyed: bool
    late: bool
    change: float


class Entry(NamedTuple):
    id: int
    arm: int
    counted_at: int | None
    sticky: bool
    rewards: Sequence[StoredReward]
    """In the order of their arrival."""
    outcomes: dict[str, Outcome]
    """By goal."""


async def page(connection: Connection, run_id: int, after: int, until: int, size: int) -> list[Entry]:
    """The first `size` decisions with an id in (after, until]."""
    decisions = await connection.fetch(
        "SELECT id, arm, counted_at, sticky FROM decisions WHERE run_id = $1 AND id > $2 AND id <= $3 "
        f"ORDER BY id LIMIT {size}",
        run_id,
        after,
        until,
    )
    if not decisions:
        return []
    span = (run_id, after, decisions[-1][0])
    rewards: dict[int, list[StoredReward]] = defaultdict(list)
    outcomes: dict[int, dict[str, Outcome]] = defaultdict(dict)
    columns = ", ".join(StoredReward._fields)
    for decision_id, *row in await connection.fetch(
        f"SELECT decision_id, {columns} FROM rewards {_IN_PAGE}", *span
    ):
        rewards[decision_id].append(StoredReward._make(row))
    for decision_id, goal, *row in await connection.fetch(
        f"SELECT decision_id, goal, raw, keyless, total FROM outcomes {_IN_PAGE}", *span
    ):
        outcomes[decision_id][goal] = Outcome._make(row)
    return [
        Entry(at, arm, counted_at, sticky, sorted(rewards.get(at, ())), outcomes.get(at, {}))
        for at, arm, counted_at, sticky in decisions
    ]


async def strays(connection: Connection, run_id: int) -> dict[str, int]:
    """How many rows refer to one that is not there, by what is wrong with them."""
    references = {
        "decisions have lost their chances": ("decisions", "vector_id", "vectors"),
        "rewards have lost their decision": ("rewards", "decision_id", "decisions"),
        "outcomes have lost their decision": ("outcomes", "decision_id", "decisions"),
    }
    found = {}
    for fault, (table, column, parent) in references.items():
        [(count,)] = await connection.fetch(
            f"SELECT count(*) FROM {table} own WHERE run_id = $1 "
            f"AND NOT EXISTS (SELECT 1 FROM {parent} WHERE run_id = $1 AND id = own.{column})",
            run_id,
        )
        if count:
            found[fault] = count
    return found


async def arm_totals(connection: Connection, run_id: int) -> Sequence[Row]:
    """(arm, served, n, total) as the arms' own columns have them."""
    return await connection.fetch("SELECT arm, served, n, n * q FROM arms WHERE run_id = $1", run_id)
